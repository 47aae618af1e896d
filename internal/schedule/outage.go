package schedule

import (
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"relay/internal/webhook"
)

const (
	// outageAfter is how many different deliveries in a row must go unanswered before a destination is down.
	outageAfter = 10
	// Deliveries from before the last recovery may be the very ones that made a healthy service
	// look down. So it takes leftoverDiscount of these leftovers to count as one, and their retries do not count.
	leftoverDiscount = 10
)

// Change is what an attempt did to a destination's outage.
type Change int

// The changes.
const (
	Unchanged Change = iota
	WentDown
	Recovered
)

// Answered notes an attempt that showed the service to be there, whatever it said.
func (s *State) Answered(limits Limits, now time.Time) Change {
	if s.Unanswered = nil; s.DownSince.IsZero() {
		return Unchanged
	}
	s.DownSince, s.RecoveredAt = time.Time{}, now
	s.NextStart = Earliest(s.NextStart, now.Add(limits.Spacing))
	return Recovered
}

// Unreachable notes an attempt that did not reach the service. d is the delivery as it was before the attempt.
func (s *State) Unreachable(limits Limits, d *webhook.Delivery, now time.Time) Change {
	leftover := func(id webhook.ID) bool { return !id.Time().After(s.RecoveredAt) }
	if !limits.Outage {
		s.Unanswered, s.DownSince = nil, time.Time{}
		return Unchanged
	}
	if !s.DownSince.IsZero() || leftover(d.ID) && d.Tries > 0 {
		return Unchanged
	}
	var run []webhook.ID
	for packed := range slices.Chunk(s.Unanswered, 8) {
		run = append(run, webhook.ID(binary.BigEndian.Uint64(packed)))
	}
	if slices.Contains(run, d.ID) {
		return Unchanged
	}
	s.Unanswered = binary.BigEndian.AppendUint64(slices.Clip(s.Unanswered), uint64(d.ID))
	evidence := 0
	for _, id := range append(run, d.ID) {
		if leftover(id) {
			evidence++
		} else {
			evidence += leftoverDiscount
		}
	}
	if evidence < outageAfter*leftoverDiscount {
		return Unchanged
	}
	s.DownSince, s.NextStart = now, Latest(s.NextStart, now.Add(limits.probeInterval()))
	return WentDown
}

// Probe picks the delivery that is likeliest to show a service to be up, or nil if none may go.
//
// That is the newest one never tried, since the others may fail because of their payloads. Next comes
// the retry that is due first, even ahead of its time, so that a service is always probed.
func Probe(waiting []*webhook.Delivery, now time.Time) *webhook.Delivery {
	waiting = slices.DeleteFunc(slices.Clone(waiting), func(d *webhook.Delivery) bool { return d.Tries == 0 && d.DueAt.After(now) })
	if len(waiting) == 0 {
		return nil
	}
	return slices.MinFunc(waiting, func(a, b *webhook.Delivery) int {
		if a.Tries == 0 && b.Tries == 0 {
			return cmp.Compare(b.ID, a.ID)
		}
		return cmp.Or(cmp.Compare(min(a.Tries, 1), min(b.Tries, 1)), ByDue(a, b))
	})
}
