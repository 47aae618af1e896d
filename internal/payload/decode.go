package payload

import (
	"encoding/json"
	"strings"
)

// decode returns the jq value of valid JSON. It works on a copy of just that part, so that keeping an ID does not keep the body.
func decode(text string) (any, error) {
	if text[0] != '"' {
		if err := CheckLimits(text); err != nil {
			return nil, err
		}
	}
	r := valueReader{strings.Clone(text)}
	return r.value(), nil
}

// valueReader reads JSON that is known to be valid. That spares it the
// checking and copying in which encoding/json spends most of its time.
type valueReader struct{ rest string }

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
		object := map[string]any{}
		for r.take(1); r.next() != '}'; {
			name := r.text()
			object[name] = r.value()
		}
		r.take(1)
		return object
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
	length := strings.IndexAny(r.rest, ",]} \t\r\n")
	if length < 0 {
		length = len(r.rest)
	}
	switch word := r.take(length); word {
	case "null":
		return nil
	case "true", "false":
		return word == "true"
	default:
		return json.Number(word)
	}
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
	var text string
	_ = json.Unmarshal([]byte(r.take(end+1)), &text) // The document is valid.
	return text
}
