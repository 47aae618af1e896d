package payload

import (
	"bytes"
	"cmp"
	"encoding/json"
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

// decodeAsDeclared converts a form to UTF-8 if it names its charset in a field. PayPal uses "charset" and HTML "_charset_".
// SendGrid uses "charsets", a JSON object with a charset for each field. Files keep their bytes.
func decodeAsDeclared(fields url.Values, files map[string]bool) {
	ofForm, declared := cmp.Or(fields.Get("_charset_"), fields.Get("charset")), fields.Get("charsets")
	if ofForm == "" && declared == "" {
		return
	}
	var ofField map[string]string
	if CheckLimits(declared) == nil {
		_ = json.Unmarshal([]byte(declared), &ofField) // Anything but such an object declares nothing.
	}
	for name, values := range fields {
		if charset := cmp.Or(ofField[name], ofForm); charset != "" && !files[name] {
			for i, value := range values {
				values[i] = string(toUTF8([]byte(value), charset))
			}
		}
	}
}

// parseMultipart gives a file's content as its field's value.
func parseMultipart(body []byte, boundary string) (url.Values, error) {
	fields, files := url.Values{}, map[string]bool{}
	parts := multipart.NewReader(bytes.NewReader(body), boundary)
	for range MaxFields + 1 {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF means that the body was cut short.
			decodeAsDeclared(fields, files)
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
		} else {
			files[part.FormName()] = true
		}
		fields.Add(part.FormName(), string(content))
	}
	return nil, errTooManyFields
}
