package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/testenv/relaytest"
	"relay/internal/testenv/testnet"
)

const openSource = "sources: {in: {verify: none, id: none}}\n"

func TestBrokenServicesAreRetriedWithAReadableCause(t *testing.T) {
	eachRelayed(t, relaytest.Options{Rules: openSource + `
destinations:
  login: {url: "SERVICE/private"}
  cut: {url: "SERVICE/cut"}
  slow: {url: "SERVICE/slow", timeout: 100ms}
  unknown: {url: "http://` + testnet.Unresolvable("billing") + `"}
  closed: {url: "http://` + testnet.RefusingAddress(t) + `"}
rules:
  - {name: all, source: in, to: [login, cut, slow, unknown, closed], retries: 1, backoff: 100ms}
`}, func(t *testing.T, r relayed) {
		r.service.Handle(func(w http.ResponseWriter, req *http.Request) {
			switch req.URL.Path {
			case "/private":
				http.Redirect(w, req, "/login?next=private", http.StatusFound)
			case "/cut":
				w.Header().Set("Content-Length", "100")
				_, _ = io.WriteString(w, "so far")
			case "/slow":
				<-req.Context().Done()
			default:
				t.Error("the redirect was followed")
			}
		})
		r.accept("/hooks/in", nil, "{}")
		causes := map[string]string{
			"login": "302 Found, to /login", "cut": "the answer was cut off", "slow": "timed out after 100ms",
			"unknown": "does not resolve", "closed": "connection refused",
		}
		for _, delivery := range r.AwaitDeliveries("failed", len(causes)) {
			require.Equal(t, 2, delivery.Attempts, delivery.Destination)
			require.Contains(t, delivery.Reason, causes[delivery.Destination])
		}
		require.Equal(t, "so far", r.attemptsOf("cut")[0].Answer)
	})
}

func savedPEM(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file.pem")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func TestDeliveriesFollowTheProxyVariables(t *testing.T) {
	identity := testnet.NewIdentity(t, "service")
	secure := identity.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "tunnelled") }), nil)
	outside, inside, barred := testnet.Unresolvable("outside"), testnet.Unresolvable("inside"), testnet.Unresolvable("barred")
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch req.Host {
		case outside:
			_, _ = io.WriteString(w, "proxied")
		case outside + ":443":
			far, err := net.Dial("tcp", secure.Listener.Addr().String())
			if !assert.NoError(t, err) {
				return
			}
			near, _, _ := http.NewResponseController(w).Hijack()
			defer near.Close()
			defer far.Close()
			_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(near, far) }()
			_, _ = io.Copy(far, near)
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	t.Cleanup(proxy.Close)

	eachRelayed(t, relaytest.Options{
		Env: []string{"HTTP_PROXY=" + proxy.URL, "HTTPS_PROXY=" + proxy.URL, "NO_PROXY=" + inside},
		Rules: openSource + fmt.Sprintf(`
destinations:
  plain: {url: "http://%s"}
  secure: {url: "https://%[1]s", tls: {ca: %q}}
  inside: {url: "https://%s"}
  barred: {url: "https://%s"}
rules:
  - {name: all, source: in, to: [plain, secure, inside, barred]}
`, outside, savedPEM(t, identity.CertPEM), inside, barred),
	}, func(t *testing.T, r relayed) {
		r.accept("/hooks/in", nil, "{}")
		require.Equal(t, "proxied", r.attemptsOf("plain")[0].Answer)
		require.Equal(t, "tunnelled", r.attemptsOf("secure")[0].Answer)
		require.Contains(t, r.attemptsOf("inside")[0].Problem, "does not resolve")
		require.Equal(t, "the proxy answered 403 Forbidden", r.attemptsOf("barred")[0].Problem)
	})
}

func TestPrivateCAAndClientCertificate(t *testing.T) {
	service, client := testnet.NewIdentity(t, "service"), testnet.NewIdentity(t, "the relay")
	secure := service.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.WriteString(w, req.TLS.PeerCertificates[0].Subject.CommonName)
	}), &client)
	rules := func(tls string) string {
		return openSource + fmt.Sprintf("destinations: {bank: {url: %q%s}}\nrules: [{name: all, source: in, to: bank, backoff: 200ms, retries: 1000}]", secure.URL, tls)
	}
	eachRelayed(t, relaytest.Options{Rules: rules("")}, func(t *testing.T, r relayed) {
		r.accept("/hooks/in", nil, "{}")
		require.Contains(t, r.attemptsOf("bank")[0].Problem, "signed by unknown authority")

		r.Reload(rules(fmt.Sprintf(", tls: {ca: %q, cert: %q, key: %q}", savedPEM(t, service.CertPEM), savedPEM(t, client.CertPEM), savedPEM(t, client.KeyPEM))))
		r.AwaitDeliveries("delivered", 1)
		attempts := r.attemptsOf("bank")
		require.Equal(t, "the relay", attempts[len(attempts)-1].Answer)
	})
}

func TestOAuth2TokenOutlivesAReloadButNotA401(t *testing.T) {
	const rules = openSource + `
destinations:
  api:
    url: "SERVICE/api"
    oauth2: {token_url: "SERVICE/token", client_id: relay, client_secret: client-LEAK}
rules:
  - {name: all, source: in, to: api, backoff: 100ms}
`
	eachRelayed(t, relaytest.Options{Rules: rules}, func(t *testing.T, r relayed) {
		var issued, revoked atomic.Int64
		r.service.Handle(func(w http.ResponseWriter, req *http.Request) {
			if _, secret, _ := req.BasicAuth(); req.URL.Path == "/token" && secret == "client-LEAK" {
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprintf(w, `{"access_token":"access-LEAK-%d","token_type":"bearer","expires_in":3600}`, issued.Add(1))
			} else if got := req.Header.Get("Authorization"); got != fmt.Sprint("Bearer access-LEAK-", revoked.Load()+1) {
				http.Error(w, "expired: "+got, http.StatusUnauthorized)
			}
		})
		deliver := func(total int) {
			r.accept("/hooks/in", nil, "{}")
			r.AwaitDeliveries("delivered", total)
		}
		deliver(1)
		r.Reload(r.filled(rules) + "    # edited\n")
		deliver(2)
		require.EqualValues(t, 1, issued.Load())

		revoked.Add(1)
		deliver(3)
		require.EqualValues(t, 2, issued.Load())
		require.NotContains(t, r.everythingKept(), "LEAK")
	})
}

func TestPrivateCALeavesTheTokenURLToTheSystemsCAsToo(t *testing.T) {
	private, public := testnet.NewIdentity(t, "private"), testnet.NewIdentity(t, "public")
	answer := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"access_token":"granted"}`)
	})
	inside, outside := private.Serve(t, answer, nil).URL, public.Serve(t, answer, nil).URL
	destination := func(address, tokenURL string) string {
		return fmt.Sprintf("{url: %q, tls: {ca: %q}, oauth2: {token_url: %q, client_id: a, client_secret: b}}", address, savedPEM(t, private.CertPEM), tokenURL)
	}
	eachRelayed(t, relaytest.Options{
		Env: []string{"SSL_CERT_FILE=" + savedPEM(t, public.CertPEM)},
		Rules: openSource + fmt.Sprintf("destinations: {a: %s, b: %s, c: %s}\nrules: [{name: all, source: in, to: [a, b, c]}]",
			destination(inside, outside), destination(inside, inside), destination(outside, inside)),
	}, func(t *testing.T, r relayed) {
		r.accept("/hooks/in", nil, "{}")
		require.Empty(t, r.attemptsOf("a")[0].Problem)
		require.Empty(t, r.attemptsOf("b")[0].Problem)
		require.Contains(t, r.attemptsOf("c")[0].Problem, "certificate is not accepted", "the service itself must have the private CA")
	})
}
