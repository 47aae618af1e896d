package jobs

import (
	"time"

	"github.com/riverqueue/river"

	"relay/internal/webhook"
)

// schedulerInterval is how often River's leader releases scheduled jobs. A job scheduled with a shorter wait would run late.
const schedulerInterval = 5 * time.Second

// Deliver is the job that retries one delivery. The delivery's row is the truth: a job that it does not name does nothing.
type Deliver struct {
	Delivery webhook.ID `json:"id"`
	// Key is the Idempotency-Key, by which `relay show` finds the delivery.
	Key         string `json:"delivery"`
	Destination string `json:"destination"`
}

// Kind implements [river.JobArgs].
func (Deliver) Kind() string { return "deliver" }

// NewDeliver describes the job for a delivery that has that many retries left, the first after wait.
func NewDeliver(d *webhook.Delivery, retries int, wait time.Duration) river.InsertManyParams {
	options := &river.InsertOpts{Queue: Retries, MaxAttempts: max(retries, 1)}
	// With a shorter wait the job starts at once, and snoozes until its time.
	if wait > schedulerInterval {
		options.ScheduledAt = time.Now().Add(wait)
	}
	return river.InsertManyParams{Args: Deliver{d.ID, d.Key(), d.Destination}, InsertOpts: options}
}
