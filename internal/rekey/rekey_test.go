package rekey

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/encryption"
	"relay/internal/store"
	"relay/internal/testenv"
	"relay/internal/testenv/nodetest"
	"relay/internal/testenv/storetest"
)

// openWorker gives a node whose River is not started, so that the test runs each job itself.
func openWorker(t *testing.T, dsn, keyList string) worker {
	keys, err := encryption.ParseKeys(keyList)
	require.NoError(t, err)
	return worker{New(storetest.Open(t, dsn, store.Config{Keys: keys}).Store, slog.New(slog.DiscardHandler))}
}

func TestANodeWithoutAKeyDoesNotKeepAJobThatWaitsForIt(t *testing.T) {
	t.Parallel()
	dsn := testenv.Postgres(t)
	without, with := openWorker(t, dsn, ""), openWorker(t, dsn, testenv.EncryptionKey("key"))
	_, err := with.Start(t.Context())
	require.NoError(t, err)

	more, err := without.Work(t.Context(), rekeyArgs{}, time.Now().Add(time.Minute))
	require.NoError(t, err)
	require.False(t, more)
	progress, err := with.Progress(t.Context())
	require.NoError(t, err)
	require.Equal(t, Waiting, progress.State)
}

func TestAJobWhoseTimeIsUpStoresAllThatItHasCounted(t *testing.T) {
	t.Parallel()
	dsn := testenv.SQLite(t)
	plain := nodetest.Open(t, dsn, "sources: {shop: {token: abcdefghijklmnopqrstuvwxyz, id: .id}}\nrules: [{name: alerts, source: relay, to: 'http://127.0.0.1:1'}]")
	plain.Post("shop", `{"id": 1}`)
	plain.Stop()
	w := openWorker(t, dsn, testenv.EncryptionKey("key"))
	_, err := w.Start(t.Context())
	require.NoError(t, err)

	stored, err := w.rekeys.Get(t.Context())
	require.NoError(t, err)
	r := &run{Service: w.Service, revision: stored.Revision, record: record{StartedAt: w.store.Now()}}
	for r.record.Counts.Rewritten == 0 {
		require.NoError(t, r.step(t.Context(), r.record))
	}
	more, err := r.work(t.Context(), time.Now())
	require.NoError(t, err)
	require.True(t, more)
	progress, err := w.Progress(t.Context())
	require.NoError(t, err)
	require.EqualValues(t, 1, progress.Rewritten)
}
