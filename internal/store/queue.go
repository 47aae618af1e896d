package store

import (
	"fmt"
	"slices"
	"time"

	"relay/internal/db"
	"relay/internal/schedule"
	"relay/internal/webhook"
)

// queueStages are the stages that admission takes from.
var queueStages = [...]webhook.Stage{webhook.Ready, webhook.Retrying, webhook.Bulk}

// jobGrace is how long a retry that is due waits for its River job. The job may have been deleted, or died with its node.
const jobGrace = 30 * time.Second

// queue is what a writer knows of the deliveries that wait in one stage for one destination.
type queue struct {
	// front has the first of them, in order, so that admitting them takes no query.
	front []*webhook.Delivery
	// rest is a lower bound on the due time and ID of the deliveries that are not in front, or zero if there are none.
	// On PostgreSQL that bound also keeps queries off the dead index entries of finished deliveries.
	rest struct {
		DueAt time.Time
		ID    webhook.ID
	}
}

func (d *destination) queue(stage webhook.Stage) *queue {
	if i := slices.Index(queueStages[:], stage); i >= 0 {
		return &d.queues[i]
	}
	return nil
}

// startsAt returns when admission may take a delivery that is due at the given time. The zero time stays zero.
func startsAt(stage webhook.Stage, due time.Time) time.Time {
	if stage == webhook.Retrying && !due.IsZero() {
		return due.Add(jobGrace)
	}
	return due
}

func reached(at, now time.Time) bool { return !at.IsZero() && !at.After(now) }

// next returns a lower bound on the earliest due time, or zero if the queue is empty.
func (q *queue) next() time.Time {
	if len(q.front) > 0 {
		return q.front[0].DueAt
	}
	return q.rest.DueAt
}

// ahead reports whether d comes before every delivery that is not in memory.
func (q *queue) ahead(d *webhook.Delivery) bool {
	return q.rest.DueAt.IsZero() || d.DueAt.Before(q.rest.DueAt) || d.DueAt.Equal(q.rest.DueAt) && d.ID < q.rest.ID
}

// add notes a delivery that a transaction leaves waiting, and keeps at most size in memory.
func (q *queue) add(d webhook.Delivery, size int) {
	if !q.ahead(&d) {
		return
	}
	at, _ := slices.BinarySearchFunc(q.front, &d, schedule.ByDue)
	if q.front = slices.Insert(q.front, at, &d); len(q.front) > size {
		q.rest.DueAt, q.rest.ID = q.front[size].DueAt, q.front[size].ID
		q.front = slices.Delete(q.front, size, len(q.front))
	}
}

func (q *queue) remove(d *webhook.Delivery) {
	if at, found := slices.BinarySearchFunc(q.front, d, schedule.ByDue); found {
		q.front = slices.Delete(q.front, at, at+1)
	}
}

// inStage is the condition for the rows of pending AS p that a destination has in one stage.
func inStage(destination string, stage webhook.Stage) string {
	return fmt.Sprintf(`p.destination = %s AND p.stage = %d `, destination, stage)
}

// selectStage starts a query for the deliveries of the destination $1 in one stage.
func selectStage(stage webhook.Stage) string { return selectPending + `WHERE ` + inStage("$1", stage) }

var selectFront = func() (queries [len(queueStages)]string) {
	for i, stage := range queueStages {
		queries[i] = selectStage(stage) + `AND (p.due_at, p.id) >= ($2, $3) ORDER BY p.due_at, p.id LIMIT $4`
	}
	return queries
}()

// refill queues a query for each of d's queues that has fewer than low deliveries in memory, while more may be due.
// The database must agree with memory then: nothing has changed yet, or all changes are queued.
func (tx *groupTx) refill(d *destination, low int) {
	limits := tx.committer.limits(d.Name)
	d.frontSize = tx.committer.frontSize(d, limits)
	if limits.Concurrency == 0 || d.Paused || d.Down(limits) {
		return
	}
	for i, stage := range queueStages {
		q := &d.queues[i]
		if len(q.front) >= low || !reached(startsAt(stage, q.rest.DueAt), tx.Now) {
			continue
		}
		from, size := q.rest, max(d.frontSize, len(q.front)+1)
		q.rest.DueAt, q.rest.ID = time.Time{}, 0
		var row webhook.Delivery
		fields := tx.codec.DeliveryFields(&row)
		tx.sql.Select(func(stored db.Row) error {
			err := stored.Scan(fields...)
			q.add(row, size)
			return err
		}, selectFront[i], d.Name, Micros(from.DueAt), int64(from.ID), int64(size-len(q.front)+1))
	}
}

// frontSize is enough to fill all of a destination's slots twice, as far as the node's budget lets it have them.
func (c *committer) frontSize(d *destination, limits Limits) int {
	own := c.leases.byDestination[d.Name]
	return 2 * max(min(limits.Concurrency, maxStarts, own+schedule.Share(own, len(c.leases.all), c.leases.busy())), 4)
}
