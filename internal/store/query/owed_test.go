package query

import (
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/store"
	"relay/internal/testenv"
	"relay/internal/testenv/nodetest"
	"relay/internal/webhook"
)

func TestADeliveryDiscardedDuringItsAttemptIsNotOwed(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		n := nodetest.Open(t, dsn, `
sources: {a: {verify: none, id: .id}}
destinations: {main: {url: "http://127.0.0.1:1/"}}
rules: [{name: all, source: a, to: main}]
`)
		n.Post("a", `{"id":1}`)
		n.Post("a", `{"id":2}`)
		running := n.Running("all")
		discarded, _ := webhook.ParseDeliveryID(running[0])
		kept, _ := webhook.ParseDeliveryID(running[1])
		require.NoError(t, n.Store.Write(t.Context(), func(tx *store.Tx) error {
			found, err := tx.Deliveries([]webhook.ID{discarded})
			for _, d := range found {
				tx.Discard(d, webhook.CodeErased, store.ErasedReason)
			}
			return err
		}))
		owed, err := New(n.Store).OwedFrom(t.Context(), "main", []string{"a"})
		require.NoError(t, err)
		require.Equal(t, Owed{Pending: 1, Running: 2, OldestPending: kept}, owed)
		for _, count := range []int64{1, ManyDeliveries} {
			oldest, err := New(n.Store).OldestPending(t.Context(), "main", count)
			require.NoError(t, err)
			require.Equal(t, kept, oldest, count)
		}
	})
}
