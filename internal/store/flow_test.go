package store_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/db"
	"relay/internal/store"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
	"relay/internal/webhook"
)

func numbered(count int, planned webhook.Planned) []webhook.Plan {
	plans := make([]webhook.Plan, count)
	for i := range plans {
		plans[i] = plan(fmt.Sprint(i), planned)
	}
	return plans
}

func TestOutage(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		var up atomic.Bool
		var j journal
		const probe = 50 * time.Millisecond
		n := startNode(t, dsn, nodeConfig{
			limits: oneDestination(store.Limits{Concurrency: 2, Outage: true}), probe: probe,
			attempt: func(_ context.Context, p *webhook.Message) *store.Outcome {
				if j.note(p); up.Load() {
					return success()
				}
				return failure(http.StatusServiceUnavailable, time.Hour)
			},
		})
		began := time.Now()
		n.receive(numbered(1500, to("a", nil))...)
		relaytest.Until(t, "some probes", func() bool { return len(j.seen()) >= 15 })
		require.False(t, n.state("a").DownSince.IsZero())
		seen := j.seen()
		require.LessOrEqual(t, len(seen), 12+int(time.Since(began)/probe), "the rest keep their retries")
		require.Equal(t, "1499", seen[slices.IndexFunc(seen, func(id string) bool { return len(id) > 2 })], "a probe is the newest delivery never tried")

		up.Store(true)
		// Two at a time, the backlog is many commits, so each part of it gets its own deadline.
		for sent := 250; sent < 1500; sent += 250 {
			relaytest.Until(t, "the backlog to drain", func() bool { return len(j.seen()) >= sent })
		}
		n.awaitIdle() // though the retries were an hour away
		require.Equal(t, 1500, n.delivered())
		require.Zero(t, n.state("a").DownSince)
	})
}

func TestPoisonNeitherBlocksAHealthyServiceNorBringsItsOutageBack(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		var j journal
		n := startNode(t, dsn, nodeConfig{
			limits: oneDestination(store.Limits{Concurrency: 1, Outage: true}), probe: 50 * time.Millisecond,
			attempt: func(_ context.Context, p *webhook.Message) *store.Outcome {
				if j.note(p); p.Event.EventID == "good" {
					return success()
				}
				return failure(http.StatusServiceUnavailable, time.Hour)
			},
		})
		n.receive(numbered(60, to("a", nil))...)
		relaytest.Until(t, "the outage", func() bool { return !n.state("a").DownSince.IsZero() })
		n.pause("a", true)
		relaytest.Until(t, "the last probe", func() bool { return n.state("a").Running == 0 })
		before := len(j.seen())
		n.receive(plan("good", to("a", nil)))
		n.pause("a", false)

		relaytest.Until(t, "every retry to wait again", func() bool { return len(j.seen()) > before && n.count("pending WHERE stage = 5") == 60 })
		require.Equal(t, "good", j.seen()[before], "it goes at the next probe")
		require.Zero(t, n.state("a").DownSince)
		require.Equal(t, min(before, 60), n.count("pending WHERE tries = 2"), "each retry is brought forward once")
	})
}

func TestADestinationThatIsDownIsProbedWhileAllItsRetriesWait(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		var up atomic.Bool
		n := startNode(t, dsn, nodeConfig{
			limits: oneDestination(store.Limits{Concurrency: 64, Outage: true}), probe: 10 * time.Millisecond,
			attempt: func(context.Context, *webhook.Message) *store.Outcome {
				if up.Load() {
					return success()
				}
				return failure(http.StatusServiceUnavailable, time.Hour)
			},
		})
		for i := range 36 {
			n.receive(plan(fmt.Sprint(i), to("a", &webhook.Order{Key: fmt.Sprint(i % 12)})))
		}
		relaytest.Until(t, "probes", func() bool { return n.count("attempts") > 20 })
		require.Zero(t, n.count("pending WHERE tries > 1"), "a probe ahead of its time spends no retry")
		up.Store(true)
		n.awaitIdle()
		require.Equal(t, 36, n.delivered())
		relaytest.Until(t, "the jobs to be cancelled", func() bool { return n.count("river_job WHERE state = 'cancelled'") == 12 })
	})
}

func TestRecoveryReadsOnlyTheRetriesItBringsForward(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		n := startNode(t, dsn, nodeConfig{})
		var step string
		var steps []string
		explain, columns := "EXPLAIN", []any{&step}
		if !n.DB().Shared() {
			explain, columns = "EXPLAIN QUERY PLAN", []any{new(int), new(int), new(int), &step}
		}
		require.NoError(t, n.Write(context.Background(), func(tx *store.Tx) error {
			tx.SQL().Query(func(row db.Row) error {
				err := row.Scan(columns...)
				steps = append(steps, step)
				return err
			}, explain+" "+store.SelectToHurry, "a", int64(1), int64(500))
			return nil
		}))
		require.Contains(t, fmt.Sprint(steps), "pending_to_hurry")
	})
}

func TestWhatIsNoOutage(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		n := startNode(t, dsn, nodeConfig{
			limits: map[string]store.Limits{"one": {Concurrency: 1, Outage: true}, "errors": {Concurrency: 1, Outage: true}, "off": {Concurrency: 1}},
			probe:  time.Hour,
			attempt: func(_ context.Context, p *webhook.Message) *store.Outcome {
				switch d := p.Delivery; {
				case d.Destination == "errors":
					return failure(http.StatusInternalServerError, time.Hour)
				case d.Destination == "one" && d.Tries < 19:
					return failure(http.StatusServiceUnavailable, 0)
				}
				return failure(http.StatusServiceUnavailable, time.Hour)
			},
		})
		n.receive(plan("the same delivery, again and again", to("one", nil)))
		for i := range 20 {
			n.receive(plan(fmt.Sprint(i), to("errors", nil), to("off", nil)))
		}
		relaytest.Until(t, "all attempts", func() bool { return n.count("attempts") == 60 })
		require.Zero(t, n.count("destinations WHERE down_since <> 0"))
	})
}

func TestRate(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		var j journal
		const spacing = 20 * time.Millisecond
		n := startNode(t, dsn, nodeConfig{limits: oneDestination(store.Limits{Concurrency: 64, Spacing: spacing}), attempt: j.accept})
		began := time.Now()
		n.receive(numbered(20, to("a", nil))...)
		n.awaitIdle()
		require.Len(t, j.seen(), 20)
		for i, at := range j.times {
			require.GreaterOrEqual(t, at.Sub(began), time.Duration(i-1)*spacing)
		}
	})
}

func TestPauseSurvivesRestartAndLiveTrafficGoesFirst(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		var j journal
		config := nodeConfig{limits: map[string]store.Limits{"a": {Concurrency: 1}, "b": {Concurrency: 1}}, attempt: j.accept}
		n := startNode(t, dsn, config)
		n.receive(plan("old", to("a", nil)))
		n.awaitIdle()
		n.pause("a", true)
		n.change(n.all()[0].ID, func(tx *store.Tx, d *store.Delivery) { tx.Requeue(d, true) })
		n.stop()

		n = startNode(t, dsn, config)
		n.receive(plan("live", to("a", nil)), plan("other", to("b", nil)))
		relaytest.Until(t, "the other destination", func() bool { return len(j.seen()) > 1 })
		n.pause("a", false)
		n.awaitIdle()
		require.Equal(t, []string{"old", "other", "live", "old"}, j.seen())
	})
}

func TestVersions(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		var j journal
		n := startNode(t, dsn, nodeConfig{limits: oneDestination(store.Limits{Concurrency: 8}), attempt: j.accept})
		for i, version := range []string{"9", "10", "9.5", "10.0", "9007199254740993", "9007199254740992"} {
			n.receive(plan(fmt.Sprint(i), to("a", &webhook.Order{Key: "k", Version: version})))
		}
		n.awaitIdle()
		require.Equal(t, []string{"0", "1", "3", "4"}, j.seen())

		for _, d := range n.all() {
			n.change(d.ID, func(tx *store.Tx, d *store.Delivery) { tx.Requeue(d, false) })
		}
		n.awaitIdle()
		require.Equal(t, []string{"0", "1", "3", "4", "4"}, j.seen(), "only the newest can be replayed")
		require.Equal(t, 5, n.count("deliveries WHERE ending = 'skipped' AND reason LIKE 'stale%'"))
	})
}

func TestDebounce(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		var j journal
		n := startNode(t, dsn, nodeConfig{limits: oneDestination(store.Limits{Concurrency: 8}), attempt: j.accept})
		began := time.Now()
		for i := range 50 {
			order := &webhook.Order{Key: "site", Version: fmt.Sprint(i % 30), Debounce: time.Hour}
			n.receive(plan(fmt.Sprint(i), to("a", order), to("a", order)))
		}
		require.Equal(t, 98, n.count("deliveries WHERE ending = 'skipped'"))
		for _, d := range n.all()[58:60] {
			require.WithinRange(t, d.DueAt, began.Add(time.Hour), time.Now().Add(time.Hour))
			n.change(d.ID, func(tx *store.Tx, d *store.Delivery) { tx.Hurry(d) })
		}
		n.awaitIdle()
		require.Equal(t, []string{"29", "29"}, j.seen(), "both outputs of the newest version")
	})
}

func TestDebounceGivesUpOnAKeyThatIsNeverQuiet(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		var j journal
		n := startNode(t, dsn, nodeConfig{limits: oneDestination(store.Limits{Concurrency: 8}), attempt: j.accept})
		for i, deadline := 0, time.Now().Add(relaytest.Patience); len(j.seen()) == 0; i++ {
			require.True(t, time.Now().Before(deadline))
			n.receive(plan(fmt.Sprint(i), to("a", &webhook.Order{Key: "site", Debounce: 100 * time.Millisecond})))
			time.Sleep(10 * time.Millisecond)
		}
	})
}

func TestAnOutcomeCountsOnlyForTheLatestStart(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		started := make(chan webhook.Delivery)
		n := startNode(t, dsn, nodeConfig{
			limits: oneDestination(store.Limits{Concurrency: 1}),
			attempt: func(ctx context.Context, p *webhook.Message) *store.Outcome {
				started <- p.Delivery
				<-ctx.Done()
				return nil
			},
		})
		finish := func(d webhook.Delivery, outcome *store.Outcome) {
			outcome.Lease = store.Lease{Delivery: d.ID, Generation: d.Generation, Destination: d.Destination}
			require.NoError(t, n.Finish(context.Background(), outcome))
		}
		n.receive(plan("1", to("a", nil)))
		first := <-started
		finish(first, &store.Outcome{})
		second := <-started
		finish(first, failure(http.StatusInternalServerError, time.Hour))
		require.Equal(t, webhook.Running, n.all()[0].Stage)
		finish(second, success())
		finish(second, success())
		require.Equal(t, 1, n.count("attempts"))
		require.Zero(t, n.state("a").Running)
	})
}
