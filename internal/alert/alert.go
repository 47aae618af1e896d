// Package alert raises alerts, as events of the built-in source "relay".
//
// The store records each cause of an alert in the transaction where it happens. Every
// node checks those records once a second, writes the alerts that are due, and runs the
// rules on them. If several nodes write the same alert, the store keeps only the first.
// This is not a River job, since River starts no periodic job for many seconds after its
// leader has died.
//
// Concerns from package health cost more to find and are less urgent, so a River job checks those.
package alert

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"relay/internal/health"
	"relay/internal/history"
	"relay/internal/jobs"
	"relay/internal/rules"
	"relay/internal/store"
)

const (
	checkInterval = time.Second
	// idleInterval replaces checkInterval while no rule takes alerts. Old incidents must still be cleared then.
	idleInterval = 15 * time.Second
	checkTimeout = 30 * time.Second
)

// Watcher raises alerts. Each node runs one.
type Watcher struct {
	store   *store.Store
	rules   *rules.Live
	history *history.Reader
	health  *health.Monitor
	logger  *slog.Logger
	// rulesFile is the state of this node's rules file, as it was last reported.
	rulesFile fileState
}

// New returns a Watcher, and adds its job to the store's River client, which must not have started.
func New(stored *store.Store, live *rules.Live, monitor *health.Monitor, logger *slog.Logger) *Watcher {
	// Viewers can read alerts, so an alert holds no event ID that is hidden from them.
	reader := history.New(stored, live).For(history.Access{Guarded: true})
	w := &Watcher{store: stored, rules: live, history: reader, health: monitor, logger: logger}
	jobs.Every(stored.Jobs(), concernInterval, checkHealth{}, func(ctx context.Context) error {
		return w.inRound(ctx, stored.Now(), (*round).checkConcerns)
	})
	return w
}

// Run raises alerts until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	ticker := time.NewTicker(checkInterval)
	defer ticker.Stop()
	var last time.Time
	for working := true; ctx.Err() == nil; {
		if listening(w.rules.Current()) || time.Since(last) >= idleInterval {
			last = time.Now()
			err := w.check(ctx, w.store.Now())
			if err != nil && working && ctx.Err() == nil {
				w.logger.Warn("alerts wait until they can be stored", "error", err)
			}
			working = err == nil
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

// listening reports whether a rule takes events of the source "relay".
func listening(set *rules.Set) bool {
	return slices.ContainsFunc(set.Rules, func(rule *rules.Rule) bool { return slices.Contains(rule.Sources, rules.AlertSource) })
}

// A round is one pass over the causes of alerts. All its checks see the same rules and the same time.
type round struct {
	*Watcher
	ctx       context.Context
	now       time.Time
	state     rules.State
	listening bool
	// sameRules says that all nodes run these rules. If not, a source that is missing here may exist on another node.
	sameRules bool
	incidents map[store.IncidentKey]store.Incident
}

// check raises the alerts that are due at now. If one check fails, the others still run.
func (w *Watcher) check(ctx context.Context, now time.Time) error {
	return w.inRound(ctx, now, func(r *round) error {
		return errors.Join(r.checkCounts(), r.checkDestinations(), r.checkSilence(), r.checkRulesFile())
	})
}

func (w *Watcher) inRound(ctx context.Context, now time.Time, check func(*round) error) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	r := &round{Watcher: w, ctx: ctx, now: now, state: w.rules.State()}
	r.listening = listening(r.state.Set)
	nodes, err := w.store.Nodes(ctx)
	if err != nil {
		return err
	}
	r.sameRules = !slices.ContainsFunc(nodes, func(node store.Node) bool { return node.RulesHash != r.state.Set.Hash })
	if !r.listening && !r.sameRules {
		return nil // another node may have a rule for the alerts that this one would drop
	}
	// Incidents are read first, so that no check compares an incident with state that is older than it.
	if r.incidents, err = w.store.Incidents(ctx); err != nil {
		return err
	}
	return check(r)
}

// incident returns the stored incident, or an empty one with that key.
func (r *round) incident(alertType, name string) store.Incident {
	key := store.IncidentKey{Type: alertType, Name: name}
	incident := r.incidents[key]
	incident.IncidentKey = key
	return incident
}

// update changes an incident without an alert.
func (r *round) update(incident store.Incident) error {
	return r.store.UpdateIncident(r.ctx, incident, nil, nil)
}

// end closes an incident without an alert.
func (r *round) end(incident store.Incident) error {
	return r.update(restarted(incident, time.Time{}))
}

// restarted returns an incident that begins at since, and has had no alert.
func restarted(incident store.Incident, since time.Time) store.Incident {
	incident.Since, incident.Alerts = since, 0
	return incident
}
