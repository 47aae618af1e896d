package store

import (
	"slices"

	"relay/internal/schedule"
	"relay/internal/webhook"
)

// maxDebounced bounds the deliveries of one key that a transaction compares.
const maxDebounced = 10_000

func debounced(d *Delivery) bool { return d.Debounce > 0 }

// mayBeSuperseded reports whether the first in line is debounced, and a later
// event has joined the key. Only then is the rest of the line worth reading.
func (k *orderKey) mayBeSuperseded() bool {
	if !slices.ContainsFunc(k.members, debounced) {
		return false
	}
	line := k.queued()
	if len(line) == 0 {
		return false
	}
	first, last := slices.MinFunc(line, byArrival), slices.MaxFunc(line, byArrival)
	return debounced(first) && max(k.lastEvent, last.Event) > first.Event
}

// readBeyond reports whether the key's deliveries have been read beyond d. If not, d must not be skipped,
// or a later delivery could become the head ahead of those that are unread.
func (k *orderKey) readBeyond(d *Delivery) bool { return k.blockedFrom == 0 || d.Event < k.blockedFrom }

// debounce skips all that a newer event supersedes, and after an arrival starts the quiet time again.
func (tx *Tx) debounce(key *orderKey, line []*Delivery) {
	line = slices.DeleteFunc(line, func(d *Delivery) bool { return d.Status != webhook.Pending })
	if len(line) == 0 {
		return
	}
	newest := slices.MaxFunc(line, func(a, b *Delivery) int { return schedule.AgeOf(&a.Delivery).Compare(schedule.AgeOf(&b.Delivery)) })
	restart := key.arrived != nil && debounced(key.arrived)
	if restart {
		key.unsentSince = schedule.Earliest(key.unsentSince, tx.Now)
	}
	for _, d := range line {
		switch {
		case d.Stage == webhook.Running || !debounced(d):
		case d.Event != newest.Event && key.readBeyond(d):
			tx.end(d, webhook.Skipped, webhook.CodeDebounced, "debounced: superseded by "+newest.Key())
		case restart && d.Tries == 0:
			d.DueAt = schedule.DebouncedUntil(d.Debounce, key.unsentSince, tx.Now)
		}
	}
}
