package alert

import "relay/internal/webhook"

// fileState says whether a node's rules file can be loaded.
type fileState int

const (
	unreported fileState = iota
	valid
	invalid
)

// checkRulesFile acts only when this node's rules file becomes invalid, or valid again.
// That way, a bad file that reaches the nodes one after another raises only one alert.
func (r *round) checkRulesFile() (err error) {
	state := valid
	if r.state.Err != nil {
		state = invalid
	}
	incident := r.incident(webhook.AlertRulesInvalid, "")
	switch reported := !incident.Since.IsZero(); {
	case state == r.rulesFile:
	case state == valid && reported:
		err = r.end(incident)
	case state == invalid && !reported && r.listening:
		a := alert{Type: incident.Type, Reason: r.state.Err.Error()}
		a.Text = "The rules file is not valid, so the old rules stay in force" + because(a.Reason)
		err = r.raise(restarted(incident, r.now), a)
	}
	if err == nil {
		r.rulesFile = state
	}
	return err
}
