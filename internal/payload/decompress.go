package payload

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
)

// maxCodings bounds the work of a body that is compressed again and again.
const maxCodings = 2

// ErrTooLarge says that a body passes the limit once decompressed.
var ErrTooLarge = errors.New("the body is too large")

// decompress undoes the codings of a Content-Encoding header, last first. It
// stops at one that it does not know, and leaves the rest as it is.
func decompress(header []string, body []byte, maxBytes int64) ([]byte, error) {
	if int64(len(body)) > maxBytes {
		return nil, ErrTooLarge
	}
	if len(header) == 0 || len(body) == 0 {
		return body, nil
	}
	codings := strings.Fields(strings.ReplaceAll(strings.ToLower(strings.Join(header, ",")), ",", " "))
	codings = slices.DeleteFunc(codings, func(coding string) bool { return coding == "identity" })
	if len(codings) > maxCodings {
		return nil, fmt.Errorf("the body has more than %d content encodings", maxCodings)
	}
	for _, coding := range slices.Backward(codings) {
		open, known := decompressors[coding]
		if !known {
			break
		}
		reader, err := open(body)
		if err == nil {
			body, err = io.ReadAll(io.LimitReader(reader, maxBytes+1))
		}
		if err != nil {
			return nil, fmt.Errorf("the body is not valid %s: %w", coding, err)
		}
		if int64(len(body)) > maxBytes {
			return nil, ErrTooLarge
		}
	}
	return body, nil
}

var decompressors = map[string]func([]byte) (io.Reader, error){
	"gzip":    openGzip,
	"x-gzip":  openGzip,
	"deflate": openDeflate,
}

func openGzip(body []byte) (io.Reader, error) { return gzip.NewReader(bytes.NewReader(body)) }

// openDeflate also takes the bare stream that some senders put where HTTP asks for zlib.
func openDeflate(body []byte) (io.Reader, error) {
	reader, err := zlib.NewReader(bytes.NewReader(body))
	if errors.Is(err, zlib.ErrHeader) {
		return flate.NewReader(bytes.NewReader(body)), nil
	}
	return reader, err
}
