package store

import (
	"cmp"
	"slices"
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

const (
	// maxStarts bounds what one transaction admits to one destination.
	maxStarts = 1000
	// rateSlack is how late a start may be without delaying the next, so that
	// a high rate does not need a transaction for each.
	rateSlack = 10 * time.Millisecond
)

// gate is what a destination's limits and state allow now.
type gate struct {
	slots int
	// spacing is the time between starts, and opens the time of the next.
	spacing time.Duration
	opens   time.Time
}

func (tx *Tx) gate(d *Destination) gate {
	limits, known := tx.store.config.Limits(d.Name)
	if !known || d.Paused || tx.store.draining.Load() {
		return gate{}
	}
	g := gate{slots: min(limits.Concurrency-int(d.Running), maxStarts), spacing: limits.Spacing}
	if limits.Outage && !d.DownSince.IsZero() {
		g.spacing = max(g.spacing, tx.store.config.ProbeInterval)
	}
	if g.spacing > 0 {
		g.opens = latest(d.NextStart, tx.Now.Add(-rateSlack))
		// A time that was set under a slower rate holds no longer than today's allows.
		if limit := tx.Now.Add(g.spacing); g.opens.After(limit) {
			tx.destination(d.Name).NextStart, g.opens = limit, limit
		}
	}
	return g
}

// room returns how many attempts may start at now.
func (g gate) room(now time.Time) int {
	switch {
	case g.spacing == 0:
		return g.slots
	case g.opens.After(now):
		return 0
	}
	return min(g.slots, 1+int(now.Sub(g.opens)/g.spacing))
}

// queue is the front of one destination's lanes.
type queue struct {
	destination *Destination
	gate        gate
	room        int
	// front has the first deliveries of each lane, and chosen those that get the room.
	front  [len(lanes)][]*Delivery
	chosen []*Delivery
}

// admit gives the deliveries that have been due longest the room that their destinations have.
func (tx *Tx) admit() error {
	queues, err := tx.openQueues()
	if err != nil {
		return err
	}
	for _, q := range queues {
		for _, front := range q.front {
			slices.SortFunc(front, func(a, b *Delivery) int { return cmp.Or(a.DueAt.Compare(b.DueAt), cmp.Compare(a.ID, b.ID)) })
			q.chosen = append(q.chosen, front[:min(len(front), q.room-len(q.chosen))]...)
		}
	}
	if err := tx.loadKeys(); err != nil {
		return err
	}
	for _, q := range queues {
		for _, d := range q.chosen {
			if !tx.takeTurn(d) {
				continue
			}
			d.Generation++
			tx.move(d, webhook.Pending, webhook.Running)
			tx.starts = append(tx.starts, db.Start{Delivery: d.ID, Generation: d.Generation})
			if q.gate.spacing > 0 {
				q.gate.opens = q.gate.opens.Add(q.gate.spacing)
				q.destination.NextStart = q.gate.opens
			}
		}
	}
	return nil
}

// openQueues returns the destinations that have room, with the deliveries that are due for it.
func (tx *Tx) openQueues() (map[string]*queue, error) {
	// The database's copy of a tracked delivery may be out of date, and must not use up the query's limit.
	stale := map[string]int{}
	for _, d := range tx.tracked {
		if waits(d.stored.Stage) {
			stale[d.Destination]++
		}
	}
	queues := map[string]*queue{}
	for name, destination := range tx.memory.destinations {
		if destination.Pending == 0 {
			destination.ready, destination.deferred = lane{}, lane{}
			continue
		}
		g := tx.gate(destination)
		if room := g.room(tx.Now); room > 0 {
			queues[name] = &queue{destination: destination, gate: g, room: room}
			for _, stage := range lanes {
				tx.loadFront(destination, stage, room+stale[name]+1)
			}
		}
	}
	if err := tx.Await(); err != nil {
		return nil, err
	}
	for _, d := range tx.tracked {
		if q, lane := queues[d.Destination], slices.Index(lanes[:], d.Stage); q != nil && lane >= 0 && !d.DueAt.After(tx.Now) {
			q.front[lane] = append(q.front[lane], d)
		}
	}
	return queues, nil
}

// untilNextStart returns how long the committer may sleep if nothing arrives or ends.
func (tx *Tx) untilNextStart() time.Duration {
	next := tx.Now.Add(time.Hour)
	for _, d := range tx.memory.destinations {
		if d.recovering {
			return 0
		}
		if due := earliest(d.ready.next, d.deferred.next); !due.IsZero() {
			if g := tx.gate(d); g.slots > 0 {
				next = earliest(next, latest(due, g.opens))
			}
		}
	}
	return next.Sub(tx.Now) - time.Since(tx.began)
}
