package retention

import (
	"context"
	"database/sql"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/db"
	"relay/internal/rules"
	"relay/internal/store"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
	"relay/internal/testenv/storetest"
	"relay/internal/webhook"
)

const keep = 24 * time.Hour

// fixture is a real store and queue. Attempts on "good" succeed, on "bad" fail
// for good, on "slow" never end, and no other destination is in the rules.
type fixture struct {
	*store.Store
	t   *testing.T
	sql *sql.DB
}

func eachFixture(t *testing.T, test func(*testing.T, fixture)) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) { test(t, open(t, dsn)) })
}

func open(t *testing.T, dsn string) fixture {
	ctx := context.Background()
	s := storetest.Open(t, dsn, store.Config{Limits: func(name string) (store.Limits, bool) {
		return store.Limits{Concurrency: 1000}, name == "good" || name == "bad" || name == "slow"
	}})
	s.Start(func(_ context.Context, leases []store.Lease) {
		for _, lease := range leases {
			if status := map[string]webhook.DeliveryStatus{"good": webhook.Delivered, "bad": webhook.Failed}[lease.Destination]; status != "" {
				go s.Finish(ctx, &store.Outcome{Lease: lease, Status: status, Attempt: &webhook.Attempt{}}) //nolint:errcheck // receive waits for the outcome
			}
		}
	})
	return fixture{s.Store, t, testenv.SQL(t, dsn)}
}

func plan(id string, destinations ...string) webhook.Plan {
	p := webhook.Plan{Event: webhook.Event{EventID: id}}
	for _, name := range destinations {
		p.Deliveries = append(p.Deliveries, webhook.Planned{Rule: "rule", Destination: name, Status: webhook.Pending, Override: &webhook.Override{Method: "PUT"}})
	}
	return p
}

// receive returns once the attempts that end have ended.
func (f fixture) receive(status webhook.RequestStatus, plans ...webhook.Plan) *webhook.Request {
	req := &webhook.Request{Source: "source", Status: status, ReceivedAt: time.Now(), Body: []byte(`{}`)}
	require.NoError(f.t, f.Receive(f.t.Context(), req, plans))
	f.settle()
	return req
}

func (f fixture) settle() {
	relaytest.Until(f.t, "attempts to end", func() bool { return f.count(`pending WHERE destination IN ('good', 'bad')`) == 0 })
}

// sweep runs both jobs as if it were that much later. Claims still expire by the real clock.
func (f fixture) sweep(later time.Duration) {
	set := &rules.Set{Destinations: map[string]*rules.Destination{"good": {}}, Sources: map[string]*rules.Source{"listed": {}}}
	s, now := &Sweeper{Store: f.Store, Keep: keep, Rules: func() *rules.Set { return set }}, time.Now().Add(later)
	require.NoError(f.t, s.advance(f.t.Context(), now))
	_, err := s.round(f.t.Context(), s.swept, now)
	require.NoError(f.t, err)
}

func (f fixture) count(rows string) (total int) {
	require.NoError(f.t, f.DB().Read.QueryRow(`SELECT count(*) FROM `+rows).Scan(&total))
	return total
}

func (f fixture) list(query string) (texts []string) {
	require.NoError(f.t, db.Each(f.t.Context(), f.DB().Read, db.Collect(&texts), query))
	return texts
}

func (f fixture) events() []string { return f.list(`SELECT event_id FROM events ORDER BY id`) }

func (f fixture) exec(statement string, args ...any) {
	_, err := f.sql.Exec(statement, args...)
	require.NoError(f.t, err)
}

func (f fixture) removableEvents() store.SweepPage {
	page, err := store.SweepsOf(f.Store).Events(0, math.MaxInt64)(f.t.Context(), 1)
	require.NoError(f.t, err)
	require.NotZero(f.t, page.Removable)
	return page
}

// change applies a function to the deliveries that meet a condition.
func (f fixture) change(condition string, apply func(*store.Tx, *store.Delivery)) {
	var ids []webhook.ID
	require.NoError(f.t, db.Each(f.t.Context(), f.DB().Read, db.Collect(&ids), `SELECT id FROM deliveries WHERE `+condition))
	require.NotEmpty(f.t, ids)
	require.NoError(f.t, f.Write(f.t.Context(), func(tx *store.Tx) error {
		found, err := tx.Deliveries(ids)
		for _, d := range found {
			apply(tx, d)
		}
		return err
	}))
}

func discard(tx *store.Tx, d *store.Delivery) { tx.Discard(d, webhook.CodeDiscarded, "by the test") }
