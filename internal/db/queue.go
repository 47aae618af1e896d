package db

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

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
	client   riverClient
	dialect  Dialect
	node     string
	handover *handover
	worker   *worker
	// strays are this node's running jobs that no worker has, and since when. They belong to the writer.
	strays map[int64]time.Time
}

// NewQueue sets River up. Stop gives running attempts the grace period before it cancels them.
func (db *DB) NewQueue(logger *slog.Logger, grace time.Duration) (*Queue, error) {
	return db.newQueue(logger, grace, time.Second)
}

// The poll finds the jobs that no node claimed.
func (db *DB) newQueue(logger *slog.Logger, grace, poll time.Duration) (*Queue, error) {
	q := &Queue{dialect: db.Dialect, node: db.Node, handover: newHandover(poll), worker: &worker{logger: logger}, strays: map[int64]time.Time{}}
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
	}, q.handover)
	return q, err
}

// Start begins to run jobs, until Stop.
func (q *Queue) Start(ctx context.Context, work Work) error {
	q.worker.work = work
	q.handover.open.Store(true)
	return q.client.Start(context.WithoutCancel(ctx))
}

// Stop waits for running jobs to end, or for ctx.
func (q *Queue) Stop(ctx context.Context) error {
	q.handover.stop()
	return q.client.Stop(ctx)
}

// River's own insert would cost a round trip, and make the row that the table's defaults do.
// A job gets one run, since attempts are counted in our tables.
const (
	insertJob = `INSERT INTO river_job (id, kind, max_attempts, args) SELECT $1, $2, 1, %s`
	// This is the row as River's fetch would leave it.
	insertClaimedJob = `INSERT INTO river_job (id, kind, max_attempts, args, state, attempt, attempted_at, attempted_by)
		SELECT $1, $2, 1, %s, 'running', 1, CURRENT_TIMESTAMP, %s`
)

var jobInserts = map[Dialect]struct{ unclaimed, claimed string }{
	Postgres: {fmt.Sprintf(insertJob, "$3") + gate, fmt.Sprintf(insertClaimedJob, "$3", "ARRAY[$4]") + gate},
	SQLite:   {fmt.Sprintf(insertJob, "jsonb($3)"), fmt.Sprintf(insertClaimedJob, "jsonb($3)", "jsonb_array($4)")},
}

// Insert queues a job in tx, under an ID that no other has. Call run after the commit.
//
// If this node has room for the job, tx also claims it, which spares River the fetch.
// Otherwise the first node with room finds it.
func (q *Queue) Insert(tx *Tx, id webhook.ID, starts []Start) (run func()) {
	args, _ := json.Marshal(job{starts}) // numbers always encode
	if !q.handover.hasRoom() {
		tx.execGated(jobInserts[q.dialect].unclaimed, int64(id), job{}.Kind(), string(args))
		return func() {}
	}
	tx.execGated(jobInserts[q.dialect].claimed, int64(id), job{}.Kind(), string(args), q.node)
	now := time.Now()
	// If the commit's answer is lost, run is never called, and the next Reap need not wait.
	q.strays[int64(id)] = now.Add(-strayPatience)
	row := &rivertype.JobRow{
		ID: int64(id), Kind: job{}.Kind(), EncodedArgs: args, MaxAttempts: 1,
		State: rivertype.JobStateRunning, Attempt: 1, AttemptedAt: &now, AttemptedBy: []string{q.node},
		Queue: river.QueueDefault, Priority: river.PriorityDefault, Metadata: []byte("{}"), CreatedAt: now, ScheduledAt: now,
	}
	return func() {
		delete(q.strays, row.ID)
		q.handover.put(row)
	}
}

// strayPatience is how long a job may be running on this node with no worker,
// as it is just before and after its run. For longer, the answer to its fetch was lost, or River is full.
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
	if err := tx.Flush(); err != nil {
		return nil, err
	}
	if q.strays = strays; len(abandoned) == 0 {
		return nil, nil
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
	err := tx.Flush()
	return starts, err
}

type worker struct {
	river.WorkerDefaults[job]
	work   Work
	logger *slog.Logger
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
	defer w.claim(fetched.ID)()
	if err := w.work(ctx, fetched.Args.Starts); err != nil {
		return river.JobCancel(nil)
	}
	return nil
}

// claim waits for an earlier run of a job. One that was inserted unclaimed is fetched again if a crash of the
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
