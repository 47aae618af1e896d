package alert

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/db"
	"relay/internal/health"
	"relay/internal/store"
	"relay/internal/testenv"
	"relay/internal/testenv/nodetest"
	"relay/internal/webhook"
)

const (
	rulesWithoutAlerts = `
sources:
  shop: {verify: none, id: .id, redact: [.card]}
  cron: {verify: none, id: .id, expect_every: 1h}
destinations:
  billing: {url: "http://127.0.0.1/unused", outage: false, concurrency: 100}
rules:
  - {name: orders, source: shop, events: "*", when: .card == null and .bad == null, to: billing}
  - {name: broken, source: shop, when: .bad != null, transform: 'error("\(.bad) \(.card)")', to: billing}
`
	// Alerts share their destination with other deliveries, which is the hard case.
	testRules = rulesWithoutAlerts + "  - {name: alerts, source: relay, to: billing}\n"
)

// node is a Watcher on a real store. No worker runs: the test ends each attempt.
type node struct {
	*Watcher
	*nodetest.Node
	t *testing.T
}

func each(t *testing.T, test func(t *testing.T, dsn string)) {
	t.Parallel()
	testenv.EachDB(t, test)
}

func start(t *testing.T, dsn, rulesText string) *node {
	t.Helper()
	n := nodetest.Open(t, dsn, rulesText)
	return &node{New(n.Store, n.Rules, health.New(n.Store, n.Rules), slog.New(slog.DiscardHandler)), n, t}
}

func (n *node) reject(source, reason string) {
	req := &webhook.Request{Source: source, Status: webhook.Rejected, Reason: reason, ReceivedAt: time.Now()}
	require.NoError(n.t, n.store.Receive(n.t.Context(), req, nil))
}

// finish ends every running attempt of a rule, of which there must be one. What stays Pending is retried in a day.
func (n *node) finish(rule string, status webhook.DeliveryStatus) {
	running := n.Running(rule)
	require.NotEmpty(n.t, running)
	for _, key := range running {
		n.Answer(key, status, http.StatusInternalServerError, "")
	}
}

// alertsAfter checks twice, as if some time had passed, and returns all the stored alerts whose type starts with prefix.
func (n *node) alertsAfter(wait time.Duration, prefix string) (alerts []alert) {
	n.t.Helper()
	now := time.Now().Add(wait)
	for range 2 {
		require.NoError(n.t, n.check(n.t.Context(), now))
		require.NoError(n.t, n.inRound(n.t.Context(), now, (*round).checkConcerns))
	}
	var row store.RequestRow
	require.NoError(n.t, db.Each(n.t.Context(), n.store.DB().Read, func(from db.Row) error {
		require.NoError(n.t, from.Scan(row.Fields()...))
		req, err := row.Decode(nil)
		require.NoError(n.t, err)
		alerts = append(alerts, alert{})
		return json.Unmarshal(req.Body, &alerts[len(alerts)-1])
	}, `SELECT `+store.RequestColumns+` FROM requests r JOIN events e ON e.request = r.id
		WHERE r.source = 'relay' AND e.type LIKE $1 ORDER BY r.id`, prefix+"%"))
	return alerts
}
