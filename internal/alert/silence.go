package alert

import (
	"errors"
	"fmt"
	"time"

	"relay/internal/health"
	"relay/internal/store"
	"relay/internal/webhook"
)

// checkSilence raises one alert for each silence that outlasts a source's expect_every. Only a new event
// ends a silence. See [health.SilenceOf] for what the incident's Since means.
func (r *round) checkSilence() (err error) {
	for key, incident := range r.incidents {
		if source := r.state.Set.Sources[key.Name]; key.Type == webhook.AlertSourceSilent &&
			(source == nil || source.ExpectEvery == 0) && r.sameRules && !incident.Since.IsZero() {
			err = errors.Join(err, r.end(incident))
		}
	}
	var sources map[string]store.Source
	for name, source := range r.state.Set.Sources {
		if source.ExpectEvery == 0 {
			continue
		}
		if sources == nil {
			var readErr error
			if sources, readErr = r.store.Sources(r.ctx); readErr != nil {
				return errors.Join(err, readErr)
			}
		}
		err = errors.Join(err, r.checkSource(name, source.ExpectEvery, sources[name].LastAcceptedAt))
	}
	return err
}

func (r *round) checkSource(name string, expectEvery time.Duration, lastAccepted time.Time) error {
	incident := r.incident(webhook.AlertSourceSilent, name)
	if incident.Since.IsZero() {
		return r.update(restarted(incident, r.now))
	}
	silence, err := health.SilenceOf(r.ctx, r.store, incident, lastAccepted)
	if err != nil || !r.listening || silence.Alerted || !silence.Exceeds(expectEvery, r.now) {
		return err
	}
	a := alert{Type: incident.Type, Source: name, Since: silence.Since}
	a.Text = fmt.Sprintf("The source %s has had no event for %s, which is longer than its expect_every.", name, elapsed(a.Since, r.now))
	incident.Since = silence.From.Add(expectEvery)
	return r.raise(incident, a)
}
