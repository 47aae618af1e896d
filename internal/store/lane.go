package store

import (
	"fmt"
	"time"

	"relay/internal/webhook"
)

// lanes are the stages that admission takes from, in that order.
var lanes = [...]webhook.Stage{webhook.Ready, webhook.Deferred}

// maxHeld is how many due deliveries of a lane the committer keeps in memory.
const maxHeld = 128

// lane is what the committer knows of the deliveries that wait in one stage for one destination.
type lane struct {
	// None is due before next, which is zero if none waits. That spares a query when nothing
	// is due, and on PostgreSQL keeps it off the dead index entries of finished deliveries.
	next time.Time
	// held has some that are due, and nextUnheld is to the others what next is to all.
	// A short wait for a slot then takes no query either.
	held       map[webhook.ID]webhook.Delivery
	nextUnheld time.Time
}

func isDue(at, now time.Time) bool { return !at.IsZero() && !at.After(now) }

// add notes a delivery that a transaction leaves waiting.
func (l *lane) add(d *webhook.Delivery, now time.Time) {
	l.next = earliest(l.next, d.DueAt)
	if !isDue(d.DueAt, now) || isDue(l.nextUnheld, now) || len(l.held) >= maxHeld {
		l.nextUnheld = earliest(l.nextUnheld, d.DueAt)
		return
	}
	if l.held == nil {
		l.held = map[webhook.ID]webhook.Delivery{}
	}
	l.held[d.ID] = *d
}

// noteWaiting moves d from the lane that it was stored in to the one that it is left in.
func (tx *Tx) noteWaiting(d *Delivery) {
	if waits(d.stored.Stage) {
		delete(tx.destination(d.Destination).lane(d.stored.Stage).held, d.ID)
	}
	switch {
	case waits(d.Stage):
		tx.destination(d.Destination).lane(d.Stage).add(&d.Delivery, tx.Now)
	case d.Stage == webhook.Blocked:
		tx.key(d.OrderKey).noteBlocked(d.Event)
	}
}

func waits(stage webhook.Stage) bool { return stage == webhook.Ready || stage == webhook.Deferred }

// loadFront tracks the first deliveries of a lane, if any may be due, or queues
// a query that does. It raises the lane's bound to what is left unseen.
func (tx *Tx) loadFront(destination *Destination, stage webhook.Stage, limit int) {
	l := destination.lane(stage)
	from := l.next
	if !isDue(from, tx.Now) {
		return
	}
	tx.changed[destination] = true
	if !isDue(l.nextUnheld, tx.Now) {
		for _, row := range l.held {
			tx.track(row)
		}
		l.next = l.nextUnheld
		return
	}
	*l = lane{}
	seen := 0
	tx.load(func(d *Delivery) {
		if seen++; seen == limit {
			l.next, l.nextUnheld = d.stored.DueAt, d.stored.DueAt
		}
	}, fmt.Sprintf(`WHERE destination = $1 AND stage = %d AND stage > 0 AND due_at >= $2 ORDER BY due_at, id LIMIT $3`, stage),
		destination.Name, Micros(from), int64(limit))
}
