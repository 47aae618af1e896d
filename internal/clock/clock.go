// Package clock keeps the time that IDs and timers use. It follows the database's clock, which all nodes
// share. Between readings it runs on the local monotonic clock, so that a step (a sudden jump) of the
// database's clock disturbs neither IDs nor timers.
package clock

import (
	"sync"
	"time"
)

const (
	// stepSize is the smallest disagreement with the database that counts as a step of its clock.
	stepSize = time.Second
	// trustAfter is how long a step forward must last to be followed.
	trustAfter = 30 * time.Second
	// After a step back, the clock loses one part in slewRatio until the database has caught up.
	slewRatio = 100
	// Two healthy clocks drift apart by less than one part in driftRatio.
	driftRatio = 5000
)

// Reading is the database's time at some moment between Asked and Answered, which are local times from [time.Now].
type Reading struct {
	Time, Asked, Answered time.Time
}

// Clock is never behind the database's clock, and less than a round trip ahead of it, except after a step.
// It is safe for concurrent use.
type Clock struct {
	mu sync.Mutex
	// The clock showed base at the local time baseAt.
	base, baseAt time.Time
	// ahead is what [Clock.Ahead] returns.
	ahead time.Duration
	// behindSince is when a step forward was first seen.
	behindSince time.Time
}

// New returns a clock that is ahead of a reading by the given time. A node that starts
// after a step needs that, to agree with the other nodes and with the stored IDs.
func New(r Reading, ahead time.Duration) *Clock {
	return &Clock{base: r.Time.Add(ahead), baseAt: r.Asked, ahead: ahead}
}

// Now returns the time, in whole microseconds as it is stored.
func (c *Clock) Now() time.Time { return c.At(time.Now()) }

// At returns what the clock shows at a local time.
func (c *Clock) At(local time.Time) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.UnixMicro(c.base.Add(local.Sub(c.baseAt)).UnixMicro()).UTC()
}

// Ahead returns by how much the clock leads the database's. It is 0 unless the database's clock has stepped.
func (c *Clock) Ahead() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ahead
}

// Observe corrects the clock by a reading.
func (c *Clock) Observe(r Reading) {
	c.mu.Lock()
	defer c.mu.Unlock()
	elapsed := r.Asked.Sub(c.baseAt)
	shown := c.base.Add(elapsed)
	// The database read its clock somewhere within the round trip, so this clock's lead is between these two.
	minLead := shown.Sub(r.Time)
	maxLead := minLead + r.Answered.Sub(r.Asked)

	var correction time.Duration
	behindSince := time.Time{}
	switch {
	case maxLead < -stepSize && (c.behindSince.IsZero() || r.Asked.Sub(c.behindSince) < trustAfter):
		// The database has stepped forward. That may be undone, so it is not followed yet.
		if behindSince = c.behindSince; behindSince.IsZero() {
			behindSince = r.Asked
		}
		c.ahead = minLead
	case minLead > stepSize:
		// The database has stepped back. Time must not do so, and runs slow instead.
		correction = -elapsed / slewRatio
		c.ahead = minLead + correction
	case maxLead < 0:
		// This clock is certainly behind, and catches up at once.
		correction, c.ahead = -minLead, 0
	default:
		// A slow answer is a less exact reading, so it moves the clock forward no further than drift could explain.
		correction, c.ahead = min(-minLead, elapsed/driftRatio), 0
	}
	c.base, c.baseAt, c.behindSince = shown.Add(correction), r.Asked, behindSince
}
