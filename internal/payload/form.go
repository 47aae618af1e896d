package payload

import (
	"bytes"
	"fmt"
	"io"
	"mime/multipart"
	"net/url"
	"regexp"
	"strings"
)

// MaxFields is how many fields of a form, a multipart body or a query can be read.
const MaxFields = 10_000

var (
	errTooManyFields = fmt.Errorf("the form has more than %d fields", MaxFields)
	percentEscapes   = regexp.MustCompile(`(%[[:xdigit:]]{2})+`)
)

// Fields turns fields into a jq object: a string each, or an array when repeated.
func Fields(fields url.Values) map[string]any {
	object := make(map[string]any, len(fields))
	for name, values := range fields {
		if len(values) == 1 {
			object[name] = values[0]
			continue
		}
		list := make([]any, len(values))
		for i, value := range values {
			list[i] = value
		}
		object[name] = list
	}
	return object
}

// ParseQuery reads a raw query as a browser would. Unlike url.ParseQuery it
// keeps a field that holds a semicolon or a stray percent sign.
func ParseQuery(query string) (url.Values, error) { return parseForm(query, "") }

func parseForm(form, charset string) (url.Values, error) {
	if strings.Count(form, "&") >= MaxFields {
		return nil, errTooManyFields
	}
	fields := url.Values{}
	for field := range strings.SplitSeq(form, "&") {
		if field != "" {
			name, value, _ := strings.Cut(field, "=")
			fields.Add(unescape(name, charset), unescape(value, charset))
		}
	}
	return fields, nil
}

func unescape(escaped, charset string) string {
	text, err := url.QueryUnescape(escaped)
	if err != nil {
		text = percentEscapes.ReplaceAllStringFunc(strings.ReplaceAll(escaped, "+", " "), func(run string) string {
			run, _ = url.QueryUnescape(run) // The pattern matches only valid escapes.
			return run
		})
	}
	if charset == "" {
		return text
	}
	return string(toUTF8([]byte(text), charset))
}

// parseMultipart gives a file's content as its field's value.
func parseMultipart(body []byte, boundary string) (url.Values, error) {
	fields := url.Values{}
	parts := multipart.NewReader(bytes.NewReader(body), boundary)
	for range MaxFields + 1 {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF means that the body was cut short.
			return fields, nil
		}
		var content []byte
		if err == nil {
			content, err = io.ReadAll(part)
		}
		if err != nil {
			return nil, fmt.Errorf("the multipart body is broken: %w", err)
		}
		if part.FileName() == "" {
			content = toUTF8(content, parseMediaType(part.Header.Get("Content-Type")).charset)
		}
		fields.Add(part.FormName(), string(content))
	}
	return nil, errTooManyFields
}
