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

func openQueue(t *testing.T, dsn string) (*DB, *Queue) {
	t.Helper()
	database := open(t, dsn)
	queue, err := database.NewQueue(slog.New(slog.DiscardHandler), time.Millisecond)
	require.NoError(t, err)
	return database, queue
}

func enqueue(t *testing.T, database *DB, queue *Queue, start Start) {
	t.Helper()
	var run func()
	write(t, database, func(tx *Tx) { run = queue.Insert(tx, start.Delivery, []Start{start}) })
	run()
}

// A crash of the server loses the note that River fetched a job, which is not flushed.
func TestAJobFetchedAgainWaitsForItsFirstRun(t *testing.T) {
	t.Parallel()
	database, queue := openQueue(t, testenv.Postgres(t))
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

func TestAJobThatNoNodeClaimedIsFetched(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		database := open(t, dsn)
		queue, err := database.newQueue(slog.New(slog.DiscardHandler), time.Millisecond, 20*time.Millisecond)
		require.NoError(t, err)
		unstarted, err := database.NewQueue(slog.New(slog.DiscardHandler), 0)
		require.NoError(t, err)
		enqueue(t, database, queue, Start{1, 1})
		worked := make(chan Start)
		require.NoError(t, queue.Start(t.Context(), func(_ context.Context, starts []Start) error {
			worked <- starts[0]
			return nil
		}))
		defer func() { require.NoError(t, queue.Stop(t.Context())) }()
		require.Equal(t, Start{1, 1}, <-worked)
		enqueue(t, database, unstarted, Start{2, 1})
		require.Equal(t, Start{2, 1}, <-worked)
	})
}

// The row of a claimed job must be what River's own fetch makes of an unclaimed one.
func TestAClaimedJobLooksFetched(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		database, queue := openQueue(t, dsn)
		enqueue(t, database, queue, Start{1, 1})
		began := make(chan struct{})
		require.NoError(t, queue.Start(t.Context(), func(ctx context.Context, _ []Start) error {
			began <- struct{}{}
			<-ctx.Done()
			return nil
		}))
		defer func() { require.NoError(t, queue.Stop(t.Context())) }()
		<-began
		enqueue(t, database, queue, Start{2, 1})
		<-began
		var jobs, kinds int64
		write(t, database, func(tx *Tx) {
			tx.Query(Into(&jobs), `SELECT count(attempted_at) FROM river_job`)
			tx.Query(Into(&kinds), `SELECT count(*) FROM (
				SELECT DISTINCT state, attempt, max_attempts, attempted_by, kind, queue, priority, metadata FROM river_job) AS kinds`)
		})
		require.Equal(t, []int64{2, 1}, []int64{jobs, kinds})
	})
}

func TestAJobWhoseCommitWentUnansweredIsReapedAtOnce(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		database, queue := openQueue(t, dsn)
		require.NoError(t, queue.Start(t.Context(), func(ctx context.Context, _ []Start) error {
			<-ctx.Done()
			return nil
		}))
		defer func() { require.NoError(t, queue.Stop(t.Context())) }()
		enqueue(t, database, queue, Start{1, 1})
		write(t, database, func(tx *Tx) { queue.Insert(tx, 2, []Start{{2, 1}}) })
		write(t, database, func(tx *Tx) {
			reaped, err := queue.Reap(tx, []string{database.Node})
			require.NoError(t, err)
			require.Equal(t, []Start{{2, 1}}, reaped)
		})
	})
}

func TestRiverHasNoMigrationThatIsUnread(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		var version int64
		require.NoError(t, Each(t.Context(), open(t, dsn).Read, Into(&version), `SELECT max(version) FROM river_migration`))
		require.EqualValues(t, 8, version, "check that River's new migrations work after dropRiverIndexes and dropRiverChecks, then raise this")
	})
}
