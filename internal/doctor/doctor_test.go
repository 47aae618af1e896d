package doctor

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/db"
	"relay/internal/encryption"
	"relay/internal/openid"
	"relay/internal/server"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
	"relay/internal/testenv/testnet"
)

const quietRules = "sources: {shop: {verify: bearer, secret: the-source-secret, id: hash, expect_every: 1d}}\n"

func write(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func settings(t *testing.T, dsn, rules string) server.Config {
	return server.Config{
		Rules: write(t, rules), DB: dsn, Listen: "127.0.0.1:0", Admin: "127.0.0.1:0", AdminToken: relaytest.Token,
		MaxBody: 1 << 20, Retention: time.Hour, Logger: slog.New(slog.DiscardHandler),
	}
}

// examine returns a line for each finding.
func examine(t *testing.T, config server.Config) string {
	return lines(t, Examine(t.Context(), config, relaytest.Patience).Findings)
}

func lines(t *testing.T, found []Finding) string {
	var text strings.Builder
	for _, f := range found {
		assert.Equal(t, f.Status == OK, f.Next == "", f)
		fmt.Fprintln(&text, strings.Join(strings.Fields(fmt.Sprint(f.Status, " ", f.Check, " ", f.Name, ": ", f.Text, " ", f.Next)), " "))
	}
	assert.NotRegexp(t, `the-\w+-secret|`+relaytest.Token, text.String())
	return text.String()
}

func start(t *testing.T, config server.Config) (stop func()) {
	relay, err := server.Start(t.Context(), config)
	require.NoError(t, err)
	stop = sync.OnceFunc(func() {
		now, cancel := context.WithCancel(context.Background())
		cancel()
		require.NoError(t, relay.Wait(now))
	})
	t.Cleanup(stop)
	return stop
}

func filesIn(t *testing.T, dir string) map[string]string {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		require.NoError(t, err)
		files[entry.Name()] = string(content)
	}
	return files
}

func TestTheSQLiteFileIsLeftAlone(t *testing.T) {
	t.Parallel()
	config := settings(t, testenv.SQLite(t), quietRules)
	dir := filepath.Dir(config.DB)
	assert.Contains(t, examine(t, config), "can be created")
	assert.Empty(t, filesIn(t, dir))

	start(t, config)()
	before := filesIn(t, dir)
	found := examine(t, config)
	assert.Contains(t, found, "its tables are up to date")
	assert.NotContains(t, found, "running node")
	assert.Equal(t, before, filesIn(t, dir))

	require.NoError(t, os.Chmod(config.DB, 0o644))
	assert.Contains(t, examine(t, config), "chmod 600")
	for dsn, want := range map[string]string{
		filepath.Join(dir, "absent", "relay.db"): "does not exist",
		dir:                                      "is not a file",
		write(t, strings.Repeat("text", 100)):    "not a database",
		"host=db password=the-database-secret":   "postgres:// URL",
		"postgres://relay:the-database-secret@" + testnet.RefusingAddress(t): "connection refused",
	} {
		config.DB = dsn
		assert.Regexp(t, "(?s)error database : .*"+want, examine(t, config))
	}
}

func TestBesideARunningRelay(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		keys, err := encryption.ParseKeys("MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=,ZmVkY2JhOTg3NjU0MzIxMGZlZGNiYTk4NzY1NDMyMTA=")
		require.NoError(t, err)
		config := settings(t, dsn, quietRules)
		config.EncryptionKeys = keys[1:]
		assert.Contains(t, examine(t, config), "payloads will be encrypted")
		start(t, config)
		var found string
		relaytest.Until(t, "the node to record its rules", func() bool {
			found = examine(t, config)
			return strings.Contains(found, "1 running node") && !strings.Contains(found, "other rules")
		})
		assert.Contains(t, found, "ok encryption : new payloads are encrypted")
		assert.NotRegexp(t, "error (rules|database|encryption|clock)", found)

		config.Rules, config.EncryptionKeys = write(t, "{}"), keys
		found = examine(t, config)
		assert.Contains(t, found, "a running node has other rules")
		assert.Contains(t, found, "do not list it first")
		for _, config.EncryptionKeys = range []encryption.Keys{nil, keys[:1]} {
			assert.Contains(t, examine(t, config), "error encryption : the database is encrypted")
		}
	})
}

func TestDestinationsGetNoRequest(t *testing.T) {
	t.Parallel()
	var connections atomic.Int32
	noRequest := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Error("a request came for", r.URL) })
	plain := httptest.NewUnstartedServer(noRequest)
	plain.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	plain.Start()
	t.Cleanup(plain.Close)
	identity, client := testnet.NewIdentity(t, "service"), testnet.NewIdentity(t, "client")
	secure, mutual := identity.Serve(t, noRequest, nil), identity.Serve(t, noRequest, &client)
	ca, down := write(t, string(identity.CertPEM)), testnet.RefusingAddress(t)

	rules := quietRules + "destinations:\n"
	for i := range 2000 {
		rules += fmt.Sprintf("  many-%d: {url: %s/%[1]d}\n", i, plain.URL)
	}
	want := map[string]string{"many-1999": "ok destination many-1999: it accepts connections"}
	for name, c := range map[string][2]string{
		"trusted":   {fmt.Sprintf("url: %s, tls: {ca: %s}", secure.URL, ca), "ok .*certificate is trusted"},
		"untrusted": {"url: " + secure.URL, "error .*certificate is not accepted.*tls.ca"},
		"known":     {fmt.Sprintf("url: %s, tls: {ca: %s, cert: %s, key: %s}", mutual.URL, ca, write(t, string(client.CertPEM)), write(t, string(client.KeyPEM))), "ok "},
		"down":      {fmt.Sprintf("url: 'http://user:the-url-secret@%s/?token=the-query-secret'", down), "error .*connection refused.*Start the service"},
		"socket":    {"url: 'http://app', socket: absent.sock", "error .*absent.sock"},
		"token": {
			fmt.Sprintf("url: %s, tls: {ca: %s}, oauth2: {token_url: 'http://%s', client_id: a, client_secret: the-client-secret}", secure.URL, ca, down),
			"error .*token URL cannot be reached",
		},
		"pull":    {"pull: {token: the-worker-secret-0123456789}", "ok .*nothing to connect to"},
		"topic-a": {fmt.Sprintf("kafka: {brokers: %q, topic: a}", down), "error .*connection refused"},
		"topic-b": {fmt.Sprintf("kafka: {brokers: %q, topic: b}", down), "error .*connection refused"},
		"nats":    {fmt.Sprintf("nats: {url: 'nats://a:the-nats-secret@%s', subject: a}", down), "error .*connection refused"},
		"amqp":    {fmt.Sprintf("amqp: {url: 'amqp://a:the-amqp-secret@%s', routing_key: a}", down), "error .*connection refused"},
		"river":   {fmt.Sprintf("river: {url: 'postgres://a:the-river-secret@%s/a', kind: ab}", down), "error .*connection refused"},
	} {
		rules += fmt.Sprintf("  %s: {%s}\n", name, c[0])
		want[name] = c[1]
	}
	for _, f := range Examine(t.Context(), settings(t, testenv.SQLite(t), rules), relaytest.Patience).Findings {
		if line := lines(t, []Finding{f}); f.Check == "rules" {
			require.NotEqual(t, Error, f.Status, line)
		} else if pattern, found := want[f.Name]; found {
			assert.Regexp(t, "^"+pattern, line)
			delete(want, f.Name)
		}
	}
	assert.Empty(t, want)
	relaytest.Until(t, "the connection to be counted", func() bool { return connections.Load() > 0 })
	assert.EqualValues(t, 1, connections.Load())
}

func TestASilentDestinationTimesOut(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	config := settings(t, testenv.SQLite(t), fmt.Sprintf("destinations: {a: {url: 'https://%s'}, b: {amqp: {url: 'amqp://%[1]s', routing_key: a}}}", silent.Addr()))
	config.Listen = silent.Addr().String()
	found := lines(t, Examine(t.Context(), config, 100*time.Millisecond).Findings)
	assert.Regexp(t, `(error|warning) destination a: .*--timeout.*\n(error|warning) destination b: .*--timeout`, found)
	assert.Contains(t, found, "--listen: "+config.Listen+" is in use")
}

func TestCertificatesAndSignIn(t *testing.T) {
	t.Parallel()
	identity, other := testnet.NewIdentity(t, "relay"), testnet.NewIdentity(t, "other")
	config := settings(t, testenv.SQLite(t), quietRules)
	assert.Contains(t, examine(t, config), "warning certificate : the relay speaks plain HTTP")

	config.TLSCert, config.TLSKey, config.PublicURL = write(t, string(identity.CertPEM)), write(t, string(identity.KeyPEM)), "https://hooks.relay.invalid"
	found := examine(t, config)
	assert.Contains(t, found, "is valid for another")
	assert.Contains(t, found, "this machine does not trust it")
	assert.NotContains(t, found, "error certificate")
	config.PublicURL = "https://other.invalid"
	assert.Contains(t, examine(t, config), "error certificate : providers will refuse it at --public-url")
	config.TLSKey = write(t, string(other.KeyPEM))
	assert.Contains(t, examine(t, config), "does not match")

	down := testnet.RefusingAddress(t)
	config.TLSCert, config.TLSKey, config.Domain, config.ACMEDirectory = "", "", "localhost", "https://"+down
	config.OpenID = openid.Config{Issuer: "http://" + down}
	found = examine(t, config)
	for _, want := range []string{"orders one when it starts", "on port 443", "the certificate authority cannot be reached", "error sign-in"} {
		assert.Contains(t, found, want)
	}
}

func TestJudgements(t *testing.T) {
	t.Parallel()
	server := func(change func(*db.Server)) func(*findings) {
		s := &db.Server{Fsync: true, FullPageWrites: true, SynchronousCommit: true}
		change(s)
		return func(found *findings) { judgeServer(s, found) }
	}
	for want, judge := range map[string]func(*findings){
		"^ok .*flushes":             server(func(s *db.Server) { s.Replicas, s.AwaitsReplica = 1, true }),
		"^ok .*switches it on":      server(func(s *db.Server) { s.SynchronousCommit = false }),
		"^error .*fsync":            server(func(s *db.Server) { s.Fsync = false }),
		"^error .*requests":         server(func(s *db.Server) { s.Unlogged = []string{"requests"} }),
		"^warning .*full_page":      server(func(s *db.Server) { s.FullPageWrites = false }),
		"^warning .*failover":       server(func(s *db.Server) { s.Replicas = 1 }),
		"^warning .*reboot":         func(f *findings) { judgeDisk(disk{memoryDisk, 1 << 40}, f) },
		"^warning .*only 1.0 MiB":   func(f *findings) { judgeDisk(disk{ordinaryDisk, 1 << 20}, f) },
		"^ok .*agrees":              func(f *findings) { judgeSkew(time.Second, f) },
		"^warning .*behind Postgre": func(f *findings) { judgeSkew(time.Minute, f) },
		"^error .*ahead of Postgre": func(f *findings) { judgeSkew(-time.Hour, f) },
	} {
		var found findings
		judge(&found)
		assert.Len(t, found, 1, want)
		assert.Regexp(t, want, lines(t, found))
	}
}
