package store

import (
	"slices"
	"time"

	"relay/internal/db"
	"relay/internal/schedule"
	"relay/internal/webhook"
)

const (
	// maxStarts bounds what one transaction admits.
	maxStarts = 1000
	// A delivery that is due but must let others go first waits between these two times.
	minYield = 250 * time.Millisecond
	maxYield = 2 * time.Second
	// probeCandidates is how many deliveries of each queue are looked at for a probe.
	probeCandidates = 32
)

// opening is a destination that has free slots, with the deliveries that wait for them.
type opening struct {
	*destination
	limits     Limits
	room       int
	candidates []*Delivery
}

// admit starts as many deliveries as their destinations have free slots for, those due longest first.
func (tx *groupTx) admit() error {
	openings := tx.openings()
	if len(openings) == 0 {
		return nil
	}
	if err := tx.sql.Await(); err != nil {
		return err
	}
	for _, d := range tx.tracked {
		if o := openings[d.Destination]; o != nil && o.queue(d.Stage) != nil {
			o.candidates = append(o.candidates, d)
		}
	}
	for _, o := range openings {
		o.candidates = tx.choose(o)
	}
	if tx.readKeys(); tx.needsOrderHolds(openings) {
		tx.readOrderHolds()
	}
	if err := tx.sql.Await(); err != nil {
		return err
	}
	for _, o := range openings {
		for _, d := range o.candidates {
			tx.start(o, d)
		}
	}
	return nil
}

// openings returns the held destinations that have room, and tracks the deliveries that may get it.
func (tx *groupTx) openings() map[string]*opening {
	c, node := tx.committer, tx.store.node.id.Load()
	var all []*opening
	for _, d := range tx.held {
		limits := c.limits(d.Name)
		if opens := d.Opens(limits, tx.Now); !opens.IsZero() && d.NextStart.After(opens) && c.owns(d) {
			tx.change(d).NextStart = opens // the rate has been raised
		}
		if room := c.capByDemand(d.Name, limits, d.Room(limits, tx.Now)); room > 0 && d.Pending > 0 && (c.owns(d) || !d.Down(limits)) {
			all = append(all, &opening{destination: d, limits: limits, room: room})
		}
	}
	openings, underWay := make(map[string]*opening, len(all)), max(len(c.leases.all)-len(tx.outcomes), 0)
	for _, o := range all {
		o.room = min(o.room, schedule.Share(o.runners[node], underWay, len(all)), max(maxStarts/len(all), 1))
		if o.room == 0 {
			continue
		}
		openings[o.Name] = o
		underWay += min(o.room, int(o.Pending))
		switch {
		case !c.owns(o.destination):
		case o.Down(o.limits):
			tx.loadProbeCandidates(o.Name)
		default:
			tx.trackFront(o)
		}
	}
	return openings
}

func (tx *groupTx) trackFront(o *opening) {
	for i, stage := range queueStages {
		taken := 0
		for _, row := range o.queues[i].front {
			if taken == o.room || !reached(startsAt(stage, row.DueAt), tx.Now) {
				break
			}
			// One that is tracked already may have moved on.
			if d := tx.track(*row); d.Stage == stage && d.DueAt.Equal(row.DueAt) {
				taken++
			}
		}
	}
}

func (tx *groupTx) loadProbeCandidates(destination string) {
	for _, stage := range queueStages {
		tx.load(nil, selectStage(stage)+`ORDER BY p.due_at, p.id LIMIT $2`, destination, int64(probeCandidates))
	}
	tx.load(nil, selectStage(webhook.Ready)+`AND p.due_at <= $2 ORDER BY p.due_at DESC, p.id DESC LIMIT $3`, destination, Micros(tx.Now), int64(probeCandidates))
}

// choose returns the candidates that get the room.
func (tx *groupTx) choose(o *opening) []*Delivery {
	if o.Down(o.limits) {
		rows := make([]*webhook.Delivery, len(o.candidates))
		for i, d := range o.candidates {
			rows[i] = &d.Delivery
		}
		if probe := schedule.Probe(rows, tx.Now); probe != nil {
			return []*Delivery{tx.deliveries[probe.ID]}
		}
		tx.change(o.destination).Pace(o.limits, tx.Now)
		return nil
	}
	owned := tx.committer.owns(o.destination)
	liveWaits := reached(o.queue(webhook.Ready).rest.DueAt, tx.Now)
	chosen := slices.DeleteFunc(o.candidates, func(d *Delivery) bool {
		if !owned {
			// Only a retry whose job is here starts here, or this node would go on doing the owner's work.
			return !tx.store.retries.awaited(&d.Delivery) || !reached(startsAt(d.Stage, d.DueAt), tx.Now)
		}
		return !reached(startsAt(d.Stage, d.DueAt), tx.Now) || !o.queue(d.Stage).ahead(&d.Delivery) || d.Stage == webhook.Bulk && liveWaits
	})
	slices.SortFunc(chosen, func(a, b *Delivery) int {
		switch aYields, bYields := a.Stage == webhook.Bulk, b.Stage == webhook.Bulk; {
		case aYields == bYields:
			return schedule.ByDue(&a.Delivery, &b.Delivery)
		case aYields:
			return 1
		}
		return -1
	})
	return chosen[:min(len(chosen), o.room)]
}

// needsOrderHolds reports whether order_holds must be read again before an ordered delivery starts.
// A hold affects only later deliveries. So a read that found none stays valid until the next ordered delivery is placed.
func (tx *groupTx) needsOrderHolds(openings map[string]*opening) bool {
	for _, o := range openings {
		if (!o.holdsRead || o.orderHold != 0) &&
			slices.ContainsFunc(o.candidates, func(d *Delivery) bool { return d.OrderKey != "" && d.Tries == 0 }) {
			return true
		}
	}
	return false
}

// readOrderHolds queues a query for the events that ordered deliveries must wait for.
func (tx *groupTx) readOrderHolds() {
	tx.sql.Query(func(row db.Row) error {
		var name string
		var event webhook.ID
		err := row.Scan(&name, (*int64)(&event))
		if d := tx.held[name]; d != nil {
			d.orderHold = event
		}
		return err
	}, `SELECT destination, min(event) FROM order_holds GROUP BY destination`)
	for _, d := range tx.held {
		d.orderHold, d.holdsRead = 0, true
	}
}

// start makes d Running, unless it is stale or must let others go first.
func (tx *groupTx) start(o *opening, d *Delivery) {
	if tx.mustYield(o, d) {
		// Each postponement costs a write, so the wait grows with the age of the delivery.
		wait := min(max(tx.Now.Sub(d.ID.Time())/4, minYield), maxYield).Truncate(time.Microsecond)
		tx.dropJob(d)
		d.DueAt = schedule.Latest(d.DueAt, tx.Now.Add(wait))
		if tx.move(d, webhook.Pending, tx.queueFor(d)); o.Down(o.limits) {
			o.Pace(o.limits, tx.Now) // or it would be picked again at once
		}
		return
	}
	if !tx.markAttempted(d) {
		return
	}
	// A probe ahead of its time leaves the job in place.
	if !d.DueAt.After(tx.Now) && !tx.store.retries.awaited(&d.Delivery) {
		d.Job = 0
	}
	d.Generation++
	if o.limits.Lease > 0 {
		tx.leaseToWorker(d, o.limits.Lease)
	} else {
		d.Node, tx.started = tx.store.node.id.Load(), append(tx.started, d)
	}
	tx.move(d, webhook.Pending, webhook.Running)
	o.Pace(o.limits, tx.Now)
}

func (tx *groupTx) mustYield(o *opening, d *Delivery) bool {
	if d.Crashes >= schedule.SuspectAfter {
		suspects := tx.committer.leases.suspects
		for _, other := range tx.started {
			if other.Crashes >= schedule.SuspectAfter {
				suspects++
			}
		}
		if suspects >= schedule.SuspectsAtOnce(d.Crashes) {
			return true
		}
	}
	// An earlier event of its key may not have been placed yet.
	behind := func(first webhook.ID) bool { return first != 0 && d.Event >= first }
	return d.OrderKey != "" && d.Tries == 0 && (behind(o.unreadFrom) || behind(o.orderHold))
}

// nextStart returns when an owned destination can next start a delivery, or zero if that takes an outcome or an arrival first.
func (c *committer) nextStart(d *destination, now time.Time) (at time.Time) {
	limits := c.limits(d.Name)
	if c.capByDemand(d.Name, limits, d.Slots(limits)) == 0 || schedule.Share(d.runners[c.store.node.id.Load()], len(c.leases.all), 1) == 0 {
		return time.Time{}
	}
	for i, stage := range queueStages {
		at = schedule.Earliest(at, startsAt(stage, d.queues[i].next()))
	}
	switch {
	case at.IsZero():
		return at
	case d.Down(limits):
		return d.Opens(limits, now)
	}
	return schedule.Latest(at, d.Opens(limits, now))
}
