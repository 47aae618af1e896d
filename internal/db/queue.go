package db

import (
	"context"
	"encoding/json"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/riverqueue/river"

	"relay/internal/webhook"
)

// Start is one delivery's leave to make one attempt.
type Start struct {
	Delivery   webhook.ID `json:"id"`
	Generation int64      `json:"generation"`
}

// job holds the starts of one transaction. Under load, that spreads River's cost over many attempts.
type job struct {
	Starts []Start `json:"starts"`
}

func (job) Kind() string { return "deliver" }

// Work makes the attempts of one job. It returns nil once each has its outcome
// stored. After an error, [Queue.Reap] hands the starts back.
type Work func(ctx context.Context, starts []Start) error

type riverClient interface {
	Start(ctx context.Context) error
	Stop(ctx context.Context) error
}

// Queue is River, shared by all nodes.
type Queue struct {
	client  riverClient
	dialect Dialect
	node    string
	wakeups *listener
	worker  *worker
	woken   bool
	// strays are this node's running jobs that no worker has, and since when.
	strays map[int64]time.Time
}

// NewQueue sets River up. Stop gives running attempts the grace period before it cancels them.
func (db *DB) NewQueue(logger *slog.Logger, grace time.Duration) (*Queue, error) {
	return db.newQueue(logger, grace, time.Second)
}

// The poll finds the jobs that another node has left behind.
func (db *DB) newQueue(logger *slog.Logger, grace, poll time.Duration) (*Queue, error) {
	q := &Queue{dialect: db.Dialect, node: db.Node, wakeups: &listener{make(chan struct{}, 1)}, worker: &worker{logger: logger, fetched: make(chan struct{}, 1)}}
	workers := river.NewWorkers()
	river.AddWorker(workers, q.worker)
	var err error
	q.client, err = db.backend.newRiver(&river.Config{
		ID:                db.Node,
		Logger:            slog.New(warningsOnly{logger.Handler()}),
		Workers:           workers,
		Queues:            map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: river.QueueNumWorkersMax}},
		FetchCooldown:     river.FetchCooldownMin,
		FetchPollInterval: poll,
		JobTimeout:        -1, // each attempt has its destination's
		SoftStopTimeout:   grace,
		// Reap does the leader's work, in seconds where River's rescuer takes minutes.
		LeaderElectionDisabled: true,
	}, q.wakeups)
	return q, err
}

// Start begins to run jobs, until Stop.
func (q *Queue) Start(ctx context.Context, work Work) error {
	q.worker.work = work
	return q.client.Start(context.WithoutCancel(ctx))
}

// Stop waits for running jobs to end, or for ctx.
func (q *Queue) Stop(ctx context.Context) error { return q.client.Stop(ctx) }

// Insert queues a job in tx. Call Wake after the commit.
//
// River's own insert would cost a round trip, and make the row that these defaults do.
// A job gets one run, since attempts are counted in our tables.
func (q *Queue) Insert(tx *Tx, starts []Start) {
	args, _ := json.Marshal(job{starts}) // numbers always encode
	insert := `INSERT INTO river_job (kind, max_attempts, args) VALUES ($1, 1, $2)`
	if q.dialect == SQLite {
		insert = `INSERT INTO river_job (kind, max_attempts, args) VALUES ($1, 1, jsonb($2))`
	}
	tx.Exec(insert, job{}.Kind(), string(args))
}

// Wake makes this node fetch jobs now.
func (q *Queue) Wake() {
	q.woken = true
	select {
	case <-q.worker.fetched:
	default:
	}
	select {
	case q.wakeups.inserted <- struct{}{}:
	default:
	}
}

// fetchPatience is about River's cooldown between fetches, and one fetch.
const fetchPatience = 2 * time.Millisecond

// Yield waits briefly for the fetch that Wake has asked for. On SQLite that needs
// the one connection, and would else lose it to the next transaction, while slots sit idle.
func (q *Queue) Yield() {
	if q.dialect == SQLite && q.woken {
		select {
		case <-q.worker.fetched:
		case <-time.After(fetchPatience):
		}
	}
	q.woken = false
}

// strayPatience is how long a job may be running on this node with no worker,
// as it is just after a fetch. For longer, the answer to that fetch was lost.
const strayPatience = 3 * time.Second

// Reap deletes the jobs that have ended or that nobody is running, and returns
// the starts of those that may have left a delivery without an outcome.
func (q *Queue) Reap(tx *Tx, liveNodes []string) ([]Start, error) {
	owner, args := `attempted_by[cardinality(attempted_by)]`, `args`
	if q.dialect == SQLite {
		owner, args = `attempted_by ->> '$[#-1]'`, `json(args)`
	}
	var abandoned []int64
	strays := map[int64]time.Time{}
	tx.Exec(`DELETE FROM river_job WHERE state = 'completed'`)
	tx.Query(func(row Row) error {
		var id int64
		var running bool
		var node string
		if err := row.Scan(&id, &running, &node); err != nil {
			return err
		}
		if _, working := q.worker.jobs.Load(id); node == q.node && !working {
			if strays[id] = q.strays[id]; strays[id].IsZero() {
				strays[id] = time.Now()
			}
			running = running && time.Since(strays[id]) < strayPatience
		}
		if !running || !slices.Contains(liveNodes, node) {
			abandoned = append(abandoned, id)
		}
		return nil
	}, `SELECT id, state = 'running', coalesce(`+owner+`, '') FROM river_job
		WHERE state IN ('running', 'discarded', 'cancelled', 'retryable')`)
	err := tx.Flush()
	if q.strays = strays; err != nil || len(abandoned) == 0 {
		return nil, err
	}

	var starts []Start
	tx.Query(func(row Row) error {
		var encoded []byte
		var reaped job
		if err := row.Scan(&encoded); err != nil {
			return err
		}
		err := json.Unmarshal(encoded, &reaped)
		starts = append(starts, reaped.Starts...)
		return err
	}, `DELETE FROM river_job WHERE id = ANY($1) RETURNING `+args, abandoned)
	err = tx.Flush()
	return starts, err
}

type worker struct {
	river.WorkerDefaults[job]
	work    Work
	logger  *slog.Logger
	fetched chan struct{}
	// jobs has the IDs of those being worked, each with a channel that is closed at its end.
	jobs sync.Map
}

// Work hides the cause of an error or a panic from River, which would store it
// as JSON. On PostgreSQL, one NUL in there stops all its jobs from completing.
func (w *worker) Work(ctx context.Context, fetched *river.Job[job]) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			w.logger.Error("panic in a job", "cause", cause, "stack", string(debug.Stack()))
			err = river.JobCancel(nil)
		}
	}()
	select {
	case w.fetched <- struct{}{}:
	default:
	}
	defer w.claim(fetched.ID)()
	if err := w.work(ctx, fetched.Args.Starts); err != nil {
		return river.JobCancel(nil)
	}
	return nil
}

// claim waits for an earlier run of a job, which is fetched again if a crash of the
// database loses the note of its fetch. Two runs at once would send a delivery
// twice, and one of them might land after the next delivery of its order key.
func (w *worker) claim(id int64) (release func()) {
	done := make(chan struct{})
	for {
		earlier, taken := w.jobs.LoadOrStore(id, done)
		if !taken {
			return func() { w.jobs.Delete(id); close(done) }
		}
		<-earlier.(chan struct{})
	}
}

// warningsOnly keeps River's routine messages out of the log.
type warningsOnly struct{ slog.Handler }

func (warningsOnly) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
