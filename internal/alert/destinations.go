package alert

import (
	"errors"
	"fmt"
	"time"

	"relay/internal/store"
	"relay/internal/webhook"
)

// failingAfter is how long a destination must have failures and no success before it gets an alert.
const failingAfter = 5 * time.Minute

// checkDestinations raises an alert when a destination keeps failing, and another when it recovers.
// Between the two, the incident's Since holds the start of the failures.
func (r *round) checkDestinations() error {
	destinations, err := r.store.Destinations(r.ctx)
	if err != nil {
		return err
	}
	for key, incident := range r.incidents {
		// A destination that retention has removed has not recovered, so it gets no alert.
		if _, known := destinations[key.Name]; key.Type == webhook.AlertDestinationFailing && !known && !incident.Since.IsZero() {
			err = errors.Join(err, r.end(incident))
		}
	}
	for name, d := range destinations {
		incident := r.incident(webhook.AlertDestinationFailing, name)
		switch reported := !incident.Since.IsZero(); {
		case reported && !incident.Since.Equal(d.TroubledSince):
			a := alert{Type: webhook.AlertDestinationRecovered, Destination: name, Since: incident.Since}
			a.Text = fmt.Sprintf("The destination %s accepts deliveries again, after %s of failures.", name, elapsed(a.Since, r.now))
			incident.Since = time.Time{}
			err = errors.Join(err, r.raise(incident, a))
		case !reported && r.listening && r.state.Set.Destinations[name] != nil &&
			!d.TroubledSince.IsZero() && r.now.Sub(d.TroubledSince) >= failingAfter:
			err = errors.Join(err, r.raiseFailing(incident, d))
		}
	}
	return err
}

func (r *round) raiseFailing(incident store.Incident, d store.Destination) error {
	failure, err := r.history.Delivery(r.ctx, d.TroubledBy)
	if err != nil {
		return err
	}
	a := alert{Type: incident.Type, Destination: d.Name, Delivery: failure.ID, Reason: d.LastCode.Text(), Since: d.TroubledSince}
	a.Text = fmt.Sprintf("The destination %s has had failures and no success for %s%s. Deliveries waiting: %d.",
		d.Name, elapsed(a.Since, r.now), because(a.Reason), d.Pending)
	incident.Since = d.TroubledSince
	return r.raise(incident, a)
}
