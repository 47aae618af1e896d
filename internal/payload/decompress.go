package payload

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// maxCodings bounds the work of a body that is compressed again and again.
const maxCodings = 2

// ErrTooLarge says that a body exceeds the limit once it is decompressed.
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
		decoder, known := decompressors[coding]
		if !known {
			break
		}
		var err error
		if body, err = decoder.readAll(body, maxBytes+1); err != nil {
			return nil, fmt.Errorf("the body is not valid %s: %w", coding, err)
		}
		if int64(len(body)) > maxBytes {
			return nil, ErrTooLarge
		}
	}
	return body, nil
}

// maxZstdWindow is four times what HTTP allows a sender, since zstd's highest levels ask for more.
const maxZstdWindow = 32 << 20

// largeWindowSlots limits how many decoders run at once whose window takes megabytes, however short the body is.
var largeWindowSlots = make(chan struct{}, min(runtime.GOMAXPROCS(0), 4))

type decompressor struct {
	open        func(body []byte) (io.ReadCloser, error)
	largeWindow bool
}

var decompressors = map[string]decompressor{
	"gzip":    {open: openGzip},
	"x-gzip":  {open: openGzip},
	"deflate": {open: openDeflate},
	"zstd":    {open: openZstd, largeWindow: true},
	"br":      {open: openBrotli, largeWindow: true},
}

func (d decompressor) readAll(body []byte, limit int64) ([]byte, error) {
	if d.largeWindow {
		largeWindowSlots <- struct{}{}
		defer func() { <-largeWindowSlots }()
	}
	reader, err := d.open(body)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return io.ReadAll(io.LimitReader(reader, limit))
}

func openGzip(body []byte) (io.ReadCloser, error) { return gzip.NewReader(bytes.NewReader(body)) }

// openDeflate also takes the bare stream that some senders put where HTTP asks for zlib.
func openDeflate(body []byte) (io.ReadCloser, error) {
	reader, err := zlib.NewReader(bytes.NewReader(body))
	if errors.Is(err, zlib.ErrHeader) {
		return flate.NewReader(bytes.NewReader(body)), nil
	}
	return reader, err
}

func openZstd(body []byte) (io.ReadCloser, error) {
	reader, err := zstd.NewReader(bytes.NewReader(body), zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxZstdWindow))
	if err != nil {
		return nil, err
	}
	return reader.IOReadCloser(), nil
}

func openBrotli(body []byte) (io.ReadCloser, error) {
	return io.NopCloser(brotli.NewReader(bytes.NewReader(body))), nil
}
