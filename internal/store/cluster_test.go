package store_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/db"
	"relay/internal/store"
	"relay/internal/testenv"
	"relay/internal/testenv/dbproxy"
	"relay/internal/testenv/relaytest"
	"relay/internal/webhook"
)

// calmDown stores enough for the next transaction to assume that nothing has changed.
func (n *node) calmDown(tag string) {
	for i := range store.CleanRunToAssume + 1 {
		n.receive(plan(fmt.Sprint(tag, i)))
	}
}

func startCluster(t *testing.T, count int, config nodeConfig) []*node {
	dsn := testenv.Postgres(t)
	var nodes []*node
	for range count {
		nodes = append(nodes, startNode(t, dsn, config))
	}
	for _, n := range nodes {
		require.NoError(t, store.Beat(n.Store, t.Context()))
	}
	return nodes
}

func TestAnAssumptionStillFindsDuplicates(t *testing.T) {
	t.Parallel()
	var j journal
	n := startNode(t, testenv.Postgres(t), nodeConfig{limits: oneDestination(store.Limits{Concurrency: 1}), attempt: j.accept})
	// An order key makes the transaction read before it commits.
	for i, order := range []*webhook.Order{nil, {Key: "k"}} {
		event := plan(fmt.Sprint("twice", i), to("a", order))
		n.receive(event)
		n.awaitIdle()
		n.calmDown(fmt.Sprint("calm", i))
		require.Equal(t, webhook.Duplicate, n.receive(event).Status)
	}
	n.awaitIdle()
	require.Len(t, j.seen(), 2)
	require.Equal(t, 2, n.count("deliveries"))
	require.Equal(t, 4+2*(store.CleanRunToAssume+1), n.count("requests"))
}

func TestAnAssumptionStillSeesAnotherWriter(t *testing.T) {
	t.Parallel()
	var j journal
	n := startNode(t, testenv.Postgres(t), nodeConfig{limits: oneDestination(store.Limits{Concurrency: 1}), attempt: j.accept})
	n.receive(plan("0", to("a", nil)))
	n.awaitIdle()
	n.calmDown("calm")
	_, err := n.DB().Read.ExecContext(t.Context(), `UPDATE destinations SET paused = true, revision = 2`) // with no signal
	require.NoError(t, err)
	n.receive(plan("1", to("a", nil)))
	require.Equal(t, webhook.Ready, n.all()[1].Stage)
	require.True(t, n.state("a").Paused)
	require.EqualValues(t, 1, n.state("a").Pending)
}

func TestACommitWhoseAnswerIsLostStoresOnceAndIsAnswered(t *testing.T) {
	t.Parallel()
	var j journal
	link := dbproxy.New(t, testenv.Postgres(t))
	n := startNode(t, link.DSN, nodeConfig{limits: oneDestination(store.Limits{Concurrency: 1}), attempt: j.accept})
	for i, sever := range []func(){link.Cut, func() { link.Intercept("COMMIT", func() bool { return false }) }} {
		for try := range 3 {
			id := fmt.Sprint(i, "-", try)
			n.calmDown("calm" + id)
			// Without a dedupe window, no claim would stop the event from being stored twice.
			event := plan(id, to("a", nil))
			event.Dedupe = 0
			sever()
			require.Equal(t, webhook.Accepted, n.receive(event).Status)
			relaytest.Until(t, "its delivery", func() bool { return slices.Contains(j.seen(), id) })
		}
	}
	n.awaitIdle()
	require.Equal(t, 6, n.count("deliveries"))
	require.Len(t, j.seen(), 6)
}

func TestNodesThatRaceForAnIDStoreOneEvent(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3, nodeConfig{})
	var accepted atomic.Int64
	var senders sync.WaitGroup
	for _, n := range nodes {
		senders.Go(func() {
			for i := range 60 {
				req := request()
				assert.NoError(t, n.Receive(t.Context(), req, []webhook.Plan{plan(fmt.Sprint(i), to("a", nil))}))
				if req.Status == webhook.Accepted {
					accepted.Add(1)
				}
			}
		})
	}
	senders.Wait()
	require.EqualValues(t, 60, accepted.Load())
	require.Equal(t, [2]int{60, 120}, [2]int{nodes[0].count("deliveries"), nodes[0].count("duplicates")})
	require.EqualValues(t, 60, nodes[0].state("a").Pending)
}

func TestAWebhookWaitsForNoOtherWriterOrDestination(t *testing.T) {
	t.Parallel()
	var j journal
	nodes := startCluster(t, 2, nodeConfig{limits: map[string]store.Limits{"a": {Concurrency: 1}, "b": {Concurrency: 1}}, attempt: j.accept})
	nodes[0].receive(plan("first", to("a", nil)))
	nodes[0].awaitIdle()
	first := nodes[0].all()[0].ID

	require.NoError(t, nodes[0].Write(t.Context(), func(tx *store.Tx) error {
		_, err := tx.Deliveries([]webhook.ID{first})
		for i, n := range nodes {
			n.receive(plan(fmt.Sprint("held", i), to("a", nil)))
			n.receive(plan(fmt.Sprint("free", i), to("b", nil)))
		}
		relaytest.Until(t, "the other destination's deliveries", func() bool { return len(j.seen()) == 3 })
		return err
	}))
	nodes[0].awaitIdle()
	require.ElementsMatch(t, []string{"held0", "held1"}, j.seen()[3:])
}

func TestOrderHoldsWhicheverNodeTakesEachEvent(t *testing.T) {
	t.Parallel()
	var j journal
	nodes := startCluster(t, 3, nodeConfig{limits: oneDestination(store.Limits{Concurrency: 8}), attempt: j.accept})
	var want []string
	for i := range 150 {
		want = append(want, fmt.Sprint(i))
		nodes[i*i%7%3].receive(plan(want[i], to("a", &webhook.Order{Key: "k"})))
	}
	nodes[0].awaitIdle()
	require.Equal(t, want, j.seen())
}

func TestNoRowCommitsBehindTheSettledID(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 3, nodeConfig{})
	var senders sync.WaitGroup
	for i, n := range nodes {
		senders.Go(func() {
			for range 100 {
				if i == 0 {
					assert.NoError(t, n.Write(t.Context(), func(tx *store.Tx) error { return tx.Receive(request(), nil) }))
				}
				assert.NoError(t, n.Receive(t.Context(), request(), nil))
			}
		})
	}
	var seen []webhook.ID
	for cursor, deadline := webhook.ID(0), time.Now().Add(relaytest.Patience); len(seen) < 400; {
		require.True(t, time.Now().Before(deadline), "the cursor has missed a row")
		settled, err := nodes[1].SettledID(t.Context())
		require.NoError(t, err)
		require.NoError(t, db.Each(t.Context(), nodes[1].DB().Read, db.Collect(&seen), `SELECT id FROM requests WHERE id > $1 AND id <= $2`, int64(cursor), int64(settled)))
		cursor = max(cursor, settled)
	}
	senders.Wait()
}

func TestANodeOnASlowLinkGivesItsDestinationsUp(t *testing.T) {
	t.Parallel()
	dsn := testenv.Postgres(t)
	link := dbproxy.New(t, dsn)
	limits := map[string]store.Limits{}
	for i := range 8 {
		limits[fmt.Sprint(i)] = store.Limits{Concurrency: 1}
	}
	var onSlow, onHealthy journal
	slow := startNode(t, link.DSN, nodeConfig{limits: limits, attempt: onSlow.accept})
	sendAll := func(tag string) {
		var deliveries []webhook.Planned
		for name := range limits {
			deliveries = append(deliveries, to(name, nil))
		}
		slow.receive(plan(tag, deliveries...))
	}
	sendAll("before")
	slow.awaitIdle()
	healthy := startNode(t, dsn, nodeConfig{limits: limits, attempt: onHealthy.accept})
	link.Delay(60 * time.Millisecond)
	relaytest.Until(t, "the hand-over", func() bool {
		// One query asks both, since every owner counts as healthy until the slow node is marked.
		return healthy.count(`destinations WHERE owner IN (SELECT id FROM nodes WHERE NOT slow) AND EXISTS (SELECT FROM nodes WHERE slow)`) == 8
	})
	sendAll("after")
	healthy.awaitIdle()
	require.Len(t, onHealthy.seen(), 8)
	link.Delay(0)
	relaytest.Until(t, "it to be fit again", func() bool { return !slow.Slow() })
}

func TestANodeThatWasTakenForDeadJoinsAgain(t *testing.T) {
	t.Parallel()
	var j journal
	n := startNode(t, testenv.Postgres(t), nodeConfig{limits: oneDestination(store.Limits{Concurrency: 1}), attempt: j.accept})
	n.receive(plan("before", to("a", nil)))
	n.awaitIdle()
	n.calmDown("calm")
	_, err := n.DB().Read.ExecContext(context.Background(), `UPDATE id_ranges SET node = 0; DELETE FROM nodes`)
	require.NoError(t, err)
	n.receive(plan("after", to("a", nil)))
	n.awaitIdle()
	require.Equal(t, []string{"before", "after"}, j.seen())
	require.Equal(t, 1, n.count(`id_ranges WHERE node IN (SELECT id FROM nodes)`))
}

func TestAFaultInOneDestinationTurnsNoWebhookAway(t *testing.T) {
	t.Parallel()
	var j journal
	dsn := testenv.Postgres(t)
	n := startNode(t, dsn, nodeConfig{limits: map[string]store.Limits{"a": {Concurrency: 1}, "b": {Concurrency: 1}}, attempt: j.accept})
	alter := func(change string) {
		_, err := testenv.SQL(t, dsn).ExecContext(t.Context(), `ALTER TABLE pending `+change)
		require.NoError(t, err)
	}
	alter(`ADD CONSTRAINT fault CHECK (destination <> 'a' OR stage <> 4)`)
	for i := range 20 {
		n.receive(plan(fmt.Sprint(i), to([]string{"a", "b"}[i%2], nil)))
	}
	alter(`DROP CONSTRAINT fault`)
	n.awaitIdle()
	require.Len(t, j.seen(), 20)
}

func TestASlowNodeTakesADestinationThatOnlyItKnows(t *testing.T) {
	t.Parallel()
	var j journal
	dsn := testenv.Postgres(t)
	link := dbproxy.New(t, dsn)
	unaware := startNode(t, dsn, nodeConfig{})
	slow := startNode(t, link.DSN, nodeConfig{limits: oneDestination(store.Limits{Concurrency: 1}), attempt: j.accept})
	link.Delay(40 * time.Millisecond)
	relaytest.Until(t, "it to be slow", slow.Slow)
	unaware.receive(plan("1", to("a", nil)))
	unaware.awaitIdle()
	link.Delay(0)
}
