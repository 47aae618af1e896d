package rekey

import (
	"context"
	"errors"
	"time"

	"relay/internal/backoff"
	"relay/internal/db"
	"relay/internal/store"
)

const (
	// commitInterval is the most that a run goes without a commit while it finds nothing to rewrite.
	commitInterval = time.Second
	// waitInterval is how often it looks whether all nodes have the key.
	waitInterval = 500 * time.Millisecond
	// restFactor is how many times as long as a page took the run then leaves the database to live traffic.
	restFactor = 2
)

// errSuperseded means that another River job has changed the rekey, and goes on with it.
var errSuperseded = errors.New("another job has the rekey")

// A run is one River job's work on the rekey.
type run struct {
	*Service
	revision    int64
	record      record
	committedAt time.Time
}

// work reports whether its time was up before the rekey had finished.
func (r *run) work(ctx context.Context, until time.Time) (more bool, err error) {
	for time.Now().Before(until) {
		target, err := r.rekeys.Target(ctx)
		if err != nil {
			return false, err
		}
		next := r.record
		if next.Revision != target.Revision {
			next = record{Revision: target.Revision, StartedAt: next.StartedAt, Counts: Counts{Rewritten: next.Counts.Rewritten}}
		}
		next.Waiting, next.Problem = len(target.Lagging) > 0, ""
		switch {
		case next.Waiting && r.store.Codec() == nil:
			// This node must restart to get the key, and a job that waited here would hold that up.
			return false, r.commit(ctx, next, store.RekeyChange{})
		case next.Waiting:
			err = r.commit(ctx, next, store.RekeyChange{})
			backoff.Sleep(ctx, waitInterval)
		case target.Reached:
			return false, r.finish(ctx, next, store.RekeyChange{})
		case next.Cursor.Done():
			return false, r.retireOlderKeys(ctx, next, target)
		default:
			err = r.step(ctx, next)
		}
		if err != nil {
			return false, err
		}
	}
	// The next job starts from the stored record, which lacks the latest rows.
	return true, r.commit(ctx, r.record, store.RekeyChange{})
}

func (r *run) step(ctx context.Context, next record) error {
	began := time.Now()
	page, err := r.rekeys.NextPage(ctx, next.Cursor)
	if err != nil {
		return err
	}
	next.Cursor = page.Next
	next.Counts.Checked += page.Checked
	next.Counts.Unreadable += page.Unreadable
	if page.Rewrites() || next.Cursor.Done() || time.Since(r.committedAt) > commitInterval {
		err = r.commit(ctx, next, store.RekeyChange{Page: page})
	} else {
		r.record = next
	}
	backoff.Sleep(ctx, restFactor*time.Since(began))
	return err
}

// retireOlderKeys scrubs first, so that a key is never called unneeded while the file holds what it opens.
func (r *run) retireOlderKeys(ctx context.Context, next record, target store.RekeyTarget) error {
	if err := r.store.DB().Scrub(ctx); errors.Is(err, db.ErrNeedsVacuum) {
		next.Problem = err.Error()
	} else if err != nil {
		return err
	}
	return r.finish(ctx, next, store.RekeyChange{Reach: &target})
}

func (r *run) finish(ctx context.Context, next record, change store.RekeyChange) error {
	next.FinishedAt = r.store.Now()
	err := r.commit(ctx, next, change)
	if err == nil {
		r.logger.Info("finished a rekey", "rewritten", next.Counts.Rewritten, "unreadable", next.Counts.Unreadable)
	}
	return err
}

func (r *run) commit(ctx context.Context, next record, change store.RekeyChange) error {
	stored := store.Rekey{Revision: r.revision, Progress: next.encode()}
	if next.FinishedAt.IsZero() {
		stored.DueAt = r.store.Now().Add(stallAfter)
	}
	saved, rewritten, err := r.rekeys.Save(ctx, stored, change)
	if err != nil {
		return err
	} else if !saved {
		return errSuperseded
	}
	next.Counts.Rewritten += rewritten // known only after the commit, so the next one stores it
	r.record, r.revision, r.committedAt = next, r.revision+1, time.Now()
	return nil
}

// report tells of a step that failed. The rekey is tried again once it is due.
func (r *run) report(ctx context.Context, cause error) {
	if next := r.record; next.Problem != cause.Error() {
		next.Problem = cause.Error()
		r.logger.Warn("a step of the rekey failed, and will be tried again", "error", cause)
		_ = r.commit(ctx, next, store.RekeyChange{}) // if this fails too, the log has the cause
	}
}
