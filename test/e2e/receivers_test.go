package e2e

import (
	"bufio"
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

const receiverSecret = "whsec_c2lnbmluZyBzZWNyZXQgb2YgdGhlIHJlY2VpdmVycw=="

// exampleReceiver is a running receiver from examples/, with a database of its own.
type exampleReceiver struct {
	t   *testing.T
	url *url.URL
	db  *sql.DB
}

func TestGoReceiver(t *testing.T) {
	t.Parallel()
	binary := filepath.Join(t.TempDir(), "receiver")
	output, err := exec.Command("go", "build", "-o", binary, "relay/examples/receiver-go").CombinedOutput()
	require.NoError(t, err, "%s", output)
	testReceiver(t, binary)
}

func TestNodeReceiver(t *testing.T) {
	t.Parallel()
	node, err := exec.LookPath("node")
	if err != nil {
		testenv.Missing(t, "no node on the PATH")
	}
	if _, err := os.Stat(filepath.Join(testenv.Root(), "node_modules", "express")); err != nil {
		testenv.Missing(t, "no node_modules: run `make node_modules`")
	}
	testReceiver(t, node, filepath.Join(testenv.Root(), "examples", "receiver-node", "server.js"))
}

func testReceiver(t *testing.T, command ...string) {
	t.Run("lost answers and a killed relay", func(t *testing.T) {
		t.Parallel()
		testenv.EachDB(t, func(t *testing.T, dsn string) { startReceiver(t, command).survivesLostAnswers(dsn) })
	})
	t.Run("repeats, failures and forgeries", func(t *testing.T) {
		t.Parallel()
		r := startReceiver(t, command)
		const payment = `{"customer":"ada","cents":5}`

		var repeats sync.WaitGroup
		for range 20 {
			repeats.Go(func() { assert.Equal(t, http.StatusOK, r.post(r.signed("first", payment, time.Now()), payment)) })
		}
		repeats.Wait()
		require.Equal(t, map[string]int{"ada": 5}, r.balances())

		rekeyed := r.signed("first", payment, time.Now())
		rekeyed.Set("Idempotency-Key", "other")
		for name, header := range map[string]http.Header{
			"unsigned":     {"Idempotency-Key": {"second"}, "Webhook-Id": {"second"}},
			"another body": r.signed("second", "{}", time.Now()),
			"too old":      r.signed("second", payment, time.Now().Add(-time.Hour)),
			"another key":  rekeyed,
		} {
			require.Equal(t, http.StatusUnauthorized, r.post(header, payment), name)
		}

		// An effect that fails must not use up its key.
		r.exec("ALTER TABLE balances ADD CONSTRAINT small CHECK (cents < 6)")
		require.Equal(t, http.StatusInternalServerError, r.post(r.signed("second", payment, time.Now()), payment))
		r.exec("ALTER TABLE balances DROP CONSTRAINT small")
		require.Equal(t, http.StatusOK, r.post(r.signed("second", payment, time.Now()), payment))
		require.Equal(t, map[string]int{"ada": 10}, r.balances())
	})
}

// survivesLostAnswers has the receiver accept each delivery at least three
// times: the first answer is cut off, and the relay dies waiting for the second.
func (r exampleReceiver) survivesLostAnswers(dsn string) {
	const payments = 20
	var (
		mu       sync.Mutex
		accepted = map[string]int{}
		held     atomic.Int64
		killed   atomic.Bool
	)
	forward := httputil.NewSingleHostReverseProxy(r.url)
	network := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		answer := httptest.NewRecorder()
		forward.ServeHTTP(answer, request)
		assert.Equal(r.t, http.StatusOK, answer.Code)
		key := request.Header.Get("Idempotency-Key")
		mu.Lock()
		accepted[key]++
		first := accepted[key] == 1
		mu.Unlock()
		switch {
		case first:
			panic(http.ErrAbortHandler)
		case !killed.Load():
			held.Add(1)
			<-request.Context().Done()
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(answer.Code)
	}))
	r.t.Cleanup(network.Close)

	relay := relaytest.Start(r.t, relaytest.Options{DB: dsn, Env: []string{"SECRET=" + receiverSecret}, Rules: `
sources: {shop: {verify: none, id: .customer}}
destinations: {billing: {url: "` + network.URL + `/webhooks", secret: "${SECRET}", timeout: 5m, outage: false}}
rules: [{name: credit, source: shop, to: billing, backoff: [300ms]}]
`})
	want := map[string]int{}
	for cents := 1; cents <= payments; cents++ {
		customer := fmt.Sprint("customer-", cents)
		want[customer] = cents
		answer := relay.Post("/hooks/shop", nil, fmt.Appendf(nil, `{"customer":%q,"cents":%d}`, customer, cents))
		require.Equal(r.t, "accepted", answer.Status)
	}
	relaytest.Until(r.t, "every second answer to be held", func() bool { return held.Load() >= payments })
	relay.Kill()
	killed.Store(true)
	relay.Restart()

	deliveries := relay.AwaitDeliveries("delivered", payments)
	require.Equal(r.t, want, r.balances())
	mu.Lock()
	defer mu.Unlock()
	require.Len(r.t, accepted, payments)
	for _, delivery := range deliveries {
		require.GreaterOrEqual(r.t, accepted[delivery.ID], 3)
	}
}

func startReceiver(t *testing.T, command []string) exampleReceiver {
	dsn := testenv.Postgres(t)
	process := exec.Command(command[0], command[1:]...)
	process.Env = []string{"DATABASE_URL=" + dsn, "SIGNING_SECRET=" + receiverSecret, "PORT=0"}
	process.Stderr = t.Output()
	output, err := process.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, process.Start())
	t.Cleanup(func() {
		_ = process.Process.Kill()
		_ = process.Wait()
	})
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err, "the receiver exited before it listened")

	r := exampleReceiver{t: t}
	r.url, err = url.Parse(strings.TrimSpace(strings.TrimPrefix(line, "listening on ")))
	require.NoError(t, err)
	r.db, err = sql.Open("pgx", dsn)
	require.NoError(t, err)
	t.Cleanup(func() { _ = r.db.Close() })
	return r
}

func (r exampleReceiver) signed(key, body string, at time.Time) http.Header {
	signer, err := standardwebhooks.NewWebhook(receiverSecret)
	assert.NoError(r.t, err)
	signature, err := signer.Sign(key, at, []byte(body))
	assert.NoError(r.t, err)
	return http.Header{
		"Idempotency-Key": {key}, "Webhook-Id": {key},
		"Webhook-Timestamp": {strconv.FormatInt(at.Unix(), 10)}, "Webhook-Signature": {signature},
	}
}

// post returns the answer's status. Any goroutine may call it.
func (r exampleReceiver) post(header http.Header, body string) int {
	request := httptest.NewRequest(http.MethodPost, "/webhooks", strings.NewReader(body))
	request.Header = header
	answer := httptest.NewRecorder()
	httputil.NewSingleHostReverseProxy(r.url).ServeHTTP(answer, request)
	return answer.Code
}

func (r exampleReceiver) exec(statement string) {
	_, err := r.db.Exec(statement)
	require.NoError(r.t, err)
}

func (r exampleReceiver) balances() map[string]int {
	rows, err := r.db.Query("SELECT customer, cents FROM balances")
	require.NoError(r.t, err)
	defer rows.Close()
	balances := map[string]int{}
	for rows.Next() {
		var customer string
		var cents int
		require.NoError(r.t, rows.Scan(&customer, &cents))
		balances[customer] = cents
	}
	require.NoError(r.t, rows.Err())
	return balances
}
