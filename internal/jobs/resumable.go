package jobs

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/riverqueue/river"
)

const (
	// turnLength is how long one job keeps a worker, before it snoozes to let others in.
	turnLength = 30 * time.Second
	// lookInterval is how often a node looks for tasks that need a job.
	lookInterval = time.Second
)

// TaskArgs name a task.
type TaskArgs interface {
	river.JobArgs
	comparable
}

// Tasks is long work of one kind. Each task has a row of the relay's own, with its progress and the time when it is next due.
// Two jobs may work on one task at once, so each step must commit only if the row has not changed since it was read.
type Tasks[Args TaskArgs] interface {
	// Due returns the tasks that need a job: their wait is over, or the job that worked on them was lost.
	Due(ctx context.Context) ([]Args, error)
	// Reserve postpones a due task briefly, and reports false if another node has just done so.
	Reserve(ctx context.Context, task Args) (bool, error)
	// Work takes steps until the task must wait, or until the time given. It reports whether there is more to do now.
	Work(ctx context.Context, task Args, until time.Time) (more bool, err error)
}

// Resumable runs [Tasks] as River jobs. River takes an hour to rescue the job of a node that has died, and longer
// than a few seconds to replace a leader, so every node looks for due tasks itself and inserts a new job for each.
type Resumable[Args TaskArgs] struct {
	client  *Client
	tasks   Tasks[Args]
	stopped context.Context
	stop    context.CancelFunc

	mu sync.Mutex
	// working has the tasks with a job on this node, and says whether another job for the task has come meanwhile.
	working map[Args]bool
}

// NewResumable adds the worker for a kind of task. Call it before the client starts.
func NewResumable[Args TaskArgs](c *Client, tasks Tasks[Args]) *Resumable[Args] {
	r := &Resumable[Args]{client: c, tasks: tasks, working: map[Args]bool{}}
	r.stopped, r.stop = context.WithCancel(context.Background())
	AddWorker(c, river.WorkFunc(r.work))
	return r
}

// Start inserts a job for a task. If that fails, the task gets one when it is due.
func (r *Resumable[Args]) Start(ctx context.Context, task Args) {
	_, _ = r.client.Insert(ctx, task, &river.InsertOpts{MaxAttempts: 1})
}

// Run starts the tasks that are due, until ctx ends. It then interrupts this node's jobs, so end it before stopping the client.
func (r *Resumable[Args]) Run(ctx context.Context) {
	defer r.stop()
	for {
		// An error here is the database's own trouble, which the store reports.
		due, _ := r.tasks.Due(ctx)
		for _, task := range due {
			if r.isWorking(task) {
				continue
			}
			if reserved, _ := r.tasks.Reserve(ctx, task); reserved {
				r.Start(ctx, task)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(lookInterval):
		}
	}
}

func (r *Resumable[Args]) isWorking(task Args) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, working := r.working[task]
	return working
}

// enter reports false if a job on this node has the task already. That one then looks at it once more before it ends.
func (r *Resumable[Args]) enter(task Args) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, taken := r.working[task]
	r.working[task] = taken
	return !taken
}

// leave reports whether another job has left the task to this one.
func (r *Resumable[Args]) leave(task Args) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer delete(r.working, task)
	return r.working[task]
}

func (r *Resumable[Args]) work(ctx context.Context, job *river.Job[Args]) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.stopped, cancel)()
	if !r.enter(job.Args) {
		return nil
	}
	var more bool
	defer func() {
		// A snoozed job is free for any node, and for this one after a restart.
		if again := r.leave(job.Args); again || more || errors.Is(err, context.Canceled) {
			err = river.JobSnooze(0)
		}
	}()
	more, err = r.tasks.Work(ctx, job.Args, time.Now().Add(turnLength))
	return err
}
