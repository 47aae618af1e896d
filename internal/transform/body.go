package transform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"strings"
)

// JSONType is the content type of a body that no rule gave another.
const JSONType = "application/json"

const formType = "application/x-www-form-urlencoded"

// Format says how the outputs of a transform become bodies.
type Format struct {
	// ContentType, if set, sends a string as it is. A form's type sends an object as a form.
	ContentType string
	// IDField, if set, is the key under which an object gets EventID, unless it has that key.
	IDField, EventID string
}

// Bodies returns a body for each output.
func (p *Program) Bodies(ctx context.Context, in *Input, format Format) ([][]byte, error) {
	var bodies [][]byte
	size, parts := 0, p.inputToEncode
	if format.mediaType() == formType {
		parts = p.input
	}
	err := p.each(ctx, in, parts, func(output any) error {
		body, err := format.encode(output)
		if size += len(body); size > MaxOutputBytes {
			return errTooLarge
		}
		bodies = append(bodies, body)
		return err
	})
	if err != nil {
		return nil, err
	}
	return bodies, nil
}

func (f Format) mediaType() string {
	name, _, _ := strings.Cut(strings.ToLower(cmp.Or(f.ContentType, JSONType)), ";")
	return strings.TrimSpace(name)
}

func (f Format) encode(output any) ([]byte, error) {
	if output == nil {
		return nil, errors.New("gave null; to send nothing, give empty")
	}
	if text, ok := output.(string); ok && f.ContentType != "" {
		return []byte(text), nil
	}
	object, isObject := output.(map[string]any)
	if _, taken := object[f.IDField]; isObject && f.IDField != "" && !taken {
		object = maps.Clone(object)
		object[f.IDField] = f.EventID
		output = object
	}

	switch mediaType := f.mediaType(); {
	case strings.Contains(mediaType, "json") || mediaType == "text/plain":
		return Marshal(output), nil
	case mediaType == formType && isObject:
		return []byte(Fields(object).Encode()), nil
	}
	return nil, fmt.Errorf("gave %s, which cannot be sent as %s", Kind(output), f.mediaType())
}

// Fields spells an object as the fields of a form or a query. An array repeats
// its field, null leaves it out, and anything nested becomes JSON.
func Fields(object map[string]any) url.Values {
	fields := make(url.Values, len(object))
	for name, field := range object {
		values, repeated := field.([]any)
		if !repeated {
			values = []any{field}
		}
		for _, value := range values {
			if text, ok := Scalar(value); ok {
				fields.Add(name, text)
			} else if value != nil {
				fields.Add(name, string(Marshal(value)))
			}
		}
	}
	return fields
}
