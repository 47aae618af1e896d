package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"relay/internal/backoff"
	"relay/internal/recovery/feed"
	"relay/internal/store"
)

const (
	// fetchRows is how many missing events a step looks at, which covers a page of any provider.
	fetchRows = 100
	// fetchTime keeps a step well below stallAfter, since only its commit shows that the job is alive.
	fetchTime = time.Second
)

// tryWaits are the waits before asking again for an event that still has not arrived.
var tryWaits = backoff.Schedule{Retries: 1 << 30, Waits: []time.Duration{time.Minute, 5 * time.Minute, 25 * time.Minute, 2 * time.Hour, 6 * time.Hour}}

// fetch gets the oldest of the missing events that are due, and returns how long to wait before the next step.
func (r *run) fetch(ctx context.Context, due []store.MissingEvent) (time.Duration, error) {
	began := time.Now()
	for i, event := range due {
		arrived, err := r.arrived(ctx, event)
		switch {
		case err != nil || time.Since(began) > fetchTime && i > 0:
			return 0, err
		case arrived:
			r.change.Removed = append(r.change.Removed, event.EventID)
		case event.ExpiresAt.Before(r.now()):
			r.giveUp(event, "stayed missing until it was too late to ask for it")
		case event.Ref == "":
			return 0, r.importFrom(ctx, due[i:])
		default:
			if err := r.resend(ctx, event); err != nil || r.traits.ResendPause > 0 {
				return r.traits.ResendPause, err
			}
		}
	}
	return 0, nil
}

func (r *run) resend(ctx context.Context, event store.MissingEvent) error {
	err := r.resendRefs(ctx, strings.Fields(event.Ref))
	if err != nil && !concernsOneEvent(err) {
		// A 404 may be about this event, but GitHub also gives it to a read-only token. So it counts both as a try and as a problem.
		if failure, failed := errors.AsType[*feed.Error](err); failed && failure.Status == http.StatusNotFound {
			r.recordTry(event)
		}
		r.ResendFailed = true
		return err
	}
	r.clearProblem()
	if err == nil {
		r.Counts.Resent++
	}
	r.recordTry(event)
	return nil
}

// resendRefs asks for each of an event's refs, and returns the first error.
func (r *run) resendRefs(ctx context.Context, refs []string) (first error) {
	for i, ref := range refs {
		if i > 0 && !backoff.Sleep(ctx, r.traits.ResendPause) {
			return ctx.Err()
		}
		err := r.feed.Resend(ctx, r.Hook, ref)
		if err != nil && !concernsOneEvent(err) {
			return err
		}
		first = cmp.Or(first, err)
	}
	return first
}

// concernsOneEvent reports whether the provider has refused to resend one event, which must not hold up the others.
func concernsOneEvent(err error) bool {
	failure, failed := errors.AsType[*feed.Error](err)
	return failed && slices.Contains([]int{http.StatusBadRequest, http.StatusGone, http.StatusUnprocessableEntity}, failure.Status)
}

// recordTry schedules the next try for an event.
func (r *run) recordTry(event store.MissingEvent) {
	event.Tries++
	wait, _ := tryWaits.Next(event.Tries, 0)
	event.DueAt = r.now().Add(wait)
	r.change.Tried = append(r.change.Tried, event)
	if event.Tries > 1 && r.OverdueSince.IsZero() {
		r.OverdueSince = r.now()
	}
}

// giveUp stops asking for an event, and reports it as a gap. why is worded to follow "the event".
func (r *run) giveUp(event store.MissingEvent, why string) {
	r.Counts.Lost++
	r.change.Removed = append(r.change.Removed, event.EventID)
	r.config.Logger.Warn("a missing event cannot be recovered", "source", r.source.Name, "event_id", event.EventID, "reason", why)
	r.noteGap(fmt.Sprintf("%s cannot be got back, and the log has each ID. The last one %s", english.Plural(int(r.Counts.Lost), "event", ""), why))
}
