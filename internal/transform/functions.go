package transform

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/itchyny/gojq"

	"relay/internal/payload"
)

// sha256Hex is the jq function sha256, for an ID made from part of a payload.
func sha256Hex(input any, _ []any) any {
	text, ok := input.(string)
	if !ok {
		return fmt.Errorf("sha256 needs a string, not %s: put tojson before it", Kind(input))
	}
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// parsedXML is the last result of fromxml on an input. Its ID, its type and each of its rules may ask for the same.
type parsedXML struct {
	text   string
	result any
}

// fromXML is the jq function fromxml.
func (m *machine) fromXML(input any, _ []any) any {
	text, ok := input.(string)
	if !ok {
		return fmt.Errorf("fromxml needs a string, not %s", Kind(input))
	}
	if last := &m.in.xml; last.result == nil || last.text != text {
		value, err := payload.FromXML(text)
		if err != nil {
			value = fmt.Errorf("fromxml: %w", err)
		}
		*last = parsedXML{text, value}
	}
	return m.in.xml.result
}

// ndjson is the jq function of that name. A body of one line is JSON, and so is decoded already.
func (m *machine) ndjson(input any, _ []any) gojq.Iter {
	text, ok := input.(string)
	if !ok {
		return gojq.NewIter(input)
	}
	m.readsLines = true
	return lineIter{payload.NewLines(text)}
}

type lineIter struct{ lines *payload.Lines }

func (l lineIter) Next() (any, bool) {
	value, err := l.lines.Next()
	return errorOr(err, value), !errors.Is(err, io.EOF)
}

// fractionalTime gives the Unix seconds of a time with a fraction of a second, which fromdate cannot read, and else null.
func fractionalTime(input any, _ []any) any {
	text, _ := input.(string)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700"} {
		if moment, err := time.Parse(layout, text); err == nil {
			return float64(moment.Unix()) + float64(moment.Nanosecond())/1e9
		}
	}
	return nil
}
