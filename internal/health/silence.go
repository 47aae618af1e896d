package health

import (
	"cmp"
	"context"
	"time"

	"relay/internal/store"
)

// Silence is the time since a source's last event, new or repeated.
type Silence struct {
	// Since is the time of that event. If there was none, it is when the relay first saw the source's expect_every.
	Since time.Time
	// From is the time that expect_every counts from. It is never before the relay first saw that setting.
	From time.Time
	// Alerted says that this silence has had its alert.
	Alerted bool
}

// SilenceOf works out a source's silence from its incident of the type source.silent. The incident's Since
// is when the relay first saw the source's expect_every or, after an alert, when the source became overdue.
func SilenceOf(ctx context.Context, stored *store.Store, incident store.Incident, lastAccepted time.Time) (Silence, error) {
	heard, err := stored.LastHeard(ctx, incident.Name)
	heard = cmp.Or(heard, lastAccepted) // lastAccepted is less exact, but retention does not remove it
	if heard.After(incident.Since) {
		return Silence{Since: heard, From: heard}, err
	}
	return Silence{Since: cmp.Or(heard, incident.Since), From: incident.Since, Alerted: incident.Alerts > 0}, err
}

// Exceeds reports whether the source is overdue.
func (s Silence) Exceeds(expectEvery time.Duration, now time.Time) bool {
	return s.Alerted || now.Sub(s.From) >= expectEvery
}
