package health

import (
	"fmt"
	"maps"
	"slices"

	"relay/internal/rules"
	"relay/internal/store"
	"relay/internal/terminal"
	"relay/internal/webhook"
)

// sources returns the state of each source, and adds their concerns.
func (a *assessment) sources() ([]Source, error) {
	states, err := a.store.Sources(a.ctx)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(states, func(name string, state store.Source) bool { return a.set.Sources[name] == nil && state.Rejected == 0 })
	names := slices.AppendSeq(slices.Collect(maps.Keys(states)), maps.Keys(a.set.Sources))
	names = slices.DeleteFunc(names, func(name string) bool { return name == rules.AlertSource })
	slices.Sort(names)
	views := []Source{}
	for _, name := range slices.Compact(names) {
		state := states[name]
		view := Source{Name: name, LastAcceptedAt: state.LastAcceptedAt, Rejected: state.Rejected, PushedOut: state.Dropped}
		if err := a.checkRejected(&view); err != nil {
			return nil, err
		}
		if err := a.checkSilence(view); err != nil {
			return nil, err
		}
		views = append(views, view)
	}
	return views, nil
}

func (a *assessment) checkRejected(source *Source) (err error) {
	if source.Rejected == 0 {
		return nil
	}
	if source.RejectedSince, source.LastRejection, err = a.rows.Rejections(a.ctx, source.Name); err != nil {
		return err
	}
	var lost string
	if source.PushedOut > 0 {
		lost = "Newer ones have pushed out " + count(source.PushedOut, "other")
	}
	a.add(Concern{
		Kind: KindRejected, Name: source.Name, Since: source.RejectedSince, Count: source.Rejected,
		Title:  fmt.Sprintf("%s rejected %s", source.Name, count(source.Rejected, "request")),
		Detail: sentences(labelled("The latest", source.LastRejection), lost),
		Next: fmt.Sprintf("If they are junk: relay erase --status rejected --source %s. "+
			"If the provider sent them, correct the secret, then: relay replay --rejected --source %[1]s", source.Name),
	})
	return nil
}

func (a *assessment) checkSilence(source Source) error {
	declared := a.set.Sources[source.Name]
	if declared == nil || declared.ExpectEvery == 0 || a.now.Sub(source.LastAcceptedAt) < declared.ExpectEvery {
		return nil
	}
	incident, err := a.incident(webhook.AlertSourceSilent, source.Name)
	if err != nil || incident.Since.IsZero() {
		return err
	}
	silence, err := SilenceOf(a.ctx, a.store, incident, source.LastAcceptedAt)
	if err != nil || !silence.Exceeds(declared.ExpectEvery, a.now) {
		return err
	}
	a.add(Concern{
		Kind: KindSilent, Name: source.Name, Since: silence.Since,
		Title:  source.Name + " is silent",
		Detail: fmt.Sprintf("It has had no event for %s, and one is expected every %s.", terminal.Span(a.now.Sub(silence.Since)), terminal.Span(declared.ExpectEvery)),
		Next:   "Check the webhook's settings at the provider.",
	})
	return nil
}
