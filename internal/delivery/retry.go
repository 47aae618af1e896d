package delivery

import (
	"context"
	"sync"
	"time"

	"github.com/riverqueue/river"

	"relay/internal/backoff"
	"relay/internal/jobs"
	"relay/internal/store"
	"relay/internal/webhook"
)

const (
	// maxSlotWait is how long a job waits for a slot. Waiting longer would keep River's workers from other destinations.
	maxSlotWait = time.Second
	// crowdedFor is how long a destination's jobs skip that wait after one of them got no slot.
	crowdedFor = 2 * time.Second
)

// The reasons for which a job is cancelled without an attempt.
const (
	obsolete jobs.Failure = "delivery_ended_or_rescheduled"
	queued   jobs.Failure = "joined_destination_queue"
)

// retryWorker does River's jobs of kind "deliver".
type retryWorker struct {
	river.WorkerDefaults[jobs.Deliver]
	*Worker
	// nextRetries has, by job, the time that the schedule gave for its next retry, until River asks.
	nextRetries sync.Map
	// crowded has, by destination, when a job last waited for a slot in vain.
	crowded sync.Map
}

// Work makes one retry, and returns the code of its failure.
func (w *retryWorker) Work(ctx context.Context, job *river.Job[jobs.Deliver]) error {
	answer, err := w.askForSlot(ctx, job)
	// Snoozing the job would take longer than such a short wait.
	for err == nil && answer.Verdict == store.RetryLater && answer.Wait < 2*jobs.PollInterval && backoff.Sleep(ctx, answer.Wait) {
		answer, err = w.askForSlot(ctx, job)
	}
	switch {
	case err != nil:
		return river.JobSnooze(time.Second) // the database is away, which must cost no retry
	case answer.Verdict == store.RetryLater:
		return river.JobSnooze(answer.Wait)
	case answer.Verdict == store.RetryQueued:
		return river.JobCancel(queued)
	case answer.Verdict == store.RetryObsolete:
		return river.JobCancel(obsolete)
	}

	w.underWay.RLock()
	defer w.underWay.RUnlock()
	outcome := w.deliver(answer.Lease, &w.read([]store.Lease{answer.Lease})[0], job.MaxAttempts-job.Attempt)
	switch {
	case outcome.Attempt == nil:
		return river.JobCancel(queued)
	case outcome.Status == webhook.Delivered:
		return nil
	case outcome.JobGoesOn:
		w.nextRetries.Store(job.ID, time.Now().Add(outcome.Wait))
	case job.Attempt < job.MaxAttempts:
		// The answer is one not to retry, or the rule now allows fewer retries.
		return river.JobCancel(jobs.Failure(outcome.Attempt.Code))
	}
	return jobs.Failure(outcome.Attempt.Code)
}

// NextRetry gives River the wait that package backoff chose.
func (w *retryWorker) NextRetry(job *river.Job[jobs.Deliver]) time.Time {
	// River would replace a time that has passed with a schedule of its own.
	soonest := time.Now().Add(50 * time.Millisecond)
	if next, known := w.nextRetries.LoadAndDelete(job.ID); known && next.(time.Time).After(soonest) {
		return next.(time.Time)
	}
	return soonest
}

func (w *retryWorker) askForSlot(ctx context.Context, job *river.Job[jobs.Deliver]) (store.RetryAnswer, error) {
	maxWait, began := maxSlotWait, time.Now()
	if since, known := w.crowded.Load(job.Args.Destination); known && time.Since(since.(time.Time)) < crowdedFor {
		maxWait = 0
	}
	answer, err := w.Store.AskForSlot(ctx, job.ID, job.Args, maxWait)
	if answer.Verdict == store.RetryQueued && maxWait > 0 && time.Since(began) >= maxWait {
		w.crowded.Store(job.Args.Destination, time.Now())
	}
	return answer, err
}
