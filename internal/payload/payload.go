// Package payload reads the body of a request as the value that jq calls ".".
package payload

import (
	"bytes"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"unsafe"

	"relay/internal/webhook"
)

// Payload is a body that is parsed only as far as it is used. One goroutine uses it at a time.
type Payload struct {
	body        []byte
	contentType string
	wrapper     string

	// load supplies a deferred body, and is nil once it has.
	load     func() []byte
	document *Document
}

// New decompresses body as header says. It returns [ErrTooLarge] if the result
// exceeds maxBytes; any other error means that the body is broken.
func New(header http.Header, body []byte, maxBytes int64) (*Payload, error) {
	body, err := decompress(header.Values("Content-Encoding"), body, maxBytes)
	if err != nil {
		return nil, err
	}
	return &Payload{body: body, contentType: header.Get("Content-Type")}, nil
}

// Deferred returns a payload whose decompressed body comes from load, which is
// called when the body is first needed, if ever.
func Deferred(header http.Header, load func() []byte) *Payload {
	return &Payload{load: load, contentType: header.Get("Content-Type")}
}

const (
	// maxRejected limits the decompressed size of a rejected body, which was stored without that check.
	maxRejected = 64 << 20
	// maxAccepted is the largest --max-body.
	maxAccepted = 512 << 20
)

// Of is [New] for a stored request. It takes no limit, since --max-body was applied on arrival.
func Of(req *webhook.Request) (*Payload, error) {
	if req.Status == webhook.Rejected {
		return New(req.Header, req.Body, max(maxRejected, int64(len(req.Body))))
	}
	p, err := New(req.Header, req.Body, maxAccepted)
	if err != nil && req.ID != 0 && (req.Status == webhook.Accepted || req.Status == webhook.Duplicate) {
		// Databases of format 1 hold zstd and brotli bodies that were accepted without being decompressed. A broken one is used as
		// it is.
		return &Payload{body: req.Body, contentType: req.Header.Get("Content-Type")}, nil
	}
	return p, err
}

// Bytes returns the decompressed body.
func (p *Payload) Bytes() []byte {
	if p.load != nil {
		p.body, p.load = p.load(), nil
	}
	return p.body
}

// Unwrap makes the JSON in the given field the payload, if the body is a form with such a field. With "" the payload is the
// form itself.
func (p *Payload) Unwrap(field string) {
	if field != p.wrapper {
		p.wrapper, p.document = field, nil
	}
}

// Value returns the whole payload: JSON under any content type, with numbers
// as json.Number; else the fields of a form or multipart body, a string each
// or an array when repeated; else the text. Callers must not change it.
// The error says which limit the body exceeds.
func (p *Payload) Value() (any, error) { return p.Document().Select(Everything) }

// JSON returns the payload as valid JSON in UTF-8, and nil if it is not JSON.
// Callers must not change it.
func (p *Payload) JSON() []byte {
	p.Document().load()
	text := p.document.json
	if text == "" {
		return nil
	}
	return unsafe.Slice(unsafe.StringData(text), len(text))
}

// Document returns the payload, for decoding in parts.
func (p *Payload) Document() *Document {
	if p.document == nil {
		p.document = &Document{unread: p}
	}
	return p.document
}

func (p *Payload) read() *Document {
	kind := parseMediaType(p.contentType)
	text := toUTF8(p.Bytes(), kind.charset)
	if document := parseJSON(text); document != nil {
		return document
	}
	fields, err := p.Form()
	if err != nil {
		return &Document{err: err}
	}
	if fields == nil {
		if kind.name == "application/octet-stream" {
			text = p.body // Binary data may start like a byte order mark.
		}
		return &Document{value: string(text), decoded: true, meantAsJSON: strings.Contains(kind.name, "json") || startsWithAny(text, "{[")}
	}
	if wrapped := fields[p.wrapper]; p.wrapper != "" && len(wrapped) == 1 {
		if document := parseJSON([]byte(wrapped[0])); document != nil {
			return document
		}
	}
	return Decoded(Fields(fields))
}

// Form returns the fields of a form or multipart body, and nil for any other
// body, such as JSON or XML that came under a form's content type.
func (p *Payload) Form() (url.Values, error) {
	switch kind := parseMediaType(p.contentType); kind.name {
	case "application/x-www-form-urlencoded":
		if startsWithAny(p.Bytes(), "{[<") {
			return nil, nil
		}
		fields, err := parseForm(string(bytes.TrimRight(bytes.TrimPrefix(p.Bytes(), utf8Mark), "\r\n")), kind.charset)
		decodeAsDeclared(fields, nil)
		return fields, err
	case "multipart/form-data":
		return parseMultipart(p.Bytes(), kind.boundary)
	}
	return nil, nil
}

func startsWithAny(text []byte, chars string) bool {
	start := bytes.TrimLeft(text, "\ufeff \t\r\n")
	return len(start) > 0 && bytes.ContainsAny(start[:1], chars)
}

type mediaType struct{ name, charset, boundary string }

func parseMediaType(contentType string) mediaType {
	if contentType == "application/json" {
		return mediaType{name: contentType}
	}
	name, params, _ := mime.ParseMediaType(contentType) // The name survives a broken parameter.
	return mediaType{name, params["charset"], params["boundary"]}
}
