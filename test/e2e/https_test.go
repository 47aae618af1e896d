package e2e

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
	"relay/internal/testenv/testnet"
)

const certificateRefused = "the old one stays in force"

// httpsRelay serves the files in dir, which is a link, as certbot and Kubernetes keep them.
type httpsRelay struct {
	*relaytest.Relay
	t   *testing.T
	dir string
}

func startHTTPS(t *testing.T, cert, key []byte) httpsRelay {
	r := httpsRelay{t: t, dir: filepath.Join(t.TempDir(), "live")}
	r.install(cert, key)
	r.Relay = relaytest.Start(t, relaytest.Options{
		DB: testenv.SQLite(t), Rules: "sources: {in: {verify: none, id: none}}\n",
		Args: []string{"--tls-cert", r.dir + "/cert.pem", "--tls-key", r.dir + "/key.pem"},
	})
	return r
}

// install leaves out a file that is nil.
func (r httpsRelay) install(cert, key []byte) {
	dir := r.t.TempDir()
	for name, content := range map[string][]byte{"cert.pem": cert, "key.pem": key} {
		if content != nil {
			require.NoError(r.t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		}
	}
	require.NoError(r.t, os.Symlink(dir, r.dir+".next"))
	require.NoError(r.t, os.Rename(r.dir+".next", r.dir))
}

// takesWebhookAs reports whether a sender that trusts only id gets a 200 on a new connection.
func (r httpsRelay) takesWebhookAs(id testnet.Identity) bool {
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: id.Pool}, DisableKeepAlives: true}}
	response, err := client.Post(r.URL+"/hooks/in", "application/json", strings.NewReader("{}"))
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func redated(t *testing.T, id testnet.Identity, by time.Duration) []byte {
	leaf, key := *id.Certificate.Leaf, id.Certificate.PrivateKey.(crypto.Signer)
	leaf.NotBefore, leaf.NotAfter = leaf.NotBefore.Add(by), leaf.NotAfter.Add(by)
	der, err := x509.CreateCertificate(rand.Reader, &leaf, &leaf, key.Public(), key)
	require.NoError(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func TestRenewedCertificateIsServedAndABadOneIsNot(t *testing.T) {
	t.Parallel()
	old, renewed := testnet.NewIdentity(t, "old"), testnet.NewIdentity(t, "renewed")
	for name, bad := range map[string]struct {
		cert, key []byte
		cause     string
	}{
		"the old key":     {renewed.CertPEM, old.KeyPEM, "does not match"},
		"no key":          {renewed.CertPEM, nil, "no such file"},
		"empty":           {[]byte{}, renewed.KeyPEM, "PEM data"},
		"chain cut short": {slices.Concat(renewed.CertPEM, old.CertPEM[:100]), renewed.KeyPEM, "damaged"},
		"expired":         {redated(t, renewed, -48*time.Hour), renewed.KeyPEM, "valid only from"},
		"not yet valid":   {redated(t, renewed, 48*time.Hour), renewed.KeyPEM, "valid only from"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := startHTTPS(t, old.CertPEM, old.KeyPEM)
			r.install(bad.cert, bad.key)
			relaytest.Until(t, "the refusal", func() bool { return strings.Contains(r.Log(), certificateRefused) })
			require.Contains(t, r.Log(), bad.cause)
			require.True(t, r.takesWebhookAs(old))
			require.Contains(t, certificateConcern(r.Relay).Detail, bad.cause)

			r.install(renewed.CertPEM, renewed.KeyPEM)
			relaytest.Until(t, "the renewed certificate", func() bool { return r.takesWebhookAs(renewed) })
			require.False(t, r.takesWebhookAs(old))
			r.Stop()
			require.Equal(t, 1, strings.Count(r.Log(), certificateRefused))
		})
	}
}

func TestCertificateSavedOnWindows(t *testing.T) {
	t.Parallel()
	saved := func(text []byte) []byte {
		return append([]byte("\ufeff"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...)
	}
	id := testnet.NewIdentity(t, "relay")
	require.True(t, startHTTPS(t, saved(id.CertPEM), saved(id.KeyPEM)).takesWebhookAs(id))
}

func TestStartWithABadCertificate(t *testing.T) {
	t.Parallel()
	id := testnet.NewIdentity(t, "relay")
	r := startHTTPS(t, redated(t, id, -48*time.Hour), id.KeyPEM)
	require.Contains(t, r.Log(), "providers will refuse the certificate", "an expired one must not stop deliveries")
	require.Contains(t, certificateConcern(r.Relay).Title, "has expired")
	r.Stop()

	output, err := r.Command("serve", "--listen", "127.0.0.1:0", "--tls-cert", r.dir+"/key.pem", "--tls-key", r.dir+"/cert.pem").CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(output), "--tls-cert and --tls-key")
}
