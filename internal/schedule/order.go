package schedule

import (
	"cmp"
	"math/big"
	"time"

	"relay/internal/webhook"
)

// debounceLimit bounds the wait of a key whose events keep coming, as a multiple of its debounce.
const debounceLimit = 10

// ByDue orders the deliveries of a queue.
func ByDue(a, b *webhook.Delivery) int {
	return cmp.Or(a.DueAt.Compare(b.DueAt), cmp.Compare(a.ID, b.ID))
}

// ByArrival orders the deliveries of an order key.
func ByArrival(a, b *webhook.Delivery) int {
	return cmp.Or(cmp.Compare(a.Event, b.Event), cmp.Compare(a.ID, b.ID))
}

// Age says which of two events of an order key is the newer.
type Age struct {
	Version string
	Event   webhook.ID
}

// AgeOf returns the age of a delivery's event.
func AgeOf(d *webhook.Delivery) Age { return Age{d.Version, d.Event} }

// Compare orders by version, then by arrival. It is negative if a is the older.
func (a Age) Compare(b Age) int {
	if a.Version != b.Version {
		mine, hasMine := new(big.Rat).SetString(a.Version)
		other, hasOther := new(big.Rat).SetString(b.Version)
		if hasMine && hasOther && mine.Cmp(other) != 0 {
			return mine.Cmp(other)
		}
	}
	return cmp.Compare(a.Event, b.Event)
}

// Stale reports whether d must be skipped, because its key has already attempted a newer event.
func Stale(d *webhook.Delivery, attempted Age) bool {
	return d.Version != "" && attempted.Version != "" && AgeOf(d).Compare(attempted) < 0
}

// DebouncedUntil returns when a delivery that arrives now is due. Its key has been holding deliveries back since unsentSince.
func DebouncedUntil(debounce time.Duration, unsentSince, now time.Time) time.Time {
	return Earliest(now.Add(debounce), unsentSince.Add(debounceLimit*debounce)).Truncate(time.Microsecond)
}
