package ingest

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/db"
	"relay/internal/rules"
	"relay/internal/store"
	"relay/internal/testenv"
	"relay/internal/testenv/storetest"
	"relay/internal/webhook"
)

const (
	patience = 30 * time.Second
	token    = "0123456789abcdef-t0ken"
	secret   = "github-secret"
)

const testRules = `
sources:
  open: {verify: none, id: .id}
  github: {provider: github, secret: ` + secret + `}
  hidden: {token: ` + token + `, id: none}
  short: {token: json, id: none}
  office: {verify: none, id: none, allow_ips: [192.0.2.0/24], methods: [PUT, GET]}
  polite: {verify: none, id: .id, reply: {status: 202, headers: {Content-Type: text/xml}, body: <ok/>}}
  graph: {provider: microsoft-graph, secret: state}
rules:
  - {name: all, source: [open, github], to: "http://127.0.0.1/unused"}
`

// node is the public server on a socket, over a real store. Nothing is delivered.
type node struct {
	*handler
	t      *testing.T
	server *httptest.Server
	set    atomic.Pointer[rules.Set]
}

func start(t *testing.T, adjust ...func(*handler)) *node {
	return startOn(t, testenv.SQLite(t), adjust...)
}

func startOn(t *testing.T, dsn string, adjust ...func(*handler)) *node {
	t.Helper()
	n := &node{t: t}
	n.load(testRules)
	logger := slog.New(slog.NewTextHandler(t.Output(), nil))
	stored := storetest.Open(t, dsn, store.Config{Logger: logger}).Store

	n.server = httptest.NewUnstartedServer(nil)
	n.server.Config = NewServer(Config{Rules: n.set.Load, Store: stored, Health: NewHealth(stored.Ready), MaxBody: 1 << 20, Logger: logger})
	n.handler = n.server.Config.Handler.(*handler)
	for _, change := range adjust {
		change(n.handler)
	}
	n.server.Start()
	t.Cleanup(func() {
		n.server.Close()
		require.Zero(t, n.budget.used.Load(), "a request kept its share")
		require.False(t, n.budget.extraTaken.Load(), "a request kept the extra place")
	})
	return n
}

func (n *node) load(text string) {
	set, err := rules.Parse("rules.yaml", []byte(text), rules.Options{})
	require.NoError(n.t, err)
	n.set.Store(set)
}

type reply struct {
	status int
	header http.Header
	body   string
}

// send follows no redirect. header alternates names and values.
func (n *node) send(method, path string, body io.Reader, header ...string) reply {
	n.t.Helper()
	req, err := http.NewRequest(method, n.server.URL+path, body)
	require.NoError(n.t, err)
	for i := 0; i < len(header); i += 2 {
		req.Header.Add(header[i], header[i+1])
	}
	resp, err := n.server.Client().Transport.RoundTrip(req)
	require.NoError(n.t, err)
	return n.replyOf(resp)
}

func (n *node) post(path, body string, header ...string) reply {
	n.t.Helper()
	return n.send(http.MethodPost, path, strings.NewReader(body), header...)
}

func (n *node) replyOf(resp *http.Response) reply {
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	require.NoError(n.t, err)
	return reply{resp.StatusCode, resp.Header, string(text)}
}

// begin sends the first bytes of a body that it declares to be longer.
func (n *node) begin(declared, sent int) net.Conn {
	conn, err := net.Dial("tcp", n.server.Listener.Addr().String())
	require.NoError(n.t, err)
	n.t.Cleanup(func() { _ = conn.Close() })
	require.NoError(n.t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = fmt.Fprintf(conn, "POST /hooks/open HTTP/1.1\r\nHost: relay\r\nContent-Length: %d\r\n\r\n%s", declared, make([]byte, sent))
	require.NoError(n.t, err)
	return conn
}

func (n *node) replyOn(conn net.Conn) reply {
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(n.t, err)
	return n.replyOf(resp)
}

// stored returns every request in the database, oldest first.
func (n *node) stored() (all []*webhook.Request) {
	require.NoError(n.t, db.Each(n.t.Context(), n.Store.DB().Read, func(from db.Row) error {
		var row store.RequestRow
		if err := from.Scan(row.Fields()...); err != nil {
			return err
		}
		req, err := row.Decode(nil)
		all = append(all, req)
		return err
	}, `SELECT `+store.RequestColumns+` FROM requests r ORDER BY id`))
	return all
}

func (n *node) last() *webhook.Request {
	n.t.Helper()
	all := n.stored()
	require.NotEmpty(n.t, all)
	return all[len(all)-1]
}

func (n *node) count(table string) (rows int) {
	require.NoError(n.t, n.Store.DB().Read.QueryRow(`SELECT count(*) FROM `+table).Scan(&rows))
	return rows
}

// signed returns GitHub's headers for body, after more.
func signed(body string, more ...string) []string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return append(more, "X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

// chunked hides the length of text from net/http.
func chunked(text string) io.Reader { return io.MultiReader(strings.NewReader(text)) }
