package store_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/store"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

// A standby that takes over may lack the last commits, and a restored backup many.
func TestADatabaseThatWentBackInTime(t *testing.T) {
	t.Parallel()
	var j journal
	n := startNode(t, testenv.Postgres(t), nodeConfig{limits: oneDestination(store.Limits{Concurrency: 1}), attempt: j.accept})
	exec := func(sql string) {
		_, err := n.DB().Read.ExecContext(context.Background(), sql)
		require.NoError(t, err)
	}
	n.pause("a", true)
	n.receive(plan("1", to("a", nil)))
	exec(`CREATE TABLE old_pending AS TABLE pending; CREATE TABLE old_destinations AS TABLE destinations`)
	n.pause("a", false)
	n.awaitIdle()

	exec(`DELETE FROM attempts;
		INSERT INTO pending TABLE old_pending;
		DELETE FROM destinations; INSERT INTO destinations TABLE old_destinations; UPDATE destinations SET paused = false`)

	relaytest.Until(t, "the delivery that is pending again", func() bool { return len(j.seen()) == 2 })
	n.awaitIdle()
	require.Zero(t, n.state("a").Pending)
}
