package store

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"relay/internal/webhook"
)

const (
	// outageAfter is how many different deliveries in a row must go unanswered.
	outageAfter = 10
	// hurryStep is how many retries one transaction brings forward after an outage.
	hurryStep = 500
)

// toHurry has an index of its own, so that no step reads what an earlier outage has brought forward.
const toHurry = `WHERE destination = $1 AND due_at > $2 AND tries > 0 AND stage IN (1, 2) AND NOT hurried ORDER BY due_at LIMIT $3`

// observe updates a destination's health from one attempt.
func (tx *Tx) observe(name string, outcome *Outcome) {
	d := tx.destination(name)
	if outcome.Status == webhook.Delivered {
		d.LastSuccess, d.FailingSince, d.LastProblem = tx.Now, time.Time{}, ""
	} else {
		d.FailingSince, d.LastProblem = earliest(d.FailingSince, tx.Now), cleanText(outcome.Attempt.Problem, maxReason)
	}

	limits, _ := tx.store.config.Limits(name)
	down := !d.DownSince.IsZero()
	switch {
	case outcome.Unsent && limits.Outage:
	case !outcome.Unreachable || !limits.Outage:
		d.unanswered = nil
		if down {
			d.DownSince, d.recovering = time.Time{}, !outcome.Unreachable
			d.NextStart = earliest(d.NextStart, tx.Now.Add(limits.Spacing))
			tx.AfterCommit(func() { tx.store.config.Logger.Info("a destination's outage has ended", "destination", name) })
		}
	case !down && d.noteUnanswered(outcome.Delivery) >= outageAfter:
		d.DownSince, d.recovering = tx.Now, false
		d.NextStart = latest(d.NextStart, tx.Now.Add(tx.store.config.ProbeInterval))
		tx.AfterCommit(func() {
			tx.store.config.Logger.Warn("a destination is down: probing it while its deliveries wait", "destination", name, "cause", d.LastProblem)
		})
	}
}

// noteUnanswered returns how many different deliveries the current run has.
func (d *Destination) noteUnanswered(delivery webhook.ID) int {
	id := binary.BigEndian.AppendUint64(nil, uint64(delivery))
	for earlier := range slices.Chunk(d.unanswered, len(id)) {
		if bytes.Equal(earlier, id) {
			return len(d.unanswered) / len(id)
		}
	}
	d.unanswered = append(d.unanswered, id...)
	return len(d.unanswered) / len(id)
}

// hurryRecovered makes the waiting retries of recovered destinations due, a step at a time.
func (tx *Tx) hurryRecovered() error {
	var recovering []*Destination
	for _, destination := range tx.memory.destinations {
		if destination.recovering {
			recovering = append(recovering, destination)
		}
	}
	for _, destination := range recovering {
		found := 0
		tx.load(func(*Delivery) { found++ }, toHurry, destination.Name, Micros(tx.Now), int64(hurryStep))
		if err := tx.Flush(); err != nil {
			return err
		}
		tx.destination(destination.Name).recovering = found == hurryStep
		for _, d := range tx.tracked {
			// The attempt that ended the outage has just had its answer, and keeps its wait.
			if d.Destination == destination.Name && d.Tries > 0 && !d.Hurried && d.Tries == d.stored.Tries {
				d.Hurried = tx.Hurry(d)
			}
		}
	}
	return nil
}
