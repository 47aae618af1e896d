package tracing

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"time"

	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"relay/internal/backoff"
)

// collector posts spans as OTLP over HTTP. OpenTelemetry's own client for that
// links gRPC in, which costs every relay 2 MiB of memory, with traces or without.
type collector struct {
	url       string
	header    http.Header
	gzip      bool
	timeout   time.Duration
	transport *http.Transport
	logger    *slog.Logger
	// failing belongs to the one goroutine that exports.
	failing bool
}

var (
	retries = backoff.Schedule{Retries: 3, Waits: []time.Duration{250 * time.Millisecond, time.Second, 4 * time.Second}}
	// retryable are the statuses after which OTLP allows a retry.
	retryable = []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}
)

// maxAnswer is how much of an answer is read, so that its connection can be used again.
const maxAnswer = 64 << 10

func (c *collector) Start(context.Context) error { return nil }

func (c *collector) Stop(context.Context) error {
	c.transport.CloseIdleConnections()
	return nil
}

// UploadTraces logs the first of a run of failures, and returns none, or the SDK would print each.
func (c *collector) UploadTraces(ctx context.Context, spans []*otlp.ResourceSpans) error {
	err := c.upload(ctx, spans)
	if err != nil && !c.failing {
		c.logger.Warn("spans are dropped until the collector takes them", "error", err)
	}
	c.failing = err != nil
	return nil
}

func (c *collector) upload(ctx context.Context, spans []*otlp.ResourceSpans) error {
	// TracesData has the same encoding as the request of the export service.
	body, err := proto.Marshal(&otlp.TracesData{ResourceSpans: spans})
	if err != nil {
		return err
	}
	if c.gzip {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, _ = packer.Write(body) // a Buffer takes everything
		_ = packer.Close()
		body = packed.Bytes()
	}
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	for tries := 1; ; tries++ {
		retry, asked, err := c.post(ctx, body)
		wait, left := retries.Next(tries, asked)
		if !retry || !left {
			return err
		}
		if !backoff.Sleep(ctx, wait) {
			return err
		}
	}
}

func (c *collector) post(ctx context.Context, body []byte) (retry bool, after time.Duration, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return false, 0, err
	}
	req.Header = c.header
	// A transport, unlike a client, puts no URL in its errors, and takes the headers to no other host.
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return true, 0, err
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, maxAnswer)
	if resp.StatusCode < http.StatusMultipleChoices {
		return false, 0, nil
	}
	return slices.Contains(retryable, resp.StatusCode), backoff.ParseRetryAfter(resp.Header.Get("Retry-After"), time.Now()),
		fmt.Errorf("the collector answered %d", resp.StatusCode)
}
