package browser_test

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/audit"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
	"relay/internal/testenv/testnet"
)

const callbackPath = "/sign-in/oidc/callback"

// startProvider runs npm's oidc-provider, and returns its issuer.
func startProvider(t *testing.T, redirectURL string) string {
	if _, err := os.Stat(filepath.Join(testenv.Root(), "node_modules", "oidc-provider")); err != nil {
		testenv.Missing(t, "oidc-provider is not installed: run npm ci")
	}
	node := exec.CommandContext(t.Context(), "node", "testdata/provider.js", redirectURL)
	node.Stderr = t.Output()
	output, err := node.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, node.Start())
	t.Cleanup(func() { _ = node.Wait() }) // the end of the test kills it
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if issuer, found := strings.CutPrefix(lines.Text(), "issuer "); found {
			return issuer
		}
	}
	t.Fatal("the provider did not start")
	return ""
}

func TestSignInThroughAProvider(t *testing.T) {
	v := visit(t, chromedp.IgnoreCertErrors)
	v.offline.Store(true) // Chromium logs each refusal as an error

	// The proxy ends TLS, hides the browser's Host, and has another node finish each sign-in than began it.
	var front, back atomic.Pointer[relaytest.Relay]
	proxy := httptest.NewTLSServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		node := front.Load()
		if r.In.URL.Path == callbackPath {
			node = back.Load()
		}
		r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Host = "http", strings.TrimPrefix(node.Admin, "http://"), "relay.internal"
	}})
	t.Cleanup(proxy.Close)
	issuer, db := startProvider(t, proxy.URL+callbackPath), testenv.Postgres(t)
	node := func(roles ...string) *relaytest.Relay {
		return relaytest.Start(t, relaytest.Options{
			DB: db, Rules: v.rules, Env: []string{"RELAY_OIDC_CLIENT_SECRET=client secret+/", "RELAY_OIDC_ROLE=viewer=support,operator=operators"},
			Args: append([]string{"--oidc-issuer", issuer, "--oidc-client-id", "relay"}, roles...),
		})
	}
	roles := []string{"--oidc-role", "admin=kim@example.com", "--oidc-role", "admin=unverified@example.com", "--oidc-role", "viewer=support", "--oidc-role", "operator=operators"}
	front.Store(node(roles...))
	back.Store(node(roles...))
	v.base = proxy.URL
	signIn := func(name string) {
		v.open("/events")
		v.click("#oidc")
		v.typeInto("#name", name+"\r")
	}

	for name, reason := range map[string]string{
		"wrong-state":    "did not start in this browser",
		"wrong-nonce":    "ID token is not valid",
		"wrong-audience": "ID token is not valid",
		"visitor":        "visitor@example.com has no role",
		"unverified":     "unverified has no role",
	} {
		signIn(name)
		v.see("[role=alert]", reason)
	}
	signIn("operator")
	v.see("h1", "Events")
	v.click(`form[action="/sign-out"] button`)
	v.see("h1", "Sign in")
	signIn("kim")
	v.see("h1", "Events")

	var trail []string
	for _, entry := range relaytest.List[audit.Entry](front.Load(), "audit") {
		trail = append(trail, fmt.Sprint(entry.Actor, " ", entry.Via, " ", entry.Action, " ", entry.Detail))
	}
	assert.Subset(t, trail, []string{
		"operator@example.com oidc sign-in as operator", "kim@example.com oidc sign-in as admin",
		"visitor@example.com oidc refused visitor@example.com has no role on this relay",
	})
	log := back.Load().Log()
	assert.Contains(t, log, "its nonce is that of another sign-in")
	assert.Contains(t, log, "expected audience")
	assert.NotContains(t, log, "client secret")

	// A session lasts only while the settings grant its role. This node has only those of the variable.
	front.Store(node())
	v.open("/events")
	v.see("h1", "Sign in")
}

func TestAProviderThatIsDownStopsNothingElse(t *testing.T) {
	t.Parallel()
	relay := relaytest.Start(t, relaytest.Options{
		DB: testenv.SQLite(t), Rules: "sources: {shop: {verify: none, id: hash}}",
		Args: []string{"--oidc-issuer", "http://" + testnet.RefusingAddress(t), "--oidc-client-id", "relay", "--oidc-role", "admin=admins"},
	})
	assert.Equal(t, http.StatusOK, relay.Post("/hooks/shop", nil, []byte("{}")).Code)
	begin, err := http.NewRequestWithContext(t.Context(), http.MethodGet, relay.Admin+"/sign-in/oidc", nil)
	require.NoError(t, err)
	byToken, err := http.NewRequestWithContext(t.Context(), http.MethodPost, relay.Admin+"/sign-in", strings.NewReader(url.Values{"token": {relaytest.Token}}.Encode()))
	require.NoError(t, err)
	byToken.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for request, want := range map[*http.Request]int{begin: http.StatusBadGateway, byToken: http.StatusSeeOther} {
		answer, err := http.DefaultTransport.RoundTrip(request)
		require.NoError(t, err)
		require.NoError(t, answer.Body.Close())
		assert.Equal(t, want, answer.StatusCode)
	}
	relaytest.Until(t, "the cause in the log", func() bool { return strings.Contains(relay.Log(), "connection refused") })
}
