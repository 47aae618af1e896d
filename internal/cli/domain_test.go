package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/certificate"
)

// serveSettings only reads settings. It starts nothing, so no authority is called.
func serveSettings(t *testing.T, args ...string) (settings, error) {
	serve, _, err := NewRoot().Find([]string{"serve"})
	require.NoError(t, err)
	require.NoError(t, serve.ParseFlags(args))
	return readSettings(serve)
}

func TestADomainSetsTheAddressAndThePublicURL(t *testing.T) {
	for given, domain := range map[string]string{"Hooks.Example.com.": "hooks.example.com", "bücher.example": "xn--bcher-kva.example"} {
		got, err := serveSettings(t, "--domain", given)
		require.NoError(t, err)
		assert.Equal(t, []string{domain, ":443", "https://" + domain, certificate.DefaultDirectory}, []string{got.Domain, got.Listen, got.PublicURL, got.ACMEDirectory})
	}
	t.Setenv("RELAY_LISTEN", ":8080")
	got, err := serveSettings(t, "--domain", "hooks.example.com", "--public-url", "https://hooks.example.com:8443")
	require.NoError(t, err)
	assert.Equal(t, []string{":8080", "https://hooks.example.com:8443"}, []string{got.Listen, got.PublicURL})
}

func TestWrongDomainSettingsAreRefused(t *testing.T) {
	for _, domain := range []string{"https://a.example", "a.example:443", "a.example/hooks", "*.example.com", "a.example,b.example", "localhost", "192.0.2.1", "a..example", " "} {
		_, err := serveSettings(t, "--domain", domain)
		assert.ErrorContains(t, err, "give one DNS name", domain)
	}
	for cause, args := range map[string][]string{
		"needs a --domain":     {"--acme-directory", "https://127.0.0.1/dir"},
		"https:// URL":         {"--domain", "a.example", "--acme-directory", "http://127.0.0.1/dir"},
		"leave out --tls-cert": {"--domain", "a.example", "--tls-cert", "cert.pem"},
	} {
		_, err := serveSettings(t, args...)
		assert.ErrorContains(t, err, cause)
	}
}
