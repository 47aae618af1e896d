package payload

import (
	"cmp"
	"encoding/json"
	"strings"
)

// decode returns the jq value of valid JSON. It copies text first, so that a decoded string such as an ID does not keep the
// whole body in memory.
func decode(text string) (any, error) {
	// The depth was checked for the whole document, so only the number of values is in question. Short text and strings cannot
	// have too many.
	if len(text) > MaxValues && text[0] != '"' {
		if err := CheckLimits(text); err != nil {
			return nil, err
		}
	}
	r := valueReader{rest: strings.Clone(text)}
	if value := r.value(); r.err == nil {
		return value, nil
	}
	return nil, r.err
}

// valueReader reads JSON that is known to be valid. That spares it the
// checking and copying in which encoding/json spends most of its time.
type valueReader struct {
	rest string
	// fields is a stack of the fields of unfinished objects, so that each map can be allocated at its final size.
	fields []decodedField
	err    error
}

type decodedField struct {
	name  string
	value any
}

// next skips spaces and separators, and returns the first byte of what follows.
func (r *valueReader) next() byte {
	for r.rest[0] <= ' ' || r.rest[0] == ',' || r.rest[0] == ':' {
		r.rest = r.rest[1:]
	}
	return r.rest[0]
}

func (r *valueReader) take(length int) string {
	taken := r.rest[:length]
	r.rest = r.rest[length:]
	return taken
}

func (r *valueReader) value() any {
	switch r.next() {
	case '{':
		return r.object()
	case '[':
		array := []any{}
		for r.take(1); r.next() != ']'; {
			array = append(array, r.value())
		}
		r.take(1)
		return array
	case '"':
		return r.text()
	}
	switch word := r.word(); word {
	case "null":
		return nil
	case "true", "false":
		return word == "true"
	default:
		if len(word) > MaxDigits {
			r.err = cmp.Or(r.err, CheckLimits(word))
		}
		return json.Number(word)
	}
}

// word takes a number, true, false or null.
func (r *valueReader) word() string {
	length := 1
	for length < len(r.rest) && r.rest[length] > ' ' && r.rest[length] != ',' && r.rest[length] != ']' && r.rest[length] != '}' {
		length++
	}
	return r.take(length)
}

func (r *valueReader) object() map[string]any {
	first := len(r.fields)
	for r.take(1); r.next() != '}'; {
		field := decodedField{r.text(), r.value()}
		r.fields = append(r.fields, field)
	}
	r.take(1)
	object := make(map[string]any, len(r.fields)-first)
	for _, field := range r.fields[first:] {
		object[field.name] = field.value
	}
	r.fields = r.fields[:first]
	return object
}

func (r *valueReader) text() string {
	end := 1 + strings.IndexByte(r.rest[1:], '"')
	if strings.IndexByte(r.rest[:end], '\\') < 0 {
		return r.take(end + 1)[1:end]
	}
	for end = 1; r.rest[end] != '"'; end++ {
		if r.rest[end] == '\\' {
			end++
		}
	}
	return readEscaped(r.take(end + 1))
}

func readEscaped(quoted string) (text string) {
	_ = json.Unmarshal([]byte(quoted), &text) // The document is valid.
	return text
}
