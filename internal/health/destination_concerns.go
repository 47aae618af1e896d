package health

import (
	"cmp"
	"fmt"
	"time"

	"relay/internal/schedule"
	"relay/internal/terminal"
	"relay/internal/webhook"
)

const (
	// failingAfter is how long a destination may go without a success after a failure.
	// It is longer than the default wait for a first retry, so one failure is no concern.
	failingAfter = 75 * time.Second
	// A queue is a concern once its first delivery has been due for queuedFor,
	// unless the whole queue will be sent within clearedBy of when that delivery became due.
	queuedFor = time.Minute
	clearedBy = 3 * time.Minute
	// retriedFor is the age at which a single delivery that keeps failing is a concern.
	retriedFor = 15 * time.Minute
)

// failingText says for how long and why attempts have failed, and is "" if the last one did not.
func (d *destinationFacts) failingText(now time.Time) string {
	if d.FailingSince.IsZero() {
		return ""
	}
	success := "It has had no success yet"
	if !d.LastSuccess.IsZero() {
		success = "Its last success was " + terminal.Span(now.Sub(d.LastSuccess)) + " ago"
	}
	return sentences(fmt.Sprintf("Attempts have failed for %s: %s", terminal.Span(now.Sub(d.FailingSince)), d.problem()), success)
}

// checkDestination adds the first concern that applies to a destination and its queue, if any.
func (a *assessment) checkDestination(d *destinationFacts) error {
	c := Concern{Name: d.Name, Count: d.Pending, Next: "Fix the service, and the relay goes on by itself. To see what waits: " + listPending(d.Name)}
	manyFailed := d.unresolved.delivery.ID != 0
	longFailing := !d.FailingSince.IsZero() && a.now.Sub(d.FailingSince) >= failingAfter
	switch state := d.state(); {
	case state == StateMissing && d.Pending > 0:
		c.Kind, c.Severity, c.Since = KindMissing, Critical, d.oldestPending.Time()
		c.Title, c.Detail = d.Name+" is not in the rules", sentences(waiting(d.Pending))
		c.Next = "Put it back in the rules, or: relay discard --pending --destination " + d.Name
	case state == StateMissing:
		return nil
	case state == StatePaused:
		c.Kind, c.Since, c.Next = KindPaused, d.PausedSince, "relay resume "+d.Name
		c.Title, c.Detail = d.Name+" is paused", sentences(d.failingText(a.now), waiting(d.Pending))
	case state == StateDown:
		c.Kind, c.Severity, c.Since = KindDown, Critical, cmp.Or(d.FailingSince, d.DownSince)
		c.Title, c.Detail = d.Name+" is down", sentences(d.failingText(a.now), waiting(d.Pending)+", and the backlog spends no retries")
	case manyFailed && !longFailing && (state == StateDegraded || d.unresolved.at().Before(d.LastSuccess)):
		// A service that fails only some attempts is degraded, even if the very last attempt is one of the failures.
		return a.addDegraded(d, c)
	case state == StateFailing && (manyFailed || longFailing && d.Pending > 0):
		c.Kind, c.Since = KindFailing, d.FailingSince
		c.Title, c.Detail = d.Name+" is failing", sentences(d.failingText(a.now), waiting(d.Pending))
		return a.addAsPartOfIncident(c)
	default:
		return a.checkBacklog(d)
	}
	a.add(c)
	return nil
}

func listPending(destination string) string {
	return "relay deliveries --status pending --destination " + destination
}

func (a *assessment) addDegraded(d *destinationFacts, c Concern) error {
	recent := d.activity.recent(a.now)
	c.Kind, c.Alert, c.Code, c.Since = KindDegraded, webhook.AlertDestinationDegraded, d.unresolved.delivery.Code, recent.Start
	c.Title = fmt.Sprintf("%s is degraded: %d%% of its last %s failed", d.Name,
		100*recent.Failures/(recent.Successes+recent.Failures), count(recent.Successes+recent.Failures, "attempt"))
	c.Detail = sentences(labelled("Cause", d.unresolved.cause()), waiting(d.Pending))
	// The counts only give the minute, so use the failure's exact time if it lies in that minute.
	if at := d.unresolved.at(); at.Truncate(time.Minute).Equal(c.Since) {
		c.Since = at
	}
	return a.addAsPartOfIncident(c)
}

// addAsPartOfIncident adds a concern, dated back to when its destination became degraded if that incident is still open.
func (a *assessment) addAsPartOfIncident(c Concern) error {
	incident, err := a.incident(webhook.AlertDestinationDegraded, c.Name)
	c.Since = schedule.Earliest(c.Since, incident.Since)
	a.add(c)
	return err
}

// checkBacklog adds a concern about a queue that is too slow, or else about an old delivery that keeps failing.
// A queue is judged by how long its deliveries have been due, since a debounced or replayed one can be old without being late.
func (a *assessment) checkBacklog(d *destinationFacts) error {
	if d.Pending == 0 || a.now.Sub(d.oldestPending.Time()) < queuedFor {
		return nil
	}
	c := Concern{Kind: KindBacklog, Name: d.Name, Count: d.Pending, Alert: webhook.AlertDestinationBacklog}
	due, err := a.rows.DueSince(a.ctx, d.Name)
	if err != nil {
		return err
	}
	if late := a.now.Sub(due); !due.IsZero() && late >= queuedFor && !d.activity.clearsWithin(clearedBy-late, d.Pending, a.now) {
		cause, next := d.bottleneck()
		c.Since, c.Next = due, next
		c.Title = fmt.Sprintf("%s has a backlog: %s", d.Name, cause)
		c.Detail = sentences(waiting(d.Pending) + ", the first of them for " + terminal.Span(late))
		a.add(c)
		return nil
	}
	if a.now.Sub(d.oldestPending.Time()) < retriedFor {
		return nil
	}
	oldest, err := a.readFailure(d.oldestPending)
	// A replayed delivery keeps its age, so one failure after the replay does not show that it keeps failing.
	if err != nil || oldest.delivery.Tries == 0 || oldest.delivery.Tries == 1 && oldest.delivery.Replays > 0 {
		return err
	}
	c.Since, c.Code, c.Next = d.oldestPending.Time(), oldest.delivery.Code, "relay show "+oldest.delivery.Key()
	c.Title = d.Name + " has a backlog: its oldest delivery keeps failing"
	c.Detail = sentences(labelled("Cause", oldest.cause()), waiting(d.Pending)+", the oldest for "+terminal.Span(a.now.Sub(c.Since)))
	a.add(c)
	return nil
}

// bottleneck says why deliveries that are due do not start, and what would help.
func (d *destinationFacts) bottleneck() (cause, next string) {
	switch {
	case d.Slots(d.to.Limits()) == 0:
		return fmt.Sprintf("the service answers too slowly for its concurrency of %d", d.to.Concurrency),
			"Speed the service up, or raise its concurrency. To see what waits: " + listPending(d.Name)
	case d.to.Pull != nil && d.Running == 0:
		return "no worker is pulling them", "Start one: relay pull URL/pull/" + d.Name
	case d.to.Spacing > 0:
		return "its rate limit holds deliveries back", "Raise its rate, or wait. To see what waits: " + listPending(d.Name)
	default:
		return "deliveries come faster than they are sent", "To see what waits: " + listPending(d.Name)
	}
}

func (a *assessment) checkFailed(d *destinationFacts) {
	if d.Failed == 0 {
		return
	}
	a.add(Concern{
		Kind: KindFailed, Name: d.Name, Since: d.firstFailed.at(), Count: d.Failed, Severity: Critical,
		Title:  fmt.Sprintf("%s to %s failed", count(d.Failed, "delivery"), d.Name),
		Detail: sentences(labelled("The latest", d.lastFailed.cause()), "Nothing more happens to a failure until it is replayed or discarded"),
		Next:   "Fix the cause, then: relay replay --failed --destination " + d.Name,
	})
}
