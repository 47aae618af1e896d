package db

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/testenv"
)

func enqueue(t *testing.T, database *DB, queue *Queue, start Start) {
	t.Helper()
	var run func()
	write(t, database, func(tx *Tx) { run = queue.Insert(tx, start.Delivery, []Start{start}) })
	run()
}

// A crash of the server loses the note that a job was fetched, which is not flushed.
func TestAJobFetchedAgainWaitsForItsFirstRun(t *testing.T) {
	t.Parallel()
	database := open(t, testenv.Postgres(t))
	queue, err := database.NewQueue(slog.New(slog.DiscardHandler), time.Millisecond)
	require.NoError(t, err)
	var running atomic.Int64
	began, release := make(chan struct{}, 2), make(chan struct{})
	require.NoError(t, queue.Start(t.Context(), func(context.Context, []Start) error {
		assert.EqualValues(t, 1, running.Add(1), "runs at once")
		defer running.Add(-1)
		began <- struct{}{}
		<-release
		return nil
	}))
	defer func() { require.NoError(t, queue.Stop(t.Context())) }()
	enqueue(t, database, queue, Start{1, 1})
	<-began

	write(t, database, func(tx *Tx) { tx.Exec(`UPDATE river_job SET state = 'available', attempt = 0`) })
	for fetched := false; !fetched; time.Sleep(100 * time.Millisecond) {
		write(t, database, func(tx *Tx) { tx.Query(Into(&fetched), `SELECT state = 'running' FROM river_job`) })
	}
	close(release)
	<-began
}
