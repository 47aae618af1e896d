package delivery

import (
	"crypto/rand"
	"database/sql"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/rules"
	"relay/internal/sink"
	"relay/internal/sink/kinds"
	"relay/internal/store"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
	"relay/internal/testenv/storetest"
	"relay/internal/webhook"
)

// rig is a worker on a real store and queue. Its destination "quick" answers at once, and "hanging" never.
type rig struct {
	*Worker
	t    *testing.T
	node *storetest.Node
	sql  *sql.DB
}

func newRig(t *testing.T, dsn string) *rig {
	service := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); r.URL.Path == "/hanging" {
			<-r.Context().Done()
		}
	}))
	t.Cleanup(service.Close)
	set, err := rules.Parse("rules.yaml", []byte(`
sources:
  source: {verify: none, id: none}
destinations:
  quick: {url: "`+service.URL+`/quick"}
  hanging: {url: "`+service.URL+`/hanging", timeout: 5m}
rules:
  - {name: rule, source: source, to: [quick, hanging], retries: 1, backoff: [1ms]}
`), rules.Options{})
	require.NoError(t, err)

	sender := kinds.NewPool()
	t.Cleanup(sender.Close)
	node := storetest.OpenIdle(t, dsn, store.Config{
		Limits: func(string) (store.Limits, bool) { return store.Limits{Concurrency: 1000, Outage: true}, true },
	})
	return &rig{&Worker{Store: node.Store, Rules: func() *rules.Set { return set }, Sinks: sender, Logger: slog.New(slog.DiscardHandler)}, t, node, testenv.SQL(t, dsn)}
}

func to(destination string, override *webhook.Override) webhook.Planned {
	return webhook.Planned{Rule: "rule", Destination: destination, Status: webhook.Pending, Override: override}
}

func (r *rig) receive(body []byte, deliveries ...webhook.Planned) {
	req := &webhook.Request{Source: "source", Status: webhook.Accepted, ReceivedAt: time.Now(), Method: http.MethodPost, Body: body}
	plan := webhook.Plan{Event: webhook.Event{Source: "source", EventID: rand.Text()}, Deliveries: deliveries}
	require.NoError(r.t, r.Store.Receive(r.t.Context(), req, []webhook.Plan{plan}))
}

func (r *rig) start() {
	require.NoError(r.t, r.Start(r.t.Context()))
	r.node.StartJobs()
	r.t.Cleanup(func() { r.Stop(r.t.Context()) })
}

func (r *rig) exec(statement string) {
	_, err := r.sql.ExecContext(r.t.Context(), statement)
	require.NoError(r.t, err)
}

func (r *rig) await(want int, rows string) {
	r.t.Helper()
	relaytest.Until(r.t, rows, func() bool {
		var count int
		require.NoError(r.t, r.Store.DB().Read.QueryRow(`SELECT count(*) FROM `+rows).Scan(&count))
		return count == want
	})
}

func TestAPayloadThatCannotBeReadFailsOnceAndTheRestGoOn(t *testing.T) {
	t.Parallel()
	const first = ` WHERE id = (SELECT min(id) FROM requests)`
	for name, damage := range map[string]string{
		"no body":    `UPDATE requests SET body = NULL` + first,
		"no request": `DELETE FROM requests` + first,
		"garbage":    `UPDATE requests SET body = head` + first,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testenv.EachDB(t, func(t *testing.T, dsn string) {
				r := newRig(t, dsn)
				for range 2 {
					r.receive(make([]byte, 1<<20), to("quick", nil)) // too large to be kept at hand
				}
				r.exec(damage)
				r.start()
				r.await(1, `deliveries WHERE ending = 'failed' AND generation = 1 AND code = 'payload_damaged'`)
				r.await(1, `attempts WHERE problem = ''`)
			})
		})
	}
}

func TestAPanicFailsOnlyItsAttempt(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.SQLite(t))
	var attempts atomic.Int64
	r.Attempted = func(string, time.Duration) {
		if attempts.Add(1) > 1 {
			panic("a fault of the relay's own")
		}
	}
	r.receive(nil, to("quick", nil), to("quick", nil), to("quick", nil))
	r.start()
	r.await(2, `deliveries WHERE ending = 'failed' AND attempts = 2 AND reason LIKE '%see its log%'`)
	r.await(1, `attempts WHERE problem = ''`)
}

func TestAFaultOfTheRelaysOwnEndsNoOutage(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.SQLite(t))
	r.receive(nil, slices.Repeat([]webhook.Planned{to("quick", nil)}, 13)...)
	started := make(chan []store.Lease, 13)
	require.NoError(t, r.Store.StartAttempts(t.Context(), func(leases []store.Lease) { started <- leases }))
	var leases []store.Lease
	for len(leases) < 13 {
		leases = append(leases, <-started...)
	}
	downAfter := func(result sink.Result) bool {
		require.NoError(t, r.Store.Finish(t.Context(), r.judge(r.Rules(), leases[0], &webhook.Delivery{}, result)))
		leases = leases[1:]
		destinations, err := r.Store.Destinations(t.Context())
		require.NoError(t, err)
		return !destinations["quick"].DownSince.IsZero()
	}
	for range 9 {
		require.False(t, downAfter(sink.Result{Unreachable: true}))
	}
	require.True(t, downAfter(sink.Result{Unreachable: true}))
	require.True(t, downAfter(damaged(store.ErrDamaged)))
	require.True(t, downAfter(panicked()))
	require.False(t, downAfter(sink.Result{Attempt: webhook.Attempt{StatusCode: http.StatusInternalServerError}}))
}

// It is not parallel, because it weighs the heap.
func TestAHangingAttemptHoldsNoOtherPayloadOfItsTransaction(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	const count, size = 200, 128 << 10
	r := newRig(t, testenv.SQLite(t))
	before := heap()
	deliveries := []webhook.Planned{to("hanging", nil)}
	for range count {
		deliveries = append(deliveries, to("quick", &webhook.Override{Replaced: true, Body: make([]byte, size)}))
	}
	r.receive(nil, deliveries...)
	r.start()
	r.await(count, `attempts WHERE problem = ''`)
	r.Sinks.Close() // idle connections have buffers
	relaytest.Until(t, "the payloads to be freed", func() bool { return heap()-before < count*size/2 })
	r.await(1, `pending WHERE stage = 4`)
}
