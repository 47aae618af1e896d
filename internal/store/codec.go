package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/klauspost/compress/s2"

	"relay/internal/webhook"
)

// Micros is t as the schema stores times.
func Micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

// Time undoes Micros.
func Time(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}

// TimeInto returns a destination for Scan that reads a stored time into t.
func TimeInto(t *time.Time) any { return (*timeColumn)(t) }

type timeColumn time.Time

func (c *timeColumn) Scan(value any) error {
	micros, _ := value.(int64)
	*c = timeColumn(Time(micros))
	return nil
}

// Limits on text columns, in bytes. PostgreSQL cannot index a long value.
const (
	maxType   = 255
	maxReason = 2000
)

// cleanText makes outside text fit a text column, which on PostgreSQL takes neither NUL nor broken UTF-8.
// It cuts last, since a reason must also fit an index entry there.
func cleanText(text string, limit int) string {
	text = strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return text
}

func compress(body []byte) []byte {
	if len(body) == 0 {
		return nil
	}
	return s2.Encode(nil, body)
}

func decompress(stored []byte) ([]byte, error) {
	if len(stored) == 0 {
		return nil, nil
	}
	body, err := s2.Decode(nil, stored)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return body, nil
}

// encodeHead packs a request's origin, address, path and query, then a name
// and a value for each header, every one behind its length. Unlike JSON, that
// keeps bytes that are not UTF-8.
func encodeHead(req *webhook.Request) []byte {
	head := make([]byte, 0, 512)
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

func decodeHead(head []byte, req *webhook.Request) error {
	req.Header = http.Header{}
	if req.Erased = len(head) == 0; req.Erased {
		return nil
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
