package send

import (
	"context"
	"crypto/tls"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/url"
	"time"

	"relay/internal/rules"
)

const (
	// idleTimeout is under the 60 s after which many load balancers drop a connection.
	idleTimeout = 50 * time.Second
	// connectTimeout ends a dial or handshake, which net/http lets outlive its request.
	connectTimeout = 30 * time.Second
	// poolLifetime is how long an unused pool is sure to be kept, with its token.
	poolLifetime = time.Hour

	maxAnswerHeaderBytes = 256 << 10
)

// pool is what one destination keeps between attempts.
type pool struct {
	settings  string
	transport *http.Transport
	tokens    *tokens // nil without OAuth2
	usedAt    time.Time
}

// pool returns the pool of a destination, which is new only if its TLS or OAuth2 settings are.
func (s *Sender) pool(to *rules.Destination, now time.Time) *pool {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.pools[to.Name]
	if p == nil || p.settings != to.Transport {
		// Only a new pool adds to the map, so sweeping here keeps it bounded.
		for name, old := range s.pools {
			if name == to.Name || now.Sub(old.usedAt) > poolLifetime {
				go old.transport.CloseIdleConnections() // closing TLS can block
				delete(s.pools, name)
			}
		}
		p = newPool(to)
		s.pools[to.Name] = p
	}
	p.usedAt = now
	return p
}

// Close closes the idle connections, and the others as their attempts end.
func (s *Sender) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.pools {
		p.transport.CloseIdleConnections()
	}
	clear(s.pools)
}

func newPool(to *rules.Destination) *pool {
	p := &pool{settings: to.Transport, transport: newTransport(to.TLS)}
	if to.OAuth2 != nil {
		p.tokens = newTokens(to.OAuth2)
	}
	return p
}

func newTransport(config *tls.Config) *http.Transport {
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		OnProxyConnectResponse: checkTunnel,
		DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:        config.Clone(),
		TLSHandshakeTimeout:    connectTimeout,
		ForceAttemptHTTP2:      true,
		// Every attempt shares an HTTP/2 connection, so a dead one must be noticed.
		HTTP2:              &http.HTTP2Config{SendPingTimeout: 15 * time.Second},
		DisableCompression: true,
		// The destination's concurrency, which a reload can change, is the real limit.
		MaxIdleConnsPerHost:    math.MaxInt,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxAnswerHeaderBytes,
	}
}

// checkTunnel names the proxy in a refusal, which net/http reports as bare status text.
func checkTunnel(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the proxy answered %s", statusLine(resp.StatusCode))
	}
	return nil
}
