package store

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/klauspost/compress/s2"

	"relay/internal/webhook"
)

// All stored content goes through this file: bodies, items, the heads of requests and overrides, and answers.
//
// A value starts with versionMark and the codec's version. One without the mark is of version 1, whose
// content is the same as version 2's. The mark is a number spelled with a byte too many, as no encoder does.
// Version 3 is that content, sealed by the [Codec].
const (
	versionMark  = "\x80\x00"
	codecVersion = 2
)

// newValue starts a stored value, with room for size bytes of content.
func newValue(size int) []byte {
	return append(append(make([]byte, 0, len(versionMark)+1+size), versionMark...), codecVersion)
}

// contentOf takes the version off a stored value, and decrypts it.
func (c *Codec) contentOf(stored []byte) ([]byte, error) {
	rest, marked := bytes.CutPrefix(stored, []byte(versionMark))
	switch _, sealed := sealedBy(stored); {
	case sealed:
		return c.open(rest[1:])
	case !marked:
		return stored, nil
	case len(rest) == 0 || rest[0] != codecVersion:
		return nil, fmt.Errorf("%w: its encoding is unknown", ErrDamaged)
	}
	return rest[1:], nil
}

func compress(body []byte) []byte {
	if len(body) == 0 {
		return nil
	}
	value := newValue(s2.MaxEncodedLen(len(body)))
	content := s2.Encode(value[len(value):cap(value)], body)
	return value[:len(value)+len(content)]
}

// Decompress decodes a request's body, an event's item or an override's body.
func (c *Codec) Decompress(stored []byte) ([]byte, error) {
	content, err := c.contentOf(stored)
	if len(content) == 0 {
		return nil, err
	}
	body, err := s2.Decode(nil, content)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return body, nil
}

// answerColumn is a bytesColumn that never fails, so that one answer cannot hide a delivery's story.
type answerColumn bytesColumn

func (c answerColumn) Scan(value any) error {
	stored, _ := value.([]byte)
	*c.into = bytes.Clone(c.codec.contentOrStored(stored))
	return nil
}

// contentOrStored is for answers and proofs. In version 1 they are any bytes, which may merely start like the mark.
func (c *Codec) contentOrStored(stored []byte) []byte {
	if content, err := c.contentOf(stored); err == nil {
		return content
	}
	return stored
}

// encodeOverrideHead holds all of an override but its body.
func encodeOverrideHead(override *webhook.Override) []byte {
	content, _ := json.Marshal(override) // strings only, so it cannot fail
	return append(newValue(len(content)), content...)
}

func (c *Codec) decodeOverrideHead(stored []byte, override *webhook.Override) error {
	content, err := c.contentOf(stored)
	if err == nil && json.Unmarshal(content, override) != nil {
		return errDamagedHead
	}
	return err
}

// encodeHead packs a request's origin, address, path and query, then a name
// and a value for each header, every one behind its length. Unlike JSON, that
// keeps bytes that are not UTF-8.
func encodeHead(req *webhook.Request) []byte {
	head := newValue(500)
	add := func(fields ...string) {
		for _, field := range fields {
			head = append(binary.AppendUvarint(head, uint64(len(field))), field...)
		}
	}
	add(req.Origin, req.RemoteIP, req.Path, req.Query)
	for name, values := range req.Header {
		for _, value := range values {
			add(name, value)
		}
	}
	return head
}

// ErrDamaged marks stored bytes that cannot be decoded, which no second try will mend.
var ErrDamaged = errors.New("the stored payload is damaged")

var errDamagedHead = fmt.Errorf("%w: its headers cannot be read", ErrDamaged)

func (c *Codec) decodeHead(head []byte, req *webhook.Request) error {
	req.Header = http.Header{}
	if req.Erased = len(head) == 0; req.Erased {
		return nil
	}
	head, err := c.contentOf(head)
	if err != nil {
		return err
	}
	text, fields := string(head), make([]string, 0, 32)
	for at := 0; at < len(head); {
		length, width := binary.Uvarint(head[at:])
		if at += width; width <= 0 || length > uint64(len(head)-at) {
			return errDamagedHead
		}
		fields = append(fields, text[at:at+int(length)])
		at += int(length)
	}
	if len(fields) < 4 || len(fields)%2 != 0 {
		return errDamagedHead
	}
	req.Origin, req.RemoteIP, req.Path, req.Query = fields[0], fields[1], fields[2], fields[3]
	for i := 4; i < len(fields); i += 2 {
		req.Header[fields[i]] = append(req.Header[fields[i]], fields[i+1])
	}
	return nil
}
