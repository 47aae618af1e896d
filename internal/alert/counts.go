package alert

import (
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"relay/internal/store"
	"relay/internal/store/query"
	"relay/internal/webhook"
)

// pauses are the shortest times between summaries, by type of alert. The last pause repeats.
// After twice that time without an alert, the next occurrence starts again from the first.
var pauses = map[string][]time.Duration{
	webhook.AlertDeliveryFailed: {time.Minute, 5 * time.Minute, 25 * time.Minute, time.Hour},
	// Anyone can cause rejections, so these pauses are long. Without reminders, earlier junk would hide a wrong secret.
	webhook.AlertSourceRejecting: {time.Hour, 6 * time.Hour, 24 * time.Hour},
}

// checkCounts reports the first failed delivery or rejected request at once, and later ones in summaries.
func (r *round) checkCounts() (err error) {
	for _, incident := range r.incidents {
		if incident.Unreported == 0 {
			continue
		}
		if !r.listening {
			// A rule that is added later should get no alerts for what is long past.
			err = errors.Join(err, r.update(incident))
			continue
		}
		waits, quiet := pauses[incident.Type], r.now.Sub(incident.AlertedAt)
		if quiet >= 2*waits[len(waits)-1] {
			incident.Alerts = 0
		}
		if incident.Alerts == 0 || quiet >= waits[min(int(incident.Alerts), len(waits))-1] {
			err = errors.Join(err, r.raiseCount(incident))
		}
	}
	return err
}

func (r *round) raiseCount(incident store.Incident) error {
	if incident.Type == webhook.AlertSourceRejecting {
		return r.raise(incident, rejecting(incident))
	}
	failure, err := r.history.Delivery(r.ctx, incident.Example)
	if err != nil {
		return err
	}
	retryNote, err := r.retryNote(incident.Example)
	if err != nil {
		return err
	}
	// Erasing an event does not erase alerts about it, so the reason is the code's text, which quotes no payload.
	a := alert{
		Type: incident.Type, Rule: incident.Rule, Destination: incident.Name, Count: incident.Unreported,
		Source: failure.Source, EventID: failure.EventID, Delivery: failure.ID, Reason: incident.Code.Text() + retryNote,
	}
	a.Text = fmt.Sprintf("%s of the rule %s to %s failed%s. See: relay deliveries --status failed --rule %[2]s",
		counted(incident, "delivery", "deliveries"), a.Rule, a.Destination, because(a.Reason))
	return r.raise(incident, a)
}

// retryNote says why a delivery got no further attempt. It is "" unless the delivery failed because of its last attempt.
func (r *round) retryNote(id webhook.ID) (string, error) {
	d, last, err := query.New(r.store).LastAttempt(r.ctx, id)
	if err != nil || d.Status != webhook.Failed || d.Attempts == 0 || last.Code != d.Code {
		return "", err
	}
	rule, to := r.state.Set.Rule(d.Rule), r.state.Set.Destinations[d.Destination]
	switch {
	case rule == nil || to == nil:
		return "", nil
	case d.Tries > rule.Retry.Retries && !to.NoRetry.Has(last.StatusCode):
		return " (no retries left)", nil
	}
	return " (not retried)", nil
}

// rejecting returns the alert about rejected requests. It leaves the reason out, since it may quote the request.
func rejecting(incident store.Incident) alert {
	a := alert{Type: incident.Type, Source: incident.Name, Count: incident.Unreported, Request: incident.Example.Request()}
	a.Text = fmt.Sprintf("The source %s rejected %s. See why: relay requests --status rejected --source %[1]s",
		a.Source, counted(incident, "request", "requests"))
	return a
}

// counted spells the unreported count, as in "1 delivery" or "2,500 more deliveries".
func counted(incident store.Incident, one, many string) string {
	number := humanize.Comma(incident.Unreported)
	if incident.Alerts > 0 {
		number += " more"
	}
	return number + " " + english.PluralWord(int(incident.Unreported), one, many)
}

func because(reason string) string {
	if reason == "" {
		return ""
	}
	return ": " + quote(reason)
}
