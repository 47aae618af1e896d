package store

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

const (
	// A group takes no further change once it has reached one of these.
	maxGroup      = 1024
	maxGroupRows  = 4096
	maxGroupBytes = 8 << 20

	commitTimeout = 10 * time.Second
	// maxTries bounds how often a transaction is tried after conflicts with other writers.
	maxTries = 4
	// With at least busyGroup changes in hand, senders are answered only after headStart: see [committer.answer].
	busyGroup = 40
	headStart = 700 * time.Microsecond

	// maxOutageWait is how long changes wait for a database that is unavailable. After that they fail at once.
	maxOutageWait = 4 * time.Second
	// afterFailure is the wait before the committer tries by itself again.
	afterFailure = 100 * time.Millisecond
)

// change is one caller's part of a transaction. Exactly one of arrival, outcome, retry and heartbeat is set.
type change struct {
	ctx       context.Context
	arrival   *arrival
	outcome   *Outcome
	retry     *retryRequest
	heartbeat *heartbeat
	done      chan error
}

// destination returns the destination whose row must be locked for c, or "".
func (c *change) destination() string {
	switch {
	case c.outcome != nil:
		return c.outcome.Destination
	case c.retry != nil:
		return c.retry.Destination
	}
	return ""
}

// committer is the state of the goroutine that stores arrivals and outcomes, and admits deliveries.
type committer struct {
	store *Store
	// destinations has this node's copy of each. A copy is valid as long as its revision is the stored one.
	destinations map[string]*destination
	// postponed are the changes whose destination another writer had locked, or that found the database unavailable.
	postponed []*change
	// cleanRun counts the transactions since one last failed or found a stored claim.
	cleanRun int

	leases leases
	// demand has, by pull destination, how many deliveries the workers on this node wait for.
	demand map[string]int
	// dead has the nodes that are gone, but still own a destination or have attempts.
	dead map[int64]bool
	// settled is an ID at or below which no other node will commit anything more.
	settled webhook.ID
	// published is the last ruleset stored, and publishedAt when.
	published   *Ruleset
	publishedAt time.Time
}

func newCommitter(s *Store) *committer {
	return &committer{store: s, destinations: map[string]*destination{}, leases: newLeases(), demand: map[string]int{}}
}

func (c *committer) run() {
	s := c.store
	defer close(s.closed)
	alarm := time.NewTimer(time.Hour)
	defer alarm.Stop()
	for last := 0; ; {
		var first *change
		select {
		case first = <-s.changes:
			// Yielding lets other goroutines add their changes to this group. On an idle relay it would only wake a thread.
			if last > 1 || len(s.changes) > 0 {
				runtime.Gosched()
			}
		case <-alarm.C:
		case <-s.signals.wake:
		case <-s.running.Done():
			return
		}
		group := c.gather(first)
		last = len(group)
		if err := c.commitGroup(group); err != nil {
			alarm.Reset(afterFailure)
		} else if slices.ContainsFunc(group, func(c *change) bool { return c.heartbeat != nil && c.heartbeat.left }) {
			<-s.running.Done() // another transaction would have the node join again
			return
		} else {
			c.notePullsLooked()
			alarm.Reset(c.untilNextWork())
		}
	}
}

// gather returns what is waiting, without the changes that nobody waits for any more.
func (c *committer) gather(first *change) []*change {
	waiting, changes := c.postponed, c.store.changes
	if c.postponed = nil; first != nil {
		waiting = append(waiting, first)
	}
	group, now := make([]*change, 0, len(waiting)+len(changes)), time.Now()
	for rows, size := 0, 0; len(group) < maxGroup && rows < maxGroupRows && size < maxGroupBytes; {
		var next *change
		if len(waiting) > 0 {
			next, waiting = waiting[0], waiting[1:]
		} else if len(changes) > 0 {
			next = <-changes
		} else {
			break
		}
		switch d := c.destinations[next.destination()]; {
		case next.ctx.Err() != nil:
		case d != nil && d.busyUntil.After(now):
			c.postponed = append(c.postponed, next)
		default:
			if group = append(group, next); next.arrival != nil {
				rows, size = rows+next.arrival.rows, size+next.arrival.size
			}
		}
	}
	c.postponed = append(c.postponed, waiting...)
	return group
}

// commitGroup answers or postpones every change of group.
func (c *committer) commitGroup(group []*change) error {
	s := c.store
	if c.takeSignals(); len(group) == 0 && len(c.dueDestinations(s.Now())) == 0 {
		return nil
	}
	s.health.begin()
	tx, err := c.transact(group)
	troubledFor := s.health.end(err, s.config.Logger)
	switch {
	case err == nil:
		group = slices.DeleteFunc(slices.Clone(group), func(change *change) bool {
			unheld := change.destination() != "" && tx.held[change.destination()] == nil
			if unheld {
				c.postponed = append(c.postponed, change)
			}
			return unheld
		})
		c.answer(group, nil)
		// This comes last because Go first runs the goroutine that was woken last, and attempts are more urgent than answers.
		tx.dispatch()
	case db.Unavailable(err) && troubledFor < maxOutageWait:
		c.postponed = append(group, c.postponed...)
		time.Sleep(afterFailure / 2) // or each new arrival would have the committer connect again
	case !db.Unavailable(err) && len(group) > 1:
		// One bad change must not fail the others.
		return errors.Join(c.commitGroup(group[:len(group)/2:len(group)/2]), c.commitGroup(group[len(group)/2:]))
	default:
		c.answer(group, err)
	}
	return err
}

// answer tells a group how its transaction ended: at once, unless the relay is busy.
//
// A sender that gets its answer sends the next webhook, which competes for the processors with the attempts just started.
// Deliveries would then fall behind, and each one that must wait for a slot costs an extra write.
func (c *committer) answer(group []*change, err error) {
	tell := func() {
		for _, change := range group {
			change.done <- err
		}
	}
	if len(group)+len(c.store.changes) < busyGroup {
		tell()
	} else {
		time.AfterFunc(headStart, tell)
	}
}

// transact commits a group, and tries again at once where that can help.
func (c *committer) transact(group []*change) (tx *groupTx, err error) {
	for try := range maxTries {
		tx, err = c.commit(group, try == 0)
		switch {
		case errors.Is(err, errEvicted):
			c.store.config.Logger.Warn("the other nodes took this one for dead, so it joins them anew")
			if err := c.store.join(c.store.running); err != nil {
				return nil, err
			}
		case errors.Is(err, db.ErrWrongAssumption), db.Conflict(err):
		case try == 0 && err != nil && isInternalError(err):
			// The next try leaves out the destinations that no change of the group needs, in case the fault lies in one.
		case try == 0 && db.Unavailable(err) && c.store.DB().Shared() && c.store.health.busyFor() < time.Second:
			// The connection may have died while it was idle.
		default:
			return tx, err
		}
	}
	return nil, err
}

// untilNextWork returns how long the committer may sleep if nothing arrives or ends.
func (c *committer) untilNextWork() time.Duration {
	now, sleep := c.store.Now(), time.Hour
	for _, d := range c.destinations {
		if at := c.nextWork(d, now); !at.IsZero() {
			sleep = min(sleep, at.Sub(now))
		}
	}
	for _, change := range c.postponed {
		if d := c.destinations[change.destination()]; d != nil {
			sleep = min(sleep, time.Until(d.busyUntil))
		} else {
			return 0
		}
	}
	return sleep
}
