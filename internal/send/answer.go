package send

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/oauth2"
)

const (
	// keptAnswer is how much of an answer's body is stored.
	keptAnswer = 2 << 10
	// drainedAnswer is how much more is read, so that the connection can be used again.
	drainedAnswer = 256 << 10
)

var answerBuffers = sync.Pool{New: func() any { return new([keptAnswer]byte) }}

// readAnswer returns the start of the body, and an error if the body broke off.
func readAnswer(resp *http.Response) ([]byte, error) {
	defer resp.Body.Close()
	// After a 101 the body is the bare connection, which no deadline ends.
	if resp.Body == http.NoBody || resp.StatusCode == http.StatusSwitchingProtocols {
		return nil, nil
	}
	buffer := answerBuffers.Get().(*[keptAnswer]byte)
	defer answerBuffers.Put(buffer)

	// io.ReadFull would report a short body and a broken one alike.
	var filled int
	var err error
	for filled < keptAnswer && err == nil {
		var n int
		n, err = resp.Body.Read(buffer[filled:])
		filled += n
	}
	if err == nil {
		_, err = io.CopyN(io.Discard, resp.Body, drainedAnswer)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return bytes.Clone(buffer[:filled]), err
}

func statusLine(code int) string {
	return strings.TrimSpace(strconv.Itoa(code) + " " + http.StatusText(code))
}

func describeStatus(resp *http.Response) string {
	text := "answered " + statusLine(resp.StatusCode)
	if resp.StatusCode/100 != 3 {
		return text
	}
	location, err := url.Parse(resp.Header.Get("Location"))
	if err != nil || *location == (url.URL{}) {
		return text
	}
	// The query of a login page often holds a session, or the whole URL that was asked for.
	shown := url.URL{Scheme: location.Scheme, Host: location.Host, Path: location.Path, RawPath: location.RawPath}
	return fmt.Sprintf("%s, to %s (redirects are not followed)", text, cmp.Or(shown.String(), "the same path"))
}

// cause says in plain words why no whole answer came.
func cause(err error, timeout time.Duration) string {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		text := "the token URL " + describeStatus(refusal.Response)
		return strings.Join(strings.Fields(text+" "+refusal.ErrorCode+" "+refusal.ErrorDescription), " ")
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	op, _ := errors.AsType[*net.OpError](err)
	if op != nil && op.Op == "proxyconnect" {
		return "cannot reach the proxy: " + cause(op.Err, timeout)
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Sprintf("the name %s does not resolve: %s", lookup.Name, lookup.Err)
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the service's certificate is not accepted: " + strings.TrimPrefix(certificate.Err.Error(), "x509: ")
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "the service does not speak TLS: should the URL start with http://?"
	}
	switch {
	case op != nil && op.Op == "remote error":
		return "the service refused the TLS handshake: " + strings.TrimPrefix(op.Err.Error(), "tls: ")
	case op != nil && errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Sprintf("connection refused by %s", op.Addr)
	case op != nil && op.Op == "dial":
		return fmt.Sprintf("cannot connect to %s: %v", op.Addr, op.Err)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Sprintf("timed out after %s", timeout)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return "the service closed the connection"
	}
	return strings.TrimPrefix(err.Error(), "net/http: ")
}
