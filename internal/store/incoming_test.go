package store_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/schedule"
	"relay/internal/store"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
	"relay/internal/webhook"
)

func (n *node) execute(statement string, args ...any) {
	n.t.Helper()
	require.NoError(n.t, n.Write(n.t.Context(), func(tx *store.Tx) error {
		tx.SQL().Exec(statement, args...)
		return nil
	}))
}

// startPuller returns a node that does not own the pull destination "a", whose queue has the given events.
// The owner stands still, so that what the puller stores stays incoming.
func startPuller(t *testing.T, events ...string) *node {
	dsn := testenv.Postgres(t)
	config := nodeConfig{limits: oneDestination(store.Limits{Concurrency: 10, Lease: time.Hour})}
	owner := startNode(t, dsn, config)
	for _, event := range events {
		owner.receive(plan(event, to("a", nil)))
	}
	t.Cleanup(store.HoldCommitter(owner.Store))
	// Between equally fit nodes a hash would decide, and might choose the puller.
	owner.execute(`UPDATE destinations SET owner_fitness = $1`, int64(schedule.Fit+1))
	return startNode(t, dsn, config)
}

// pullOne starts one delivery of "a", checks which event it carries, and returns a successful outcome for it.
func (n *node) pullOne(event string) *store.Outcome {
	n.t.Helper()
	leases, err := n.Pull(n.t.Context(), "a", 1, 0)
	require.NoError(n.t, err)
	require.Len(n.t, leases, 1, "no delivery of %q", event)
	messages, err := n.Messages(n.t.Context(), leases)
	require.NoError(n.t, err)
	require.Equal(n.t, event, messages[0].Event.EventID)
	outcome := success()
	outcome.Lease = leases[0]
	return outcome
}

func TestANodeThatPullsHidesNoIncomingDelivery(t *testing.T) {
	t.Parallel()
	n := startPuller(t, "first", "second")
	first := n.pullOne("first")
	n.receive(plan("incoming", to("a", nil)))
	// As the owner's heartbeat would, this tells the puller that no lower ID can still be committed.
	n.execute(`UPDATE id_ranges SET last_id = (SELECT max(last_id) FROM id_ranges) WHERE node IN (SELECT owner FROM destinations)`)
	require.NoError(t, store.Beat(n.Store, t.Context()))

	// This pull reads the incoming delivery ahead. No worker waits during the outcome, so that drops what was read.
	n.pullOne("second")
	require.NoError(t, n.Finish(t.Context(), first))
	n.pullOne("incoming")
}

func TestANodeThatPullsOvertakesNoIncomingDelivery(t *testing.T) {
	t.Parallel()
	n, order := startPuller(t, "first"), &webhook.Order{Key: "k"}
	first := n.pullOne("first")
	n.receive(plan("earlier", to("a", order)))
	// The outcome locks the destination, so the later event goes straight into its queue.
	require.NoError(t, store.FinishAndReceive(t.Context(), n.Store, first, request(), plan("later", to("a", order))))

	require.NoError(t, n.Finish(t.Context(), n.pullOne("earlier")))
	n.pullOne("later")
}

// With one node, deliveries are left incoming only while their destination makes transactions fail.
func TestIncomingDeliveriesAreSentOnSQLite(t *testing.T) {
	t.Parallel()
	var j journal
	dsn, config := testenv.SQLite(t), nodeConfig{limits: oneDestination(store.Limits{Concurrency: 1}), attempt: j.accept}
	n := startNode(t, dsn, config)
	n.execute(`CREATE TRIGGER fault BEFORE INSERT ON destinations WHEN NEW.pending > 0 BEGIN SELECT RAISE(ABORT, 'a fault'); END`)
	relaytest.Until(t, "the request to be stored", func() bool {
		return n.Receive(t.Context(), request(), []webhook.Plan{plan("1", to("a", nil))}) == nil
	})
	require.Equal(t, webhook.Incoming, n.all()[0].Stage)

	// The restart makes the node forget that it has left one.
	n.stop()
	_, err := testenv.SQL(t, dsn).ExecContext(t.Context(), `DROP TRIGGER fault`)
	require.NoError(t, err)
	startNode(t, dsn, config).awaitIdle()
	require.Equal(t, []string{"1"}, j.seen())
}
