package replay

import (
	"context"
	"errors"
	"maps"
	"time"

	"relay/internal/backoff"
	"relay/internal/db"
	"relay/internal/store"
)

const (
	// An action's deliveries are looked at first after quickCheck, and then less often, down to busyCheck.
	quickCheck = 10 * time.Millisecond
	busyCheck  = 250 * time.Millisecond
	// While they only wait, the checks slow down to idleCheck, and each rests idleRest times its own length.
	idleCheck = 10 * time.Second
	idleRest  = 100
	// longestRest is the most that a River job rests for, or goes without a commit. A longer wait is left to a new job.
	longestRest = time.Second
)

// A run is one River job's work on one action.
type run struct {
	*Service
	row
	task        task
	committedAt time.Time
}

var (
	// errOutdated means that what a step had read changed before its commit, which did nothing.
	errOutdated = errors.New("the step is out of date")
	// errSuperseded means that a cancellation or another River job has changed the action, and goes on with it.
	errSuperseded = errors.New("another job has the action")
	errTimeUp     = errors.New("the job has had its time")
)

// work returns nil once the action has finished, or is due again after a wait.
func (r *run) work(ctx context.Context, until time.Time) error {
	if !r.progress.Selected && !r.progress.Cancelled {
		if err := r.selectAll(ctx, until); err != nil {
			return err
		}
	}
	for pause := quickCheck; r.progress.outstanding(); pause = min(2*pause, busyCheck) {
		began := time.Now()
		if r.progress.Expanding {
			if err := r.commit(ctx, func(tx *store.Tx, p *progress) (bool, error) { return true, r.recount(tx, p) }); err != nil {
				return err
			}
		}
		busy, err := r.checkItems(ctx)
		if err != nil {
			return err
		}
		if !r.progress.outstanding() {
			break
		}
		if busy = busy || r.progress.Expanding; !busy && r.progress.Waiting {
			pause = max(pause, idleRest*time.Since(began), min(r.store.Now().Sub(r.progress.WaitingSince)/10, idleCheck))
		}
		if pause > longestRest {
			return r.note(ctx, pause, func(*progress) {})
		}
		if err := r.rest(ctx, busy, pause); err != nil {
			return err
		}
		if time.Now().After(until) {
			return errTimeUp
		}
	}
	return r.finish(ctx)
}

// rest records whether the action only waits, and pauses.
func (r *run) rest(ctx context.Context, busy bool, pause time.Duration) error {
	if changed := r.progress.Waiting == busy; changed || time.Since(r.committedAt) > longestRest {
		if err := r.note(ctx, stallAfter, func(p *progress) {
			if p.Waiting = !busy; changed {
				p.WaitingSince = r.store.Now()
			}
		}); err != nil {
			return err
		}
	}
	backoff.Sleep(ctx, pause)
	if stored, err := r.actions.Get(ctx, r.id); err != nil || stored.Revision == r.revision {
		return err
	}
	return errSuperseded
}

func (r *run) selectAll(ctx context.Context, until time.Time) error {
	nextCheck := time.Now().Add(busyCheck)
	for next, err := range r.steps(ctx, &r.task, r.progress.position) {
		if err != nil {
			return err
		}
		began := time.Now()
		if err := r.commit(ctx, func(tx *store.Tx, p *progress) (bool, error) {
			done := result{counts: p.Counts}
			if current, err := next.work.apply(tx, &done); err != nil || !current {
				return false, err
			}
			store.SetAuditCounts(tx, p.AuditEntry, p.Counts)
			p.position, p.Selected = next.end, r.task.endsAt(next.end)
			if len(done.accepted) > 0 {
				adopted, err := store.WriteActions(tx).AdoptExpansions(r.id, done.accepted)
				if p.Expanding = p.Expanding || adopted; err != nil {
					return false, err
				}
			}
			added, err := store.WriteActions(tx).AddItems(r.id, done.items)
			p.Queued += added
			return true, err
		}); err != nil {
			return err
		}
		if r.progress.Selected {
			break
		} else if time.Now().After(until) {
			return errTimeUp
		}
		// Live traffic gets at least half of the database's time.
		backoff.Sleep(ctx, time.Since(began))
		if began = time.Now(); began.After(nextCheck) {
			if _, err := r.checkItems(ctx); err != nil {
				return err
			}
			nextCheck = time.Now().Add(max(busyCheck, 4*time.Since(began)))
		}
	}
	return nil
}

func (r *run) finish(ctx context.Context) error {
	problem := ""
	// The task goes first, since an erasure's filter is likely to quote what it erases.
	if r.progress.Verb == Erase {
		if err := r.commit(ctx, func(tx *store.Tx, _ *progress) (bool, error) {
			store.WriteActions(tx).SetTask(r.id, encode(task{}))
			return true, nil
		}); err != nil {
			return err
		}
		switch err := r.store.DB().Scrub(ctx); {
		case errors.Is(err, db.ErrNeedsVacuum):
			problem = err.Error()
		case err != nil:
			return err
		}
	}
	err := r.commit(ctx, func(tx *store.Tx, p *progress) (bool, error) {
		p.Problem = problem
		store.WriteActions(tx).Finish(r.id)
		return true, nil
	})
	if err == nil {
		r.logger.Info("finished a job", "job", jobID(r.id), "counts", r.progress.Counts, "ended", r.progress.Ended)
	}
	return err
}

// commit runs change, and stores the progress that it makes, if nobody else has changed the action.
func (r *run) commit(ctx context.Context, change func(*store.Tx, *progress) (bool, error)) error {
	return r.commitAndWait(ctx, stallAfter, change)
}

func (r *run) commitAndWait(ctx context.Context, wait time.Duration, change func(*store.Tx, *progress) (bool, error)) error {
	var next progress
	if err := r.store.Write(ctx, func(tx *store.Tx) error {
		next = r.progress
		next.Counts, next.Problem = maps.Clone(next.Counts), ""
		if stored, err := store.WriteActions(tx).Unfinished(r.id); err != nil {
			return err
		} else if stored.ID == 0 || stored.Revision != r.revision {
			return errSuperseded
		}
		if current, err := change(tx, &next); err != nil {
			return err
		} else if !current {
			return errOutdated
		}
		store.WriteActions(tx).Save(r.id, encode(next), r.task.firstEvent(&next), wait)
		return nil
	}); err != nil {
		return err
	}
	r.progress, r.revision, r.committedAt = next, r.revision+1, time.Now()
	return nil
}

// note stores a change of progress alone, and makes the action due after wait.
func (r *run) note(ctx context.Context, wait time.Duration, change func(*progress)) error {
	return r.commitAndWait(ctx, wait, func(_ *store.Tx, p *progress) (bool, error) {
		change(p)
		return true, nil
	})
}
