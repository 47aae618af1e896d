// Package testnet gives tests certificates and names that work without leaving the machine.
package testnet

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Unresolvable returns a host name that starts with word. Its first label is
// too long for DNS, so a look-up fails at once and asks no server.
func Unresolvable(word string) string { return word + strings.Repeat("x", 64) + ".relay.invalid" }

// Identity is a self-signed certificate, good as a CA, a client, and a server
// on 127.0.0.1 or an [Unresolvable] name.
type Identity struct {
	CertPEM, KeyPEM []byte
	Certificate     tls.Certificate
	// Pool trusts this certificate alone.
	Pool *x509.CertPool
}

// NewIdentity makes an Identity with a new key.
func NewIdentity(t testing.TB, name string) Identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true,
		DNSNames:    []string{"*.relay.invalid"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)

	id := Identity{
		CertPEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		KeyPEM:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
		Pool:    x509.NewCertPool(),
	}
	id.Certificate, err = tls.X509KeyPair(id.CertPEM, id.KeyPEM)
	require.NoError(t, err)
	id.Pool.AddCert(id.Certificate.Leaf)
	return id
}

// Serve runs handler over HTTPS until the test ends. With a client, it lets in only that one.
func (id Identity) Serve(t testing.TB, handler http.Handler, client *Identity) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = true
	server.Config.ErrorLog = log.New(t.Output(), "", 0)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{id.Certificate}}
	if client != nil {
		server.TLS.ClientAuth, server.TLS.ClientCAs = tls.RequireAndVerifyClientCert, client.Pool
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

// RefusingAddress returns a loopback address that refuses connections until the
// test ends. It is the near end of an open connection, so no server can take it.
func RefusingAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn, err := dialer.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn.LocalAddr().String()
}
