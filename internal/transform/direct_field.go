package transform

import (
	"encoding/json"
	"fmt"
	"slices"
	"unique"

	"github.com/itchyny/gojq"

	"relay/internal/payload"
)

// The limits on time do not apply to a direct, so it takes only values that are quick to join and compare.
const (
	longestDirectText    = 1024
	longestDirectNumber  = 32
	longestDirectPattern = 60
)

// plainField is like `.a.b` or `$event.headers["a"]`.
type plainField struct {
	ofEvent bool
	names   []string
	// key is the same for every spelling of the field, and zero if its value may change.
	key       unique.Handle[string]
	selection *selection
}

// fieldOf returns nil for any other term. A "?" changes nothing where there is no error.
func fieldOf(term *gojq.Term) *plainField {
	f := &plainField{ofEvent: term.Func != nil && term.Func.Name == eventVariable, selection: whole}
	suffixes := term.SuffixList
	if term.Type == gojq.TermTypeIndex {
		suffixes = append([]*gojq.Suffix{{Index: term.Index}}, suffixes...)
	} else if !f.ofEvent {
		return nil
	}
	for _, suffix := range suffixes {
		if suffix.Iter {
			return nil
		}
		if suffix.Index != nil {
			name, plain := fieldName(suffix.Index)
			if !plain {
				return nil
			}
			f.names = append(f.names, name)
		}
	}
	if len(f.names) == 0 {
		return nil
	}
	for _, name := range slices.Backward(f.names) {
		f.selection = field(name, f.selection)
	}
	// An event gets its ID and its type between runs.
	if !f.ofEvent || f.names[0] != "id" && f.names[0] != "type" {
		f.key = unique.Make(fmt.Sprintf("%t %q", f.ofEvent, f.names))
	}
	return f
}

// readFields are the fields that were last read from an input. Many rules differ only in their constants.
type readFields struct {
	of     *payload.Document
	count  int
	fields [4]readField
}

type readField struct {
	key   unique.Handle[string]
	value any
	known bool
}

func (f *plainField) read(in *Input) (any, bool) {
	recent := &in.recent
	if recent.of != in.Payload {
		*recent = readFields{of: in.Payload}
	}
	if f.key != (unique.Handle[string]{}) {
		for i := range recent.fields {
			if earlier := &recent.fields[i]; earlier.key == f.key {
				return earlier.value, earlier.known
			}
		}
	}
	value, known := f.find(in)
	recent.fields[recent.count%len(recent.fields)] = readField{f.key, value, known}
	recent.count++
	return value, known
}

func (f *plainField) find(in *Input) (value any, known bool) {
	switch {
	case !f.ofEvent:
		value, known = in.Payload.Scalar(f.names)
	case in.Header != nil && len(f.names) == 2 && f.names[0] == "headers":
		value, known = in.Header(f.names[1]), true
	default:
		value, known = payload.Decoded(in.event(f.selection)).Scalar(f.names)
	}
	switch value := value.(type) {
	case string:
		known = len(value) <= longestDirectText
	case json.Number:
		known = len(value) <= longestDirectNumber
	}
	return value, known
}
