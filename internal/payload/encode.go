package payload

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/itchyny/gojq"
)

// Undecoded is valid JSON that stands in a value for a field that nobody reads: see [Selection.Rest].
// Only [Marshal] knows it, so jq must not look at one.
type Undecoded string

// DeeperThan reports whether u nests more than that many levels deep.
func (u Undecoded) DeeperThan(levels int) bool { return deeperThan(string(u), levels) }

// Marshal returns a jq value as gojq spells it: compact JSON, with sorted keys. Parts of it may be [Undecoded].
func Marshal(value any) []byte {
	e := encoders.Get().(*encoder)
	e.value(value)
	text := bytes.Clone(e.text)
	if e.text = e.text[:0]; cap(e.text) <= maxWithRest {
		encoders.Put(e)
	}
	return text
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

type encoder struct {
	text, unsorted []byte
	// fields are those of the open objects.
	fields []encodedField
}

// encodedField says where in the text a field stands, with the comma behind it.
type encodedField struct {
	name       string
	start, end int
}

func (e *encoder) value(value any) {
	switch value := value.(type) {
	case Undecoded:
		e.copy(&valueReader{rest: string(value)})
	case string:
		e.quote(value)
	case json.Number:
		e.text = append(e.text, value...)
	case []any:
		e.text = append(e.text, '[')
		for _, element := range value {
			e.value(element)
			e.text = append(e.text, ',')
		}
		e.close(']')
	case map[string]any:
		first := len(e.fields)
		for name := range value {
			e.fields = append(e.fields, encodedField{name: name})
		}
		slices.SortFunc(e.fields[first:], byName)
		e.text = append(e.text, '{')
		for i := range len(value) {
			name := e.fields[first+i].name
			e.quote(name)
			e.text = append(e.text, ':')
			e.value(value[name])
			e.text = append(e.text, ',')
		}
		e.dropFields(first)
		e.close('}')
	default:
		e.leaveToGojq(value)
	}
}

// copy writes the next value of r without decoding it.
func (e *encoder) copy(r *valueReader) {
	switch r.next() {
	case '{':
		first := len(e.fields)
		for e.text = append(e.text, r.take(1)...); r.next() != '}'; {
			field := encodedField{name: r.text(), start: len(e.text)}
			e.quote(field.name)
			e.text = append(e.text, ':')
			e.copy(r)
			e.text = append(e.text, ',')
			field.end = len(e.text)
			e.fields = append(e.fields, field)
		}
		e.sortWritten(e.fields[first:])
		e.dropFields(first)
		e.close(r.take(1)[0])
	case '[':
		for e.text = append(e.text, r.take(1)...); r.next() != ']'; e.text = append(e.text, ',') {
			e.copy(r)
		}
		e.close(r.take(1)[0])
	case '"':
		e.quote(r.text())
	default:
		e.text = append(e.text, r.word()...)
	}
}

// dropFields forgets the fields of an object that has ended. Their names would keep the payload in memory.
func (e *encoder) dropFields(first int) {
	clear(e.fields[first:])
	e.fields = e.fields[:first]
}

// sortWritten puts the fields at the end of the text in order. Of those that share a name, the last wins.
func (e *encoder) sortWritten(fields []encodedField) {
	if len(fields) < 2 {
		return
	}
	start := fields[0].start
	e.unsorted, e.text = append(e.unsorted[:0], e.text[start:]...), e.text[:start]
	slices.SortFunc(fields, byName)
	for i, field := range fields {
		if i+1 == len(fields) || fields[i+1].name != field.name {
			e.text = append(e.text, e.unsorted[field.start-start:field.end-start]...)
		}
	}
}

func byName(a, b encodedField) int {
	if order := strings.Compare(a.name, b.name); order != 0 {
		return order
	}
	return a.start - b.start
}

// close ends an array or object, in place of the comma behind its last entry.
func (e *encoder) close(bracket byte) {
	e.text = append(bytes.TrimSuffix(e.text, []byte(",")), bracket)
}

func (e *encoder) quote(text string) {
	if PlainPrefix(text) < len(text) {
		e.leaveToGojq(text)
	} else {
		e.text = append(append(append(e.text, '"'), text...), '"')
	}
}

func (e *encoder) leaveToGojq(value any) {
	text, _ := gojq.Marshal(value) // It has no error to return.
	e.text = append(e.text, text...)
}

var plain = func() (table [256]bool) {
	for c := ' '; c <= '~'; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// PlainPrefix returns how many bytes at the start of text are ASCII that JSON does not escape.
func PlainPrefix(text string) (length int) {
	for length < len(text) && plain[text[length]] {
		length++
	}
	return length
}
