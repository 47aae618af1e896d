package recovery

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"relay/internal/backoff"
	"relay/internal/recovery/feed"
	"relay/internal/rules"
	"relay/internal/schedule"
	"relay/internal/store"
)

var (
	failureWaits = backoff.Schedule{Retries: 1 << 30, Waits: []time.Duration{time.Second, 4 * time.Second, 30 * time.Second, time.Minute, checkInterval}}
	// These waits apply when a rate limit gives no time. GitHub asks for a minute and then ever longer. Stripe's limits are per
	// second.
	rateLimitWaits = map[string]backoff.Schedule{
		rules.RecoverGitHub: {Retries: 1 << 30, Waits: []time.Duration{time.Minute, 2 * time.Minute, 4 * time.Minute, 8 * time.Minute, 16 * time.Minute}},
		rules.RecoverGitLab: {Retries: 1 << 30, Waits: []time.Duration{time.Minute}},
		rules.RecoverStripe: failureWaits,
	}
)

// stuckAfter is how many temporary failures in a row become a concern.
const stuckAfter = 4

// A run is one job's work on the recovery of a source.
type run struct {
	*Service
	state
	source   *rules.Source
	feed     feed.Feed
	traits   feed.Traits
	revision int64
	// change is what the steps since the last save have done to the missing events.
	change store.RecoveryChange
}

func (r *run) save(ctx context.Context, dueAt time.Time) (bool, error) {
	encoded, _ := json.Marshal(r.state) // plain data only
	saved, err := r.stored.Save(ctx, store.Recovery{Source: r.source.Name, Revision: r.revision, DueAt: dueAt, State: encoded}, r.change)
	r.revision, r.change = r.revision+1, store.RecoveryChange{}
	return saved, err
}

// step does the next piece of work, and returns how long to wait after it. A failed call to the provider is recorded in the
// state, and is not returned as an error.
func (r *run) step(ctx context.Context) (wait time.Duration, err error) {
	now := r.now()
	if wait := schedule.Latest(r.RetryAt, r.LimitedUntil).Sub(now); wait > 0 {
		return wait, nil
	}
	switch {
	case r.Check != nil:
		err = r.checkPage(ctx)
	case r.Requested != nil || !r.NextCheckAt.After(now):
		err = r.beginCheck(ctx)
	default:
		var due []store.MissingEvent
		if due, err = r.stored.Due(ctx, r.source.Name, now, fetchRows); err != nil {
			return 0, err
		}
		if len(due) == 0 {
			return r.endRound(ctx)
		}
		wait, err = r.fetch(ctx, due)
	}
	r.Busy = true
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	if failure, failed := errors.AsType[*feed.Error](err); failed {
		return r.fail(failure), nil
	}
	return wait, err
}

// endRound marks the recovery as idle, and returns the time until the next check or try.
func (r *run) endRound(ctx context.Context) (time.Duration, error) {
	missing, err := r.stored.Summary(ctx, r.source.Name)
	if err != nil {
		return 0, err
	}
	if r.Busy && r.Counts.Missing > 0 {
		r.config.Logger.Info("recovered what was missing", "source", r.source.Name, "counts", r.Counts)
	}
	if missing.NextDue.IsZero() {
		r.clearProblem()
	}
	r.Busy = false
	if missing.Overdue == 0 {
		r.OverdueSince = time.Time{}
	}
	next := r.NextCheckAt
	if !missing.NextDue.IsZero() && missing.NextDue.Before(next) {
		next = missing.NextDue
	}
	return max(next.Sub(r.now()), 0), nil
}

// fail notes a call that did not succeed, and returns how long to wait.
func (r *run) fail(failure *feed.Error) (wait time.Duration) {
	now := r.now()
	if r.Failures++; r.Failures == 1 {
		r.FailingSince = now
	}
	if failure.Error() != r.Problem {
		r.config.Logger.Warn("recovery is held up", "source", r.source.Name, "error", failure)
	}
	r.Problem, r.Stuck = failure.Error(), failure.Permanent || r.Failures >= stuckAfter
	switch {
	case failure.RateLimited:
		if wait = failure.Wait; wait == 0 {
			wait, _ = rateLimitWaits[r.source.Recover.Provider].Next(r.Failures, 0)
		}
		r.LimitedUntil = now.Add(wait)
		return wait
	case failure.Permanent:
		// The webhook may have been recreated, or the page's cursor may have expired, so the check starts over.
		wait = checkInterval
		if failure.Status == http.StatusNotFound {
			r.Hook = feed.Hook{}
		}
		r.restartCheck()
	default:
		wait, _ = failureWaits.Next(r.Failures, failure.Wait)
	}
	r.RetryAt = now.Add(wait)
	return wait
}
