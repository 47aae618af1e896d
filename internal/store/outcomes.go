package store

import (
	"context"
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

// Outcome is how one lease ended.
type Outcome struct {
	Lease
	// Attempt is nil if none was made, or it was cut short. The delivery then waits again as it did before, or for Wait.
	Attempt *webhook.Attempt
	// Status is Delivered, Failed, or Pending for a retry after Wait.
	Status webhook.DeliveryStatus
	Reason string
	Wait   time.Duration
	// RetriesLeft counts that retry and those after it.
	RetriesLeft int
	// JobGoesOn says that the River job which made this attempt will make the next one too.
	JobGoesOn bool
	// Unreachable says that the attempt counts towards an outage.
	Unreachable bool
	// Unsent says that the attempt failed within the relay, and so tells nothing about an outage.
	Unsent bool

	// answer is the attempt's, encoded before it reaches the committer.
	answer []byte
}

// needsJob reports whether River must be given a new job for the retry.
func (o *Outcome) needsJob() bool {
	return o.Attempt != nil && o.Status == webhook.Pending && !o.Early && !o.JobGoesOn
}

const attemptColumns = `delivery bigint, number bigint, started_at bigint, duration bigint, status_code bigint, problem text, code text, answer bytea`

var insertAttempts = db.Insert("attempts", attemptColumns, "").Usually(`number = 1, problem = '', code = ''`)

// Finish records outcomes and frees their slots. It leaves out an outcome that
// is recorded already, or whose delivery has been started again since.
func (s *Store) Finish(ctx context.Context, outcomes ...*Outcome) error {
	changes := make([]*change, len(outcomes))
	for i, outcome := range outcomes {
		if outcome.Attempt != nil && outcome.answer == nil && len(outcome.Attempt.Answer) > 0 {
			outcome.answer = s.codec.Encode(outcome.Attempt.Answer)
		}
		changes[i] = &change{ctx: ctx, outcome: outcome}
	}
	return s.submit(changes...)
}

func (tx *groupTx) recordOutcomes() error {
	tx.attempts = insertAttempts.Values(len(tx.outcomes))
	for _, outcome := range tx.outcomes {
		switch d := tx.deliveries[outcome.Delivery]; {
		case d == nil || !outcome.covers(&d.Delivery):
		case outcome.Attempt == nil:
			if outcome.Wait > 0 {
				tx.dropJob(d)
				d.DueAt = Time(Micros(tx.Now.Add(outcome.Wait)))
			}
			tx.handBack(d)
		default:
			tx.recordAttempt(d, outcome)
		}
	}
	return nil
}

func (tx *groupTx) recordAttempt(d *Delivery, outcome *Outcome) {
	a := outcome.Attempt
	tx.observe(d, outcome)
	tx.tallyAttempt(d, outcome)
	tx.alertCauses.noteAttempt(tx.held[d.Destination], d, outcome.Status == webhook.Delivered)
	d.Attempts, d.Crashes, d.attempted = d.Attempts+1, 0, true
	tx.attempts = append(tx.attempts, int64(d.ID), int64(d.Attempts), Micros(a.StartedAt), a.Duration.Microseconds(),
		int64(a.StatusCode), tx.codec.sealText(cleanText(a.Problem, maxReason)), string(a.Code), tx.codec.seal(outcome.answer))
	if !outcome.Early {
		d.Tries++
	}
	switch {
	case d.Status == webhook.Discarded && outcome.Status != webhook.Delivered:
		tx.handBack(d)
	case outcome.Status != webhook.Pending:
		tx.end(d, outcome.Status, a.Code, outcome.Reason)
	default:
		if d.Code, d.Reason = a.Code, cleanText(outcome.Reason, maxReason); !outcome.Early {
			d.DueAt = Time(Micros(tx.Now.Add(outcome.Wait)))
		}
		if outcome.needsJob() {
			d.Job, tx.newJobs = jobPlaceholder, append(tx.newJobs, newJob{d, outcome})
		}
		tx.enqueue(d, d.DueAt)
	}
}
