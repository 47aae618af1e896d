package payload

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
)

// Selection names the parts of a value that a reader needs. An object is reduced to the listed fields. Any other value is
// kept whole, so that jq's error about its type stays the same. A nil Selection needs nothing at all.
type Selection struct {
	// Whole asks for all of the value, whatever Fields says.
	Whole  bool
	Fields map[string]*Selection
	// Rest also keeps the fields that are not listed, for a reader that only passes them on. They may be [Undecoded].
	Rest bool
}

// maxWithRest is the largest value of which fields stay undecoded. Sorting their keys copies them once for each level.
const maxWithRest = 256 << 10

// Everything selects a whole value.
var Everything = &Selection{Whole: true}

// Document is a jq value that is decoded in parts, as they are asked for, and
// each part once. One goroutine uses it at a time.
type Document struct {
	// unread is the payload to parse when a part is first needed. It is nil after that.
	unread *Payload
	// json is valid JSON text, or "" if the value is not JSON.
	json string
	// members is nil until a part of an object is asked for.
	members []member
	value   any
	decoded bool
	err     error
	// meantAsJSON says that the body is labelled as JSON or starts like it, but is invalid and so was read as a string.
	meantAsJSON bool
}

type member struct {
	name, json string
	document   *Document
}

// Decoded returns a document for a value made of the types that jq knows.
func Decoded(value any) *Document { return &Document{value: value, decoded: true} }

// FromJSON returns a document for text, which must be JSON and must not change.
func FromJSON(text []byte) *Document {
	if document := parseJSON(toUTF8(text, "")); document != nil {
		return document
	}
	return &Document{err: errors.New("the text is not valid JSON")}
}

// parseJSON returns nil if text is not JSON.
func parseJSON(text []byte) *Document {
	text = bytes.Trim(text, " \t\r\n")
	// Validating is recursive, so the depth is checked first.
	if deeperThan(view(text), MaxDepth) {
		return &Document{err: ErrTooDeep}
	}
	if !gjson.ValidBytes(text) {
		return nil
	}
	return &Document{json: view(repair(text))}
}

// Select returns the document with at least the selected parts. Callers must not change it.
func (d *Document) Select(selection *Selection) (any, error) {
	if selection == nil {
		return nil, nil
	}
	switch d.load(); {
	case d.decoded || d.err != nil:
		return d.value, d.err
	case selection.Whole || d.json[0] != '{' || selection.Rest && len(d.json) > maxWithRest:
		value, err := decode(d.json)
		d.value, d.decoded = value, err == nil
		return value, err
	}
	if d.members == nil {
		if err := d.index(); err != nil {
			return nil, err
		}
	}
	object := make(map[string]any, len(selection.Fields))
	if selection.Rest {
		object = make(map[string]any, len(d.members))
		for _, member := range d.members {
			object[member.name] = Undecoded(member.json)
		}
	}
	for name, part := range selection.Fields {
		if field := d.field(name); field != nil {
			value, err := field.Select(part)
			if err != nil {
				return nil, err
			}
			object[name] = value
		}
	}
	return object, nil
}

// Scalar returns the null, boolean, number or string that a path of field names leads to, as jq
// would. It gives false for anything else, and where jq would fail.
func (d *Document) Scalar(path []string) (any, bool) {
	for d.load(); len(path) > 0 && !d.decoded && d.err == nil && d.json[0] == '{'; path = path[1:] {
		if d.members == nil && d.index() != nil {
			return nil, false
		}
		if d = d.field(path[0]); d == nil {
			return nil, true
		}
	}
	if !d.decoded && d.err == nil && (d.json[0] == '{' || d.json[0] == '[') {
		return nil, false
	}
	value, err := d.Select(Everything)
	for _, name := range path {
		object, isObject := value.(map[string]any)
		if !isObject && value != nil {
			return nil, false
		}
		value = object[name]
	}
	switch value.(type) {
	case nil, bool, json.Number, string:
		return value, err == nil
	}
	return nil, false
}

func (d *Document) load() {
	if d.unread != nil {
		*d = *d.unread.read()
	}
}

// index finds the members of a JSON object without decoding their values.
func (d *Document) index() error {
	members := make([]member, 0, 128) // On the stack, so that most objects cost one allocation.
	for name, value := range gjson.Parse(d.json).ForEach {
		if members = append(members, member{name: unquote(name), json: value.Raw}); len(members) > MaxValues {
			return errTooManyValues
		}
	}
	d.members = slices.Clone(members)
	return nil
}

// field searches from the end, since the last of two equal keys wins.
func (d *Document) field(name string) *Document {
	for i := len(d.members) - 1; i >= 0; i-- {
		if member := &d.members[i]; member.name == name {
			if member.document == nil {
				member.document = &Document{json: member.json}
			}
			return member.document
		}
	}
	return nil
}

// unquote leaves \u escapes to encoding/json, since gjson reads a lone surrogate differently.
func unquote(quoted gjson.Result) string {
	if len(quoted.Str)+len(`""`) == len(quoted.Raw) || !strings.Contains(quoted.Raw, `\u`) {
		return quoted.Str
	}
	return readEscaped(quoted.Raw)
}

// view returns text as a string without copying it. That is safe because nothing writes to a body once it has arrived.
func view(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }
