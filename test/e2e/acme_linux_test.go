package e2e

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/certificate"
	"relay/internal/health"
	"relay/internal/testenv"
	"relay/internal/testenv/acmetest"
	"relay/internal/testenv/relaytest"
	"relay/internal/testenv/testnet"
)

func domainOptions(t *testing.T, authority *acmetest.Authority, port int, rules string) relaytest.Options {
	return relaytest.Options{
		DB: testenv.SQLite(t), Rules: rules, Env: []string{"SSL_CERT_FILE=" + authority.TrustFile},
		Args: []string{"--domain", acmetest.Domain, "--acme-directory", authority.Directory, "--listen", fmt.Sprint("127.0.0.1:", port)},
	}
}

func certificateConcern(relay *relaytest.Relay) health.Concern {
	for _, concern := range relaytest.List[health.Status](relay, "status")[0].Concerns {
		if concern.Kind == certificate.Kind {
			return concern
		}
	}
	return health.Concern{}
}

func TestADomainGetsItsCertificateAndKeepsItThroughARestart(t *testing.T) {
	t.Parallel()
	port, service := testnet.StablePort(t), relaytest.NewService(t)
	authority := acmetest.Start(t, port, 24*time.Hour)
	relay := relaytest.Start(t, domainOptions(t, authority, port, `{sources: {in: {verify: none, id: none}}, rules: [{name: all, source: in, to: "`+service.URL+`"}]}`))
	provider := &http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: authority.Roots, ServerName: acmetest.Domain}, ForceAttemptHTTP2: true, DisableKeepAlives: true,
	}}
	post := func() {
		answer, err := provider.Post(relay.URL+"/hooks/in", "application/json", strings.NewReader("{}"))
		require.NoError(t, err)
		defer answer.Body.Close()
		require.Equal(t, []int{http.StatusOK, 2}, []int{answer.StatusCode, answer.ProtoMajor})
	}
	relaytest.Until(t, "the certificate", func() bool { return certificateConcern(relay).Kind == "" })
	post()
	relay.Stop()
	relay.Restart()
	post()
	service.Await(2)
	assert.EqualValues(t, 1, authority.Orders.Load())
	assert.Contains(t, relay.Run("catch"), "https://"+acmetest.Domain+"/h/", "the public URL")
}

func TestADomainThatCannotBeReachedIsAConcernAndAnAlert(t *testing.T) {
	t.Parallel()
	port := int(netip.MustParseAddrPort(testnet.RefusingAddress(t)).Port())
	chat := relaytest.NewService(t)
	relay := relaytest.Start(t, domainOptions(t, acmetest.Start(t, port, 24*time.Hour), 0,
		`{rules: [{name: alerts, source: relay, events: [certificate.failing, destination.degraded, destination.backlog], to: "`+chat.URL+`"}]}`))
	alert := string(chat.Await(1)[0].Body)
	assert.Contains(t, alert, `"domain":"`+acmetest.Domain+`"`)
	assert.Contains(t, alert, "has no certificate")
	assert.Contains(t, certificateConcern(relay).Text, "could not confirm the domain")
	assert.Contains(t, relay.Log(), "cannot get a certificate")
	assert.NotContains(t, relay.Log(), "has no event of this type")
}
