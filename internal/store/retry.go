package store

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/riverqueue/river"

	"relay/internal/backoff"
	"relay/internal/jobs"
	"relay/internal/webhook"
)

// jobPlaceholder stands for a delivery's job until the transaction has inserted it.
const jobPlaceholder = -1

// newJob is a failure that River is to retry.
type newJob struct {
	delivery *Delivery
	outcome  *Outcome
}

// insertJobs gives River the retries, in the transaction that records the failures.
func (tx *groupTx) insertJobs() error {
	// Debouncing may have ended one meanwhile, and one with no wait may be running again.
	wanted := slices.DeleteFunc(tx.newJobs, func(job newJob) bool { return job.delivery.Job != jobPlaceholder })
	if len(wanted) == 0 {
		return nil
	}
	params := make([]river.InsertManyParams, len(wanted))
	for i, job := range wanted {
		params[i] = jobs.NewDeliver(&job.delivery.Delivery, job.outcome.RetriesLeft, job.outcome.Wait)
	}
	inserted, err := tx.store.config.Jobs.InsertInTx(tx.ctx, tx.sql, params)
	for i, result := range inserted {
		wanted[i].delivery.Job = result.Job.ID
	}
	return err
}

// InsertJob gives River a job that is there only if this serial transaction commits.
func (tx *Tx) InsertJob(args river.JobArgs, options *river.InsertOpts) error {
	_, err := tx.store.config.Jobs.InsertInTx(tx.ctx, tx.sql, []river.InsertManyParams{{Args: args, InsertOpts: options}})
	return err
}

// RetryVerdict says what becomes of a River job that has asked for a slot.
type RetryVerdict int

// The verdicts.
const (
	// RetryObsolete means that the delivery has ended, or has another job.
	RetryObsolete RetryVerdict = iota
	// RetryLater means that the job should ask again after a wait.
	RetryLater
	// RetryQueued means that there is no slot. The delivery has joined its destination's queue, and needs the job no longer.
	RetryQueued
	// RetryNow comes with a lease.
	RetryNow
)

// RetryAnswer is a verdict, with the wait or the lease that goes with it.
type RetryAnswer struct {
	Verdict RetryVerdict
	Wait    time.Duration
	Lease   Lease
}

type retryRequest struct {
	jobs.Deliver
	job   int64
	lease chan Lease

	// What the transaction made of it. mayWait says that a slot could soon be free on this node.
	answer  RetryAnswer
	mayWait bool
}

// retries connects River's jobs with the committer.
type retries struct {
	// waiting has the *retryRequest of each delivery whose job waits on this node for a slot.
	waiting sync.Map
	// obsolete has the jobs that are to be cancelled.
	obsolete chan []int64
}

func (r *retries) awaited(d *webhook.Delivery) bool {
	if d.Job == 0 {
		return false
	}
	request, found := r.waiting.Load(d.ID)
	return found && request.(*retryRequest).job == d.Job
}

// grant passes a lease to the delivery's job, and reports whether that still waited for it.
func (r *retries) grant(d *webhook.Delivery, lease Lease) bool {
	if lease.Early || !r.awaited(d) {
		return false
	}
	request, found := r.waiting.LoadAndDelete(d.ID)
	if found {
		request.(*retryRequest).lease <- lease
	}
	return found
}

// AskForSlot queues a delivery whose River job is running, and waits up to maxWait for admission to start it.
func (s *Store) AskForSlot(ctx context.Context, job int64, args jobs.Deliver, maxWait time.Duration) (RetryAnswer, error) {
	request := &retryRequest{Deliver: args, job: job, lease: make(chan Lease, 1)}
	if _, taken := s.retries.waiting.LoadOrStore(args.Delivery, request); taken {
		return RetryAnswer{Verdict: RetryLater, Wait: time.Second}, nil
	}
	var answer RetryAnswer
	err := s.submit(&change{ctx: ctx, retry: request})
	if err == nil {
		answer = request.answer
	}
	if err == nil && request.mayWait {
		select {
		case lease := <-request.lease:
			return RetryAnswer{Verdict: RetryNow, Lease: lease}, nil
		case <-time.After(maxWait):
		case <-ctx.Done():
		}
	}
	// The committer answers before it hands out leases, so one that it has started must be waited for.
	if answer.Verdict == RetryNow || !s.retries.waiting.CompareAndDelete(args.Delivery, request) {
		return RetryAnswer{Verdict: RetryNow, Lease: <-request.lease}, nil
	}
	return answer, err
}

// queueRetries puts the deliveries of due jobs in line for a slot.
func (tx *groupTx) queueRetries() error {
	for _, r := range tx.retries {
		r.answer, r.mayWait = RetryAnswer{}, false
		switch d := tx.deliveries[r.Delivery]; {
		case d == nil || d.Job != r.job || d.Status != webhook.Pending:
		case d.DueAt.After(tx.Now):
			r.answer = RetryAnswer{Verdict: RetryLater, Wait: d.DueAt.Sub(tx.Now)}
		case d.Stage == webhook.Running:
			r.answer = RetryAnswer{Verdict: RetryLater, Wait: time.Second} // a probe has come between
		default:
			if r.answer.Verdict = RetryQueued; d.Stage == webhook.Retrying {
				tx.move(d, webhook.Pending, tx.queueFor(d))
			}
			destination, limits := tx.held[d.Destination], tx.committer.limits(d.Destination)
			r.mayWait = tx.committer.owns(destination) && d.Stage != webhook.Blocked && limits.Concurrency > 0 && limits.Lease == 0 && !destination.Paused && !destination.Down(limits)
			tx.AfterCommit(func() {
				if d.Stage == webhook.Running && d.Job == r.job {
					r.answer.Verdict, r.mayWait = RetryNow, false
				}
			})
		}
	}
	return nil
}

const (
	// maxObsoleteBatches bounds the cancellations that wait. A job that is not cancelled does nothing when it runs.
	maxObsoleteBatches = 1000
	cancelStep         = 50
)

// dropJob detaches a delivery from its job, which is cancelled if it is not yet due.
func (tx *Tx) dropJob(d *Delivery) {
	if d.Job > 0 && d.DueAt.After(tx.Now) {
		tx.obsoleteJobs = append(tx.obsoleteJobs, d.Job)
	}
	d.Job = 0
}

func (r *retries) cancelLater(ids []int64) {
	if len(ids) == 0 {
		return
	}
	select {
	case r.obsolete <- ids:
	default:
	}
}

// cancelObsoleteJobs works outside the transactions, since River takes a round trip for each job.
func (s *Store) cancelObsoleteJobs() {
	for {
		select {
		case <-s.running.Done():
			return
		case ids := <-s.retries.obsolete:
			for step := range slices.Chunk(ids, cancelStep) {
				began := time.Now()
				// Live traffic keeps most of the database's time.
				if s.config.Jobs.Cancel(s.running, step) != nil || !backoff.Sleep(s.running, 4*time.Since(began)) {
					break
				}
			}
		}
	}
}
