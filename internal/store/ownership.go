package store

import (
	"math/rand/v2"
	"time"

	"relay/internal/db"
	"relay/internal/schedule"
	"relay/internal/webhook"
)

// Each destination has one owner, which admits its deliveries and keeps a copy of it in memory. Other nodes
// store new deliveries as Incoming, for the owner to place. That is only for speed: what keeps limits and
// order is the lock on the destination's row, which any node takes to record an outcome or run a retry.

const (
	// maxDueDestinations bounds the destinations that a transaction adds because they have work due, beside those that its changes name.
	maxDueDestinations = 64
	// A destination that another writer holds is tried again after a pause, which grows from one of these to the other.
	minBusyPause = time.Millisecond
	maxBusyPause = 32 * time.Millisecond
	// faultPause is how long one is left alone after a transaction that held it has failed for no known reason.
	faultPause = 250 * time.Millisecond
)

// known returns this node's record of a destination, which may be empty.
func (c *committer) known(name string) *destination {
	d := c.destinations[name]
	if d == nil {
		d = &destination{Destination: Destination{Name: name}}
		c.destinations[name] = d
	}
	return d
}

// limits returns what this node may do with a destination, which is nothing unless it can deliver to it.
func (c *committer) limits(name string) Limits {
	limits, known := c.store.config.Limits(name)
	if !known || !c.store.starting.Load() {
		limits.Concurrency = 0
	}
	return limits
}

// candidacy describes this node as a possible owner of a destination.
func (c *committer) candidacy(name string) schedule.Owner {
	candidate := schedule.Owner{Node: c.store.node.id.Load(), Fitness: schedule.Fit}
	if c.limits(name).Concurrency == 0 {
		candidate.Fitness = schedule.Unable
	} else if c.store.node.slow.Load() {
		candidate.Fitness = schedule.SlowLink
	}
	return candidate
}

func (c *committer) isOwner(d *destination) bool { return d.owner.Node == c.store.node.id.Load() }

// owns reports whether this node does an owner's work for d, as it also does while workers wait here to pull from it.
func (c *committer) owns(d *destination) bool { return c.isOwner(d) || c.demand[d.Name] > 0 }

// shouldOwn reports whether this node owns d, or would take it.
func (c *committer) shouldOwn(d *destination) bool { return c.owns(d) || c.shouldTake(d) }

func (c *committer) shouldTake(d *destination) bool {
	return c.isOwner(d) || d.owner.Node == 0 || c.dead[d.owner.Node] || !c.store.DB().Shared() || c.candidacy(d.Name).Displaces(d.owner, d.Name)
}

func (c *committer) takeSignals() {
	for s := range c.store.signals.take() {
		if d := c.known(s.destination); s.signal == incoming {
			d.incomingUnread = true
		} else if s.signal != offered(c.store.node.id.Load()) {
			d.current, d.due = false, true
		}
	}
	c.takeDemand()
}

// nextWork returns when d next needs a transaction even if no change names it, or zero for never.
func (c *committer) nextWork(d *destination, now time.Time) time.Time {
	var at time.Time
	switch {
	case d.due || d.incomingUnread || len(d.incoming) > 0 || d.recovering:
		if !c.shouldOwn(d) {
			return time.Time{}
		}
		at = now
	case d.Pending == 0 || !d.current || !c.owns(d):
		return time.Time{}
	default:
		at = c.nextStart(d, now)
	}
	if at.IsZero() || d.busyUntil.IsZero() {
		return at
	}
	return schedule.Latest(at, c.store.clock.At(d.busyUntil))
}

// dueDestinations returns some of those that have work at now. A map's random order keeps any from being starved.
func (c *committer) dueDestinations(now time.Time) (due []*destination) {
	for _, d := range c.destinations {
		if at := c.nextWork(d, now); !at.IsZero() && !at.After(now) {
			if due = append(due, d); len(due) == maxDueDestinations {
				break
			}
		}
	}
	return due
}

// wantedDestinations returns those that the transaction has work for.
func (tx *groupTx) wantedDestinations() []*destination {
	c := tx.committer
	wanted := c.dueDestinations(tx.Now)
	seen := make(map[string]bool, len(wanted)+1)
	for _, d := range wanted {
		seen[d.Name] = true
	}
	want := func(name string, whoeverOwns bool) {
		d := c.known(name)
		if d.needed = true; !seen[name] && (whoeverOwns || c.shouldOwn(d) && d.busyUntil.Before(tx.began)) {
			seen[name], wanted = true, append(wanted, d)
		}
	}
	for _, outcome := range tx.outcomes {
		want(outcome.Destination, true)
	}
	for _, retry := range tx.retries {
		want(retry.Destination, true)
	}
	for _, a := range tx.arrivals {
		for i := range a.events {
			for j := range a.events[i].deliveries {
				if planned := &a.events[i].deliveries[j]; planned.Status != webhook.Skipped {
					want(planned.Destination, false)
				}
			}
		}
	}
	return wanted
}

// lockAvailable queues the locking of those of wanted that no other writer has locked.
func (tx *groupTx) lockAvailable(wanted []*destination) {
	var names, missing []string
	for _, d := range wanted {
		if d.current && !tx.store.DB().Shared() {
			tx.held[d.Name] = d
			continue
		}
		if names = append(names, d.Name); !d.exists && (d.needed || d.incomingUnread) {
			missing = append(missing, d.Name)
		}
	}
	if len(names) == 0 {
		return
	}
	tx.createDestinations(missing)
	tx.sql.Query(func(row db.Row) error {
		stored, err := scanDestination(tx.codec, row)
		if err != nil {
			return err
		}
		d := tx.committer.destinations[stored.Name]
		if d.revision != stored.revision || d.revision == 0 {
			*d = *stored
			d.incomingUnread, d.reloaded = true, true
		}
		tx.held[d.Name] = d
		return nil
	}, selectDestinations+` WHERE name = ANY($1) FOR UPDATE SKIP LOCKED`, names)
}

// noteLocked takes over the held destinations that this node should own, and notes when to try the others again.
func (tx *groupTx) noteLocked(wanted []*destination) {
	c := tx.committer
	for _, d := range wanted {
		if d.exists, d.needed = tx.held[d.Name] != nil, false; !d.exists {
			d.busyPause = min(max(2*d.busyPause, minBusyPause), maxBusyPause)
			d.current, d.due, d.busyUntil = false, true, time.Now().Add(d.busyPause/2+rand.N(d.busyPause))
			continue
		}
		d.current, d.due, d.busyPause, d.busyUntil = true, false, 0, time.Time{}
		if candidate := c.candidacy(d.Name); c.shouldTake(d) && d.owner != candidate {
			tx.change(d).owner = candidate
		}
	}
}
