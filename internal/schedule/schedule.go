// Package schedule decides which deliveries may start: slots, rate, pause, outage and order.
// It uses neither the database nor a clock: callers pass in the state and the time.
package schedule

import "time"

// rateSlack is how late a start may be without delaying the next one.
// It lets one transaction make several starts under a high rate.
const rateSlack = 10 * time.Millisecond

// Limits say how a destination may be called. The zero value allows nothing.
type Limits struct {
	Concurrency int
	// Spacing is the least time between starts, or 0.
	Spacing time.Duration
	// Lease is how long a worker has to answer an attempt. It is set only for a pull destination.
	Lease time.Duration
	// Outage says whether to probe the destination while it is down.
	Outage bool
	// ProbeInterval is the time between probes. With 0 it is 5 s.
	ProbeInterval time.Duration
}

func (l Limits) probeInterval() time.Duration {
	if l.ProbeInterval == 0 {
		return 5 * time.Second
	}
	return l.ProbeInterval
}

// State is what all nodes know about how a destination is being called.
type State struct {
	Paused  bool
	Running int64
	// NextStart is the earliest start that the rate, or the probing in an outage, allows.
	NextStart time.Time
	// DownSince is set during an outage, and RecoveredAt is when the last one ended.
	DownSince, RecoveredAt time.Time
	// Unanswered holds the IDs, 8 bytes each, of the deliveries that have gone unanswered since the last answer.
	Unanswered []byte
}

// Down reports whether the destination gets only probes.
func (s *State) Down(limits Limits) bool { return limits.Outage && !s.DownSince.IsZero() }

// spacing is the time between starts, or 0 if they need none.
func (s *State) spacing(limits Limits) time.Duration {
	if s.Down(limits) {
		return max(limits.Spacing, limits.probeInterval())
	}
	return limits.Spacing
}

// Slots returns how many more attempts may be under way.
func (s *State) Slots(limits Limits) int {
	if s.Paused {
		return 0
	}
	return max(limits.Concurrency-int(s.Running), 0)
}

// Opens returns the earliest time of the next start, or zero if starts need no spacing.
func (s *State) Opens(limits Limits, now time.Time) time.Time {
	spacing := s.spacing(limits)
	if spacing == 0 {
		return time.Time{}
	}
	// NextStart may have been set under a slower rate, so wait no longer than the current spacing.
	return Earliest(Latest(s.NextStart, now.Add(-rateSlack)), now.Add(spacing))
}

// Room returns how many attempts may start at now.
func (s *State) Room(limits Limits, now time.Time) int {
	opens := s.Opens(limits, now)
	switch {
	case opens.IsZero():
		return s.Slots(limits)
	case opens.After(now):
		return 0
	}
	return min(s.Slots(limits), 1+int(now.Sub(opens)/s.spacing(limits)))
}

// Pace counts one start at now against the rate.
func (s *State) Pace(limits Limits, now time.Time) {
	if spacing := s.spacing(limits); spacing > 0 {
		s.NextStart = s.Opens(limits, now).Add(spacing)
	}
}

// Earliest returns the earlier of two times. The zero time counts as never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Latest returns the later of two times.
func Latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
