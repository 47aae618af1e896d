// Package nodetest gives a test a real store and rules, without a server. No
// worker runs: the test posts each request and answers each attempt itself.
package nodetest

import (
	"database/sql"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/db"
	"relay/internal/payload"
	"relay/internal/rules"
	"relay/internal/store"
	"relay/internal/testenv"
	"relay/internal/testenv/storetest"
	"relay/internal/webhook"
)

// Node is one relay's store, with its rules.
type Node struct {
	Store *store.Store
	Rules *rules.Live
	// File holds the rules.
	File string
	// SQL is a connection of the test's own.
	SQL *sql.DB
	// Stop closes the store. The end of the test does so too.
	Stop func()

	t testing.TB
}

// Open starts a node on a database.
func Open(t testing.TB, dsn, rulesText string) *Node {
	n := &Node{t: t, File: filepath.Join(t.TempDir(), "rules.yaml")}
	require.NoError(t, os.WriteFile(n.File, []byte(rulesText), 0o600))
	var err error
	n.Rules, err = rules.NewLive(n.File, rules.Options{})
	require.NoError(t, err)
	stored := storetest.Open(t, dsn, store.Config{
		Limits: func(name string) (store.Limits, bool) {
			d := n.Rules.Current().Destinations[name]
			limits := d.Limits()
			limits.ProbeInterval = time.Hour
			return limits, d != nil
		},
	})
	n.Store, n.Stop, n.SQL = stored.Store, stored.Stop, testenv.SQL(t, dsn)
	n.UseRules(rulesText)
	return n
}

// Load writes the rules file, and puts it in force if it is valid.
func (n *Node) Load(text string) error {
	require.NoError(n.t, os.WriteFile(n.File, []byte(text), 0o600))
	if err := n.Rules.Reload(); err != nil {
		return err
	}
	return n.beat()
}

// beat records the rules in force, and admits all that can start.
func (n *Node) beat() error {
	set := n.Rules.Current()
	return n.Store.UseRules(n.t.Context(), store.Ruleset{ID: set.Ruleset, Hash: set.Hash, Conditions: set.Conditions()})
}

// UseRules is [Node.Load] for rules that must be valid.
func (n *Node) UseRules(text string) { require.NoError(n.t, n.Load(text)) }

// Exec runs a statement behind the store's back.
func (n *Node) Exec(statement string, args ...any) {
	_, err := n.SQL.ExecContext(n.t.Context(), statement, args...)
	require.NoError(n.t, err)
}

// Post stores an accepted request, and returns its ID. Headers are names and values in turn.
func (n *Node) Post(source, body string, headers ...string) string {
	return n.Receive(webhook.Accepted, source, body, headers...)
}

// Receive is [Node.Post] with any status.
func (n *Node) Receive(status webhook.RequestStatus, source, body string, headers ...string) string {
	req := &webhook.Request{
		Source: source, Status: status, ReceivedAt: time.Now(), RemoteIP: "192.0.2.1",
		Method: http.MethodPost, Header: http.Header{}, Body: []byte(body),
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Add(headers[i], headers[i+1])
	}
	var plans []webhook.Plan
	switch status {
	case webhook.Accepted:
		p, err := payload.Of(req)
		require.NoError(n.t, err)
		plans = n.Rules.Current().Plan(n.t.Context(), req, p)
	case webhook.Rejected:
		req.Reason, req.Proof = "the signature does not match", []byte("proof")
	}
	require.NoError(n.t, n.Store.Receive(n.t.Context(), req, plans))
	return req.ID.Request()
}

// Running returns the keys of a rule's deliveries whose attempt is under way, oldest first.
func (n *Node) Running(rule string) (keys []string) {
	require.NoError(n.t, n.beat())
	require.NoError(n.t, db.Each(n.t.Context(), n.SQL, func(row db.Row) error {
		var d webhook.Delivery
		err := row.Scan(&d.ID, &d.Nonce)
		keys = append(keys, d.Key())
		return err
	}, `SELECT id, nonce FROM pending JOIN deliveries USING (id) WHERE stage = $1 AND rule = $2 ORDER BY id`, int64(webhook.Running), rule))
	return keys
}

// Answer ends the running attempt of a delivery. One that stays Pending is retried in a day. A 502 counts towards an outage.
func (n *Node) Answer(key string, status webhook.DeliveryStatus, code int, body string) {
	attempt := webhook.Attempt{StatusCode: code, Answer: []byte(body)}
	if status != webhook.Delivered {
		attempt.Code = webhook.StatusCode(code)
		attempt.Problem = attempt.Code.Text()
	}
	n.End(key, status, attempt)
}

// End is [Node.Answer] with any attempt, such as one that a broker refused.
func (n *Node) End(key string, status webhook.DeliveryStatus, attempt webhook.Attempt) {
	id, _ := webhook.ParseDeliveryID(key)
	attempt.StartedAt, attempt.Duration = time.Now(), 1500*time.Microsecond
	outcome := &store.Outcome{Status: status, Wait: 24 * time.Hour, Unreachable: attempt.StatusCode == http.StatusBadGateway, Attempt: &attempt, Reason: attempt.Problem}
	require.NoError(n.t, n.SQL.QueryRowContext(n.t.Context(), `SELECT id, generation, destination FROM pending WHERE id = $1 AND stage = $2`,
		int64(id), int64(webhook.Running)).Scan(&outcome.Delivery, &outcome.Generation, &outcome.Destination))
	require.NoError(n.t, n.Store.Finish(n.t.Context(), outcome))
}

// AwaitAttempts returns once the tallies, which a heartbeat writes, count so many attempts.
func (n *Node) AwaitAttempts(count int) {
	require.Eventually(n.t, func() bool {
		var total int
		err := n.SQL.QueryRowContext(n.t.Context(), `SELECT CAST(coalesce(sum(total), 0) AS bigint) FROM tallies WHERE span = 60 AND metric IN ($1, $2)`,
			store.MetricAttemptSuccess, store.MetricAttemptFailed).Scan(&total)
		return err == nil && total >= count
	}, time.Minute, 20*time.Millisecond)
}
