package health

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"relay/internal/rules"
	"relay/internal/store"
	"relay/internal/webhook"
)

// destinationFacts is what has been read about one destination.
type destinationFacts struct {
	store.Destination
	// to is nil if the destination is not in the rules.
	to            *rules.Destination
	activity      activity
	oldestPending webhook.ID
	// firstFailed and lastFailed are the oldest and the newest failed delivery, if there are any.
	firstFailed, lastFailed failure
	// unresolved is a recent failure whose delivery has not succeeded since. It is read only if a large share of attempts failed.
	unresolved failure
}

// A failure is a delivery that has not succeeded, with its latest attempt.
type failure struct {
	delivery webhook.Delivery
	attempt  webhook.Attempt
}

func (f failure) at() time.Time { return cmp.Or(f.attempt.StartedAt, f.delivery.ID.Time()) }

func (f failure) cause() string {
	// An event that was set aside has no output either, but its rule is not to blame.
	setAside := f.delivery.Code == webhook.CodeDamaged || f.delivery.Code == webhook.CodeCrashing
	if f.delivery.Unevaluated && !setAside {
		return "the jq of the rule " + f.delivery.Rule + " failed"
	}
	return f.delivery.Cause()
}

func (a *assessment) readFailure(id webhook.ID) (f failure, err error) {
	if id == 0 {
		return f, nil
	}
	if f.delivery, f.attempt, err = a.rows.LastAttempt(a.ctx, id); err != nil {
		return f, err
	}
	f.delivery.Reason, err = a.unquoted(f.delivery.Code, f.delivery.Reason)
	return f, err
}

// destinations returns the state of each destination, and adds their concerns.
func (a *assessment) destinations() ([]Destination, error) {
	states, err := a.store.Destinations(a.ctx)
	if err != nil {
		return nil, err
	}
	activities, err := a.rows.Activity(a.ctx, a.now.Add(-LongestWindow))
	if err != nil {
		return nil, err
	}
	names := slices.Collect(maps.Keys(a.set.Destinations))
	for name, state := range states {
		if a.set.Destinations[name] == nil && (state.Pending > 0 || state.Failed > 0 || state.Paused) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	views := []Destination{}
	for _, name := range names {
		d := &destinationFacts{Destination: states[name], to: a.set.Destinations[name], activity: activities[name]}
		d.Name = name
		if d.LastProblem, err = a.unquoted(d.LastCode, d.LastProblem); err != nil {
			return nil, err
		}
		if err := a.readDeliveries(d); err != nil {
			return nil, err
		}
		if err := a.checkDestination(d); err != nil {
			return nil, err
		}
		a.checkFailed(d)
		views = append(views, d.view(a.now))
	}
	return views, nil
}

// readDeliveries finds the deliveries that explain a destination's state. One with none pending or failed costs no query.
func (a *assessment) readDeliveries(d *destinationFacts) (err error) {
	if d.Pending > 0 {
		if d.oldestPending, err = a.rows.OldestPending(a.ctx, d.Name, d.Pending); err != nil {
			return err
		}
	}
	if d.Failed > 0 {
		oldest, newest, err := a.rows.FailedRange(a.ctx, d.Name, d.Failed)
		if err != nil {
			return err
		}
		if d.firstFailed, err = a.readFailure(oldest); err != nil {
			return err
		}
		if d.lastFailed, err = a.readFailure(newest); err != nil {
			return err
		}
	}
	recent := d.activity.recent(a.now)
	if !largeShareFailed(recent) {
		return nil
	}
	if d.Pending > 0 {
		retry, err := a.rows.NextRetry(a.ctx, d.Name)
		if err != nil {
			return err
		}
		if d.unresolved, err = a.readFailure(retry); err != nil {
			return err
		}
	}
	if d.unresolved.delivery.ID == 0 && recent.GivenUp > 0 && !d.lastFailed.delivery.Unevaluated {
		d.unresolved = d.lastFailed
	}
	return nil
}

func (d *destinationFacts) state() DestinationState {
	switch {
	case d.to == nil:
		return StateMissing
	case d.Paused:
		return StatePaused
	case d.Down(d.to.Limits()):
		return StateDown
	case !d.FailingSince.IsZero():
		return StateFailing
	case d.unresolved.delivery.ID != 0:
		return StateDegraded
	default:
		return StateOK
	}
}

func (d *destinationFacts) view(now time.Time) Destination {
	recent := d.activity.recent(now)
	view := Destination{
		Name: d.Name, State: d.state(), Pending: d.Pending, Running: d.Running, Failed: d.Failed,
		OldestPendingAt: store.Time(int64(d.oldestPending)), FailingSince: d.FailingSince, LastSuccessAt: d.LastSuccess,
		LastProblem:    cmp.Or(d.problem(), d.unresolved.cause()),
		RecentAttempts: recent.Successes + recent.Failures, RecentFailures: recent.Failures,
	}
	if d.to != nil {
		view.Kind, view.Address = d.to.Kind(), d.to.Address
	}
	if d.Failed > 0 {
		view.FailedSince, view.LastFailure = d.firstFailed.at().UTC(), d.lastFailed.cause()
	}
	return view
}

func (d *destinationFacts) problem() string { return d.LastCode.Cause(d.LastProblem) }
