package httpconn

import (
	"context"
	"crypto/tls"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/url"
	"time"

	"relay/internal/webhook"
)

const (
	// idleTimeout is under the 60 s after which many load balancers drop a connection.
	idleTimeout = 50 * time.Second
	// connectTimeout ends a dial or handshake, which net/http lets outlive its request.
	connectTimeout = 30 * time.Second

	maxAnswerHeaderBytes = 256 << 10
	// writeBuffer lets most webhooks leave in one write.
	writeBuffer = 16 << 10
)

// NewTransport returns the transport of a destination. config may be nil.
func NewTransport(config *tls.Config) *http.Transport {
	if config = config.Clone(); config == nil {
		config = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	// IIS asks for the client's certificate by renegotiating.
	config.Renegotiation = tls.RenegotiateFreelyAsClient
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		OnProxyConnectResponse: checkTunnel,
		DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:        config,
		TLSHandshakeTimeout:    connectTimeout,
		ForceAttemptHTTP2:      true,
		// Every attempt shares an HTTP/2 connection, so a dead one must be noticed.
		HTTP2:              &http.HTTP2Config{SendPingTimeout: 15 * time.Second},
		DisableCompression: true,
		WriteBufferSize:    writeBuffer,
		// [Node.MaxIdle] is the real limit.
		MaxIdleConnsPerHost:    math.MaxInt,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxAnswerHeaderBytes,
	}
}

// checkTunnel names the proxy in a refusal, which net/http reports as bare status text.
func checkTunnel(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the proxy %s", webhook.StatusCode(resp.StatusCode).Text())
	}
	return nil
}
