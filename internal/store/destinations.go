package store

import (
	"context"
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

// Destination is the state of one destination's queue. It exists from the first delivery or pause.
type Destination struct {
	Name   string
	Paused bool
	// Pending, Running and Failed count deliveries. Those running are pending too.
	Pending, Running, Failed int64
	// DownSince is set during an outage.
	DownSince time.Time
	// FailingSince is the first failed attempt after LastSuccess, and LastProblem the latest one's cause.
	FailingSince, LastSuccess time.Time
	LastProblem               string
	// TroubledSince is FailingSince without the deliveries of alerts, and TroubledBy the delivery that failed last.
	TroubledSince time.Time
	TroubledBy    webhook.ID
	// NextStart is the earliest start that the rate, or the probing in an outage, allows.
	NextStart time.Time

	ready, deferred lane
	// unanswered has the IDs of the deliveries in the current run of attempts without an answer.
	unanswered []byte
	// recovering says that an outage has ended, and retries are still being brought forward.
	recovering bool
}

const destinationColumns = `name text, paused boolean, pending bigint, running bigint, failed bigint,
	down_since bigint, failing_since bigint, last_success bigint, last_problem text, next_start bigint,
	next_ready bigint, next_deferred bigint, unanswered bytea, recovering boolean, troubled_since bigint, troubled_by bigint`

var (
	writeDestinations  = db.Upsert("destinations", destinationColumns+`, turn bigint`)
	selectDestinations = `SELECT ` + db.ColumnNames("", destinationColumns) + ` FROM destinations`
)

func scanDestination(row db.Row) (Destination, error) {
	var d Destination
	err := row.Scan(&d.Name, &d.Paused, &d.Pending, &d.Running, &d.Failed,
		TimeInto(&d.DownSince), TimeInto(&d.FailingSince), TimeInto(&d.LastSuccess), &d.LastProblem, TimeInto(&d.NextStart),
		TimeInto(&d.ready.next), TimeInto(&d.deferred.next), &d.unanswered, &d.recovering, TimeInto(&d.TroubledSince), (*int64)(&d.TroubledBy))
	d.ready.nextUnheld, d.deferred.nextUnheld = d.ready.next, d.deferred.next
	return d, err
}

func (tx *Tx) writeDestinations() {
	var values []any
	for d := range tx.changed {
		values = append(values, d.Name, d.Paused, d.Pending, d.Running, d.Failed,
			Micros(d.DownSince), Micros(d.FailingSince), Micros(d.LastSuccess), d.LastProblem, Micros(d.NextStart),
			Micros(d.ready.next), Micros(d.deferred.next), d.unanswered, d.recovering, Micros(d.TroubledSince), int64(d.TroubledBy), tx.memory.turn)
	}
	tx.Write(writeDestinations, values, nil)
}

// Destinations returns the state of every destination that has any, by name.
func (s *Store) Destinations(ctx context.Context) (map[string]Destination, error) {
	all := map[string]Destination{}
	err := db.Each(ctx, s.DB().Read, func(row db.Row) error {
		d, err := scanDestination(row)
		all[d.Name] = d
		return err
	}, selectDestinations)
	return all, err
}

// Pause stops or resumes new attempts on a destination, on all nodes.
func (s *Store) Pause(ctx context.Context, destination string, paused bool) error {
	return s.Write(ctx, func(tx *Tx) error {
		tx.destination(destination).Paused = paused
		return nil
	})
}

// destination returns a destination's state, to be changed.
func (tx *Tx) destination(name string) *Destination {
	d := tx.memory.destinations[name]
	if d == nil {
		d = &Destination{Name: name}
		tx.memory.destinations[name] = d
	}
	tx.changed[d] = true
	return d
}

func (d *Destination) count(delivery *webhook.Delivery, step int64) {
	switch delivery.Status {
	case webhook.Pending:
		d.Pending += step
	case webhook.Failed:
		d.Failed += step
	}
	if delivery.Stage == webhook.Running {
		d.Running += step
	}
}

func (d *Destination) lane(stage webhook.Stage) *lane {
	if stage == webhook.Deferred {
		return &d.deferred
	}
	return &d.ready
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
