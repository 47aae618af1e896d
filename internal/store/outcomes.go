package store

import (
	"context"
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

// Outcome is how one start ended.
type Outcome struct {
	db.Start
	// Attempt is nil if none was made, or it was cut short. The delivery then waits again as it did before.
	Attempt *webhook.Attempt
	// Status is Delivered, Failed, or Pending for a retry after Wait.
	Status webhook.DeliveryStatus
	Reason string
	Wait   time.Duration
	// Unreachable says that the attempt counts towards an outage.
	Unreachable bool
	// Unsent says that the attempt failed within the relay, and so tells nothing about an outage.
	Unsent bool
}

const attemptColumns = `delivery bigint, number bigint, started_at bigint, duration bigint, status_code bigint, problem text, answer bytea`

var insertAttempts = db.Insert("attempts", attemptColumns, "")

// Finish records an outcome and frees its slot. It does nothing if the delivery
// has been started again since, or the outcome is recorded already.
func (s *Store) Finish(ctx context.Context, outcome *Outcome) error {
	return s.submit(&change{ctx: ctx, outcome: outcome})
}

func (tx *Tx) recordOutcomes(outcomes []*Outcome) error {
	if len(outcomes) == 0 {
		return nil
	}
	ids := make([]webhook.ID, len(outcomes))
	for i, outcome := range outcomes {
		ids[i] = outcome.Delivery
	}
	tx.loadIDs(ids)
	tx.attempts = append(insertAttempts.Values(len(outcomes)), tx.attempts...)
	if err := tx.Await(); err != nil {
		return err
	}
	for _, outcome := range outcomes {
		if d := tx.deliveries[outcome.Delivery]; d != nil && d.Stage == webhook.Running && d.Generation == outcome.Generation {
			tx.recordOutcome(d, outcome)
		}
	}
	return nil
}

func (tx *Tx) recordOutcome(d *Delivery, outcome *Outcome) {
	if a := outcome.Attempt; a != nil {
		d.Attempts++
		d.Tries++
		tx.attempts = append(tx.attempts, int64(d.ID), int64(d.Attempts), Micros(a.StartedAt), a.Duration.Microseconds(),
			int64(a.StatusCode), cleanText(a.Problem, maxReason), a.Answer)
		tx.observe(d.Destination, outcome)
		tx.tallyAttempt(d, outcome)
		tx.noteAttempt(d, outcome.Status == webhook.Delivered)
	}
	switch {
	case d.Status == webhook.Discarded && outcome.Status != webhook.Delivered:
		tx.end(d, webhook.Discarded, d.Reason)
	case outcome.Attempt == nil:
		tx.enqueue(d, d.DueAt)
	case outcome.Status == webhook.Pending:
		d.Reason = cleanText(outcome.Reason, maxReason)
		tx.enqueue(d, Time(Micros(tx.Now.Add(outcome.Wait))))
	default:
		tx.end(d, outcome.Status, outcome.Reason)
	}
}
