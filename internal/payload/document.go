package payload

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
)

const (
	// MaxDepth is how deeply arrays and objects may nest, in a payload or in a result.
	MaxDepth = 512
	// MaxValues is how many JSON values may be decoded at once. Each costs up to
	// 200 times its text in memory. What no rule reads does not count.
	MaxValues = 1_000_000
)

// ErrTooDeep says that a value passes [MaxDepth].
var ErrTooDeep = fmt.Errorf("the JSON nests more than %d levels deep", MaxDepth)

var errTooManyValues = fmt.Errorf("the JSON has more than %d values to decode", MaxValues)

// Selection names the parts of a value that a reader needs. Of an object, it
// keeps the listed fields. Any other value is kept whole, so that an error
// about its type reads the same. A nil Selection needs nothing at all.
type Selection struct {
	// Whole asks for all of the value, whatever Fields says.
	Whole  bool
	Fields map[string]*Selection
}

// Everything selects a whole value.
var Everything = &Selection{Whole: true}

// Document is a jq value that is decoded in parts, as they are asked for.
// One goroutine uses it at a time.
type Document struct {
	json    []byte
	value   any
	decoded bool
	err     error
}

// Decoded returns a document for a value made of the types that jq knows.
func Decoded(value any) *Document { return &Document{value: value, decoded: true} }

// FromJSON returns a document for text, which must be JSON.
func FromJSON(text []byte) *Document {
	if document := parseJSON(bytes.TrimPrefix(text, utf8Mark)); document != nil {
		return document
	}
	return &Document{err: fmt.Errorf("not valid JSON: %w", json.Unmarshal(text, new(any)))}
}

// parseJSON returns nil if text is not JSON.
func parseJSON(text []byte) *Document {
	// The check for validity recurses, so the depth comes first.
	if bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) > MaxDepth && opensContainer(text) {
		if depth, _ := measure(view(text)); depth > MaxDepth {
			return &Document{err: ErrTooDeep}
		}
	}
	if !gjson.ValidBytes(text) {
		return nil
	}
	return &Document{json: repair(text)}
}

func opensContainer(text []byte) bool {
	text = bytes.TrimLeft(text, " \t\r\n")
	return len(text) > 0 && (text[0] == '{' || text[0] == '[')
}

// Select returns the document with at least the selected parts. Callers must not change it.
func (d *Document) Select(selection *Selection) (any, error) {
	switch {
	case selection == nil:
		return nil, nil
	case d.decoded || d.err != nil:
		return d.value, d.err
	}
	root := gjson.Parse(view(d.json))
	if !selection.Whole && root.IsObject() {
		return pick(root, selection)
	}
	value, err := decode(root)
	d.value, d.decoded = value, err == nil
	return value, err
}

func pick(from gjson.Result, selection *Selection) (any, error) {
	if selection.Whole || !from.IsObject() {
		return decode(from)
	}
	// The last of two equal keys wins, so every field is visited.
	found := make(map[string]gjson.Result, len(selection.Fields))
	for key, field := range from.ForEach {
		if name := unquote(key); selection.Fields[name] != nil {
			found[name] = field
		}
	}
	object := make(map[string]any, len(found))
	for name, field := range found {
		value, err := pick(field, selection.Fields[name])
		if err != nil {
			return nil, err
		}
		object[name] = value
	}
	return object, nil
}

func decode(from gjson.Result) (any, error) {
	switch from.Type {
	case gjson.Null:
		return nil, nil
	case gjson.True, gjson.False:
		return from.Bool(), nil
	case gjson.Number:
		return json.Number(strings.Clone(from.Raw)), nil
	case gjson.String:
		return strings.Clone(unquote(from)), nil // A copy, so that keeping an ID does not keep the body.
	default:
		if len(from.Raw) > MaxValues {
			if _, values := measure(from.Raw); values > MaxValues {
				return nil, errTooManyValues
			}
		}
		decoder := json.NewDecoder(strings.NewReader(from.Raw))
		decoder.UseNumber()
		var value any
		err := decoder.Decode(&value)
		return value, err
	}
}

// unquote leaves \u escapes to encoding/json, since gjson reads a lone surrogate differently.
func unquote(quoted gjson.Result) string {
	if len(quoted.Str)+len(`""`) == len(quoted.Raw) || !strings.Contains(quoted.Raw, `\u`) {
		return quoted.Str
	}
	var text string
	_ = json.Unmarshal([]byte(quoted.Raw), &text) // The document is valid.
	return text
}

// measure returns the deepest nesting in JSON text, and about how many values it has.
func measure(text string) (deepest, values int) {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted:
			if c == '\\' {
				i++
			}
		case c == '{' || c == '[':
			depth++
			deepest, values = max(deepest, depth), values+1
		case c == '}' || c == ']':
			depth--
		case c == ',':
			values++
		}
	}
	return deepest, values
}

// view reads text without a copy. Nothing writes to a body once it has arrived.
func view(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) } //nolint:gosec // See above.
