package payload

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Fault explains why a body that was meant as JSON was read as a string. For any other body it returns "".
func (d *Document) Fault() string {
	text, _ := d.value.(string)
	if !d.meantAsJSON || text == "" {
		return ""
	}
	first, rest, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if second, _, _ := strings.Cut(strings.TrimSpace(rest), "\n"); parseJSON([]byte(first)) != nil && parseJSON([]byte(second)) != nil {
		return "the body is a string, since it has several lines of JSON, which split: ndjson reads"
	}
	return "the body is a string, since its JSON is broken at " + locateFault([]byte(text), 1)
}

// locateFault gives the line, the column and the cause of the first fault in broken JSON.
func locateFault(text []byte, firstLine int) string {
	fault, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage)))
	if !ok {
		return fmt.Sprintf("line %d", firstLine)
	}
	before := text[:max(fault.Offset-1, 0)]
	line, column := bytes.Count(before, []byte("\n")), utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
	return fmt.Sprintf("line %d, column %d: %v", firstLine+line, column+1, fault)
}
