package cli

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-github/v93/github"
	"github.com/stretchr/testify/require"
	twilio "github.com/twilio/twilio-go/client"

	"relay/internal/provider"
)

const sendRules = `
sources:
  github: {provider: github, secret: [first, second]}
  twilio: {provider: twilio, secret: first}
  hidden: {token: a-token-of-some-length, id: hash, methods: [PUT]}
  discord: {provider: discord, secret: "` + sendPublicKey + `"}
rules: [{name: all, source: [github, twilio, hidden, discord], to: "http://127.0.0.1:1/"}]
`

const sendPublicKey = "abababababababababababababababababababababababababababababababab"

func runRelay(t *testing.T, stdin string, args ...string) (string, error) {
	t.Helper()
	var out bytes.Buffer
	root := NewRoot()
	root.SetArgs(args)
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&out)
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

func TestSendPostsAsTheProviderWould(t *testing.T) {
	t.Parallel()
	const public = "https://hooks.example.com"
	file := filepath.Join(t.TempDir(), "rules.yaml")
	require.NoError(t, os.WriteFile(file, []byte(sendRules), 0o600))

	mux := http.NewServeMux()
	mux.HandleFunc("POST /hooks/github", func(w http.ResponseWriter, r *http.Request) {
		body, err := github.ValidatePayload(r, []byte("first"))
		fmt.Fprintf(w, "%v %s %s %s", err, github.DeliveryID(r), github.WebHookType(r), body)
	})
	mux.HandleFunc("POST /hooks/twilio", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		validator := twilio.NewRequestValidator("first")
		fmt.Fprint(w, validator.ValidateBody(public+r.RequestURI, body, r.Header.Get("X-Twilio-Signature")))
	})
	mux.Handle("PUT /h/a-token-of-some-length", http.RedirectHandler("/hooks/github", http.StatusTemporaryRedirect))
	server := httptest.NewServer(mux)
	defer server.Close()
	send := func(body, source string, args ...string) (string, error) {
		return runRelay(t, body, append([]string{"send", source, "-", "--rules", file}, args...)...)
	}
	listen := "--listen=" + server.Listener.Addr().String()

	out, err := send(`{ "n": 1.0 }`, "github", "--public-url", server.URL+"/", "--id", "d1", "--type", "push")
	require.NoError(t, err)
	require.Equal(t, "200 <nil> d1 push { \"n\": 1.0 }\n", out)

	for _, body := range []string{"Body=hi&To=%2B1\r\n", `{"a":1}`} {
		out, err = send(body, "twilio", listen, "--public-url", public, "--json")
		require.NoError(t, err)
		require.JSONEq(t, `{"status":200,"body":"true"}`, out)
	}

	_, err = send("{}", "hidden", listen)
	require.ErrorContains(t, err, "the answer was 307")
	_, err = send("{}", "discord", listen)
	require.ErrorContains(t, err, "only the provider can sign")

	_, err = send("{}", "hidden", "--public-url", strings.Replace(server.URL, "http:", "https:", 1))
	require.ErrorContains(t, err, "no answer from the relay")
	require.NotContains(t, err.Error(), "a-token-of-some-length")

	secure := httptest.NewTLSServer(mux)
	defer secure.Close()
	_, err = send("{}", "hidden", "--listen", secure.Listener.Addr().String())
	require.EqualError(t, err, "the relay serves HTTPS: give its address with --public-url")
}

func TestInitWritesAWorkingFileForEveryPreset(t *testing.T) {
	t.Parallel()
	for _, name := range provider.Names() {
		file := filepath.Join(t.TempDir(), "rules.yaml")
		_, err := runRelay(t, "", "init", name, "--rules", file)
		require.NoError(t, err, name)
		out, err := runRelay(t, "", "send", name, "--dry-run", "--rules", file)
		require.NoError(t, err, name)
		require.Contains(t, out, " "+defaultServiceURL, name)
	}
}

// onWrite calls itself when it is written to.
type onWrite func()

func (w onWrite) Write(text []byte) (int, error) {
	w()
	return len(text), nil
}

func TestSendWaitsForARelayThatIsStarting(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "rules.yaml")
	require.NoError(t, os.WriteFile(file, []byte(sendRules), 0o600))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
	address := server.Listener.Addr().String()
	require.NoError(t, server.Listener.Close())

	var out bytes.Buffer
	root := NewRoot()
	root.SetArgs([]string{"send", "hidden", "-", "--rules", file, "--listen", address})
	root.SetIn(strings.NewReader("{}"))
	root.SetOut(&out)
	root.SetErr(onWrite(func() { // the notice that it waits
		var err error
		server.Listener, err = net.Listen("tcp", address)
		require.NoError(t, err)
		server.Start()
		t.Cleanup(server.Close)
	}))
	require.NoError(t, root.ExecuteContext(t.Context()))
	require.Equal(t, "200 {}\n", out.String())
}
