package httpsink

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"relay/internal/rules"
	"relay/internal/sink"
	"relay/internal/sink/httpconn"
	"relay/internal/webhook"
)

// verdictWait is how long a service gets to refuse a client's certificate. In TLS 1.3 it does so only after the handshake.
const verdictWait = time.Second

// Check connects as an attempt would, but sends no request, since a service may act on any.
// It only connects to the token URL too: a new token can end the one that a running relay holds.
func Check(ctx context.Context, to *rules.Destination) sink.Result {
	hide := sink.Secrets{To: to}
	confirmed, err := connect(ctx, to.URL, to.TLS, to.Socket)
	if err != nil {
		return sink.Result{Unreachable: true, Attempt: hide.Failure(cause(err, to.Timeout))}
	}
	if to.OAuth2 != nil {
		tokenURL, _ := url.Parse(to.OAuth2.TokenURL) // the rules have checked it
		if _, err := connect(ctx, tokenURL, to.OAuth2.TLS, ""); err != nil {
			_, text := cause(err, to.Timeout)
			return sink.Result{Unreachable: true, Attempt: hide.Failure(webhook.CodeNoToken, "the OAuth2 token URL cannot be reached: "+text)}
		}
	}
	return sink.Result{Success: true, Attempt: webhook.Attempt{Answer: []byte(confirmed)}}
}

func connect(ctx context.Context, to *url.URL, trust *tls.Config, socket string) (confirmed string, err error) {
	transport := httpconn.NewTransport(trust)
	if socket != "" {
		dial := transport.DialContext
		transport.Proxy = nil
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, "unix", socket) }
	}
	var askedForCertificate atomic.Bool
	own := transport.TLSClientConfig.Certificates
	transport.TLSClientConfig.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		askedForCertificate.Store(true)
		if len(own) == 0 || request.SupportsCertificate(&own[0]) != nil {
			return &tls.Certificate{}, nil
		}
		return &own[0], nil
	}
	port := cmp.Or(to.Port(), map[string]string{"http": "80", "https": "443"}[to.Scheme])
	conn, err := transport.NewClientConn(ctx, to.Scheme, net.JoinHostPort(to.Hostname(), port))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if askedForCertificate.Load() && closesSoon(ctx, conn) {
		return "", &net.OpError{Op: "remote error", Err: errClientCertificate}
	}
	if to.Scheme == "https" {
		return "it accepts connections, and its certificate is trusted", nil
	}
	if transport.Proxy != nil {
		if proxy, _ := transport.Proxy(&http.Request{URL: to}); proxy != nil { // a faulty one has failed the connection
			return "its proxy accepts connections", nil
		}
	}
	return "it accepts connections", nil
}

var errClientCertificate = errors.New("it asked for a client certificate, and then closed the connection")

func closesSoon(ctx context.Context, conn *http.ClientConn) bool {
	ctx, cancel := context.WithTimeout(ctx, verdictWait)
	defer cancel()
	hook := func(conn *http.ClientConn) {
		if conn.Err() != nil {
			cancel()
		}
	}
	conn.SetStateHook(hook)
	hook(conn)
	<-ctx.Done()
	return conn.Err() != nil
}
