// Package acmetest runs Pebble, Let's Encrypt's authority for tests, on loopback. It really validates each domain.
package acmetest

import (
	"crypto/x509"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/letsencrypt/pebble/v2/ca"
	"github.com/letsencrypt/pebble/v2/db"
	"github.com/letsencrypt/pebble/v2/va"
	"github.com/letsencrypt/pebble/v2/wfe"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"relay/internal/testenv/testnet"
)

// Domain is in a zone that is reserved for tests. Only the authority's own name server knows it.
const Domain = "hooks.relay.test"

// Authority is a running Pebble.
type Authority struct {
	// Directory is for --acme-directory. TrustFile has its server's certificate, which Client trusts.
	Directory, TrustFile string
	Client               *http.Client
	// Roots trusts the certificates that it issues.
	Roots *x509.CertPool
	// Orders counts the orders that were asked for.
	Orders atomic.Int64
	// OnOrder, if set, answers each order in Pebble's place.
	OnOrder atomic.Pointer[func(http.ResponseWriter)]
}

// Start runs an authority that checks each domain on a port of 127.0.0.1, and issues certificates for lifetime.
func Start(t testing.TB, port int, lifetime time.Duration) *Authority {
	t.Helper()
	// Pebble would otherwise sleep at random, and skip the challenge of some renewals. It still refuses some nonces.
	require.NoError(t, os.Setenv("PEBBLE_VA_NOSLEEP", "1"))
	require.NoError(t, os.Setenv("PEBBLE_AUTHZREUSE", "0"))
	quiet, memory := slog.NewLogLogger(slog.DiscardHandler, slog.LevelInfo), db.NewMemoryStore()
	issuer := ca.New(quiet, memory, "", "ecdsa", 0, 1, map[string]ca.Profile{"default": {ValidityPeriod: uint64(lifetime.Seconds())}})
	front := wfe.New(quiet, memory, va.New(quiet, port, port, true, startNameServer(t), memory), issuer, nil, true, false, 0, 0)
	pebble := front.Handler()

	a := &Authority{Roots: x509.NewCertPool()}
	a.Roots.AddCert(issuer.GetRootCert(0).Cert)
	identity := testnet.NewIdentity(t, "authority")
	server := identity.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		isOrder := r.URL.Path == "/order-plz"
		if intercept := a.OnOrder.Load(); isOrder && intercept != nil {
			a.Orders.Add(1)
			(*intercept)(w)
			return
		}
		pebble.ServeHTTP(w, r)
		// A call with a refused nonce is repeated, and has no Location.
		if isOrder && w.Header().Get("Location") != "" {
			a.Orders.Add(1)
		}
	}), nil)
	a.TrustFile = filepath.Join(t.TempDir(), "authority.pem")
	require.NoError(t, os.WriteFile(a.TrustFile, identity.CertPEM, 0o600))
	a.Directory, a.Client = server.URL+wfe.DirectoryPath, server.Client()
	return a
}

// startNameServer gives every name the address 127.0.0.1.
func startNameServer(t testing.TB) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		_ = dns.ActivateAndServe(listener, nil, dns.HandlerFunc(func(w dns.ResponseWriter, question *dns.Msg) {
			answer := new(dns.Msg).SetReply(question)
			if asked := question.Question[0]; asked.Qtype == dns.TypeA {
				answer.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: asked.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: net.IPv4(127, 0, 0, 1)}}
			}
			_ = w.WriteMsg(answer) // the validation fails if this does
		}))
	}()
	return listener.Addr().String()
}
