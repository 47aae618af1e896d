package alert

import (
	"errors"
	"slices"
	"time"

	"relay/internal/health"
	"relay/internal/rules"
	"relay/internal/store"
	"relay/internal/webhook"
)

const (
	// concernInterval is how often the concerns are checked.
	concernInterval = 5 * time.Second
	// A concern gets its alert once it has lasted for confirmAfter. Its incident ends once
	// it has been gone for overAfter, so that one which comes and goes alerts once.
	confirmAfter = 10 * time.Second
	overAfter    = 10 * time.Minute
	// seenRefresh is how often an incident records that its concern is still there.
	seenRefresh = time.Minute
)

// checkHealth is the River job that checks the concerns.
type checkHealth struct{}

func (checkHealth) Kind() string { return "check_health" }

// checkConcerns raises the alerts that concerns ask for, and ends the incidents of concerns that are gone.
func (r *round) checkConcerns() error {
	status, err := r.health.StatusAt(r.ctx, r.now)
	if err != nil || status.Incomplete {
		return err
	}
	present := map[store.IncidentKey]bool{}
	for _, concern := range status.Concerns {
		if concern.Alert != "" {
			incident := r.incident(concern.Alert, concern.Name)
			present[incident.IncidentKey] = true
			err = errors.Join(err, r.checkConcern(incident, concern))
		}
	}
	for key, incident := range r.incidents {
		if !incident.SeenAt.IsZero() && !present[key] && (incident.Alerts == 0 || r.now.Sub(incident.SeenAt) >= overAfter) {
			incident.SeenAt = time.Time{}
			err = errors.Join(err, r.end(incident))
		}
	}
	return err
}

func (r *round) checkConcern(incident store.Incident, concern health.Concern) error {
	unseenFor := r.now.Sub(incident.SeenAt)
	incident.SeenAt = r.now
	ofDestination := slices.Contains(destinationAlerts, concern.Alert)
	switch {
	case incident.Since.IsZero():
		return r.update(restarted(incident, concern.Since))
	case incident.Alerts == 0 && r.listening && unseenFor >= confirmAfter && (!ofDestination || r.deservesAlert(concern.Name)):
		a := alert{Type: concern.Alert, Source: concern.Name, Count: concern.Count, Since: incident.Since}
		if ofDestination {
			a.Source, a.Destination = "", concern.Name
		} else if concern.Alert == webhook.AlertCertificateFailing {
			a.Source, a.Domain = "", concern.Name
		}
		if concern.Code != "" {
			a.Reason = concern.Code.Text()
		}
		a.Text = concern.Summary()
		return r.raise(incident, a)
	case unseenFor >= seenRefresh:
		return r.update(incident)
	}
	return nil
}

// destinationAlerts are the types for concerns about a destination. Any other is about a source, or the certificate.
var destinationAlerts = []string{webhook.AlertDestinationDegraded, webhook.AlertDestinationBacklog}

// deservesAlert reports whether a concern about a destination is worth an alert. It is not if it follows
// from a failure that has had its own alert, or if the destination receives nothing but alerts.
func (r *round) deservesAlert(destination string) bool {
	failing := r.incident(webhook.AlertDestinationFailing, destination)
	if !failing.Since.IsZero() || r.now.Sub(failing.AlertedAt) < health.LongestWindow {
		return false
	}
	if slices.ContainsFunc(destinationAlerts, func(alertType string) bool { return r.incident(alertType, destination).Alerts > 0 }) {
		return false
	}
	return slices.ContainsFunc(r.state.Set.Rules, func(rule *rules.Rule) bool {
		return slices.Contains(rule.To, destination) && !slices.Equal(rule.Sources, []string{rules.AlertSource})
	})
}
