package health

import (
	"context"
	"fmt"
	"slices"

	"relay/internal/store"
)

// Limit is the part of the relay that a reader may know of.
type Limit struct {
	Sources []string
	// SendsTo reports whether a rule of those sources names a destination, and Owns whether no other rule does.
	SendsTo, Owns func(destination string) bool
}

// othersCause stands for a problem that may have been with another source's delivery.
const othersCause = "see your own deliveries, since other sources use this destination too"

// Within returns what a verdict says about some sources. Of a destination that they share with
// others, it gives the state of the service, and counts only their own deliveries.
func (m *Monitor) Within(ctx context.Context, whole Status, limit Limit) (Status, error) {
	part := Status{Destinations: []Destination{}, Nodes: []Node{}, Concerns: []Concern{}, RulesHash: whole.RulesHash, Incomplete: whole.Incomplete}
	part.Sources = slices.DeleteFunc(slices.Clone(whole.Sources), func(s Source) bool { return !slices.Contains(limit.Sources, s.Name) })
	for _, d := range whole.Destinations {
		if !limit.Owns(d.Name) {
			var err error
			if d, err = m.shareOf(ctx, d, limit.Sources); err != nil {
				return Status{}, err
			}
		}
		// The sources may still be owed something at a destination that their rules no longer name.
		if limit.SendsTo(d.Name) || d.Pending+d.Failed > 0 {
			part.Destinations = append(part.Destinations, d)
		}
	}
	for _, c := range whole.Concerns {
		if c, kept := part.concernWithin(c, limit.Sources); kept {
			c.Text = sentences(c.Title, c.Detail)
			part.Concerns = append(part.Concerns, c)
		}
	}
	return part, nil
}

func (m *Monitor) shareOf(ctx context.Context, whole Destination, sources []string) (Destination, error) {
	d := Destination{
		Name: whole.Name, State: whole.State, Kind: whole.Kind, Address: whole.Address, Shared: true,
		FailingSince: whole.FailingSince, LastSuccessAt: whole.LastSuccessAt,
	}
	if whole.LastProblem != "" {
		d.LastProblem = othersCause
	}
	if whole.Pending+whole.Failed == 0 {
		return d, nil
	}
	owed, err := m.rows.OwedFrom(ctx, d.Name, sources)
	d.Pending, d.Running, d.Failed = owed.Pending, owed.Running, owed.Failed
	d.OldestPendingAt = store.Time(int64(owed.OldestPending))
	if d.Failed > 0 {
		d.FailedSince, d.LastFailure = owed.OldestFailed.Time(), othersCause
	}
	return d, err
}

var sharedTitles = map[Kind]string{
	KindMissing: "is not in the rules", KindPaused: "is paused", KindDown: "is down",
	KindFailing: "is failing", KindDegraded: "is degraded", KindBacklog: "has a backlog",
}

// concernWithin takes out of a concern all that is about other sources, and reports whether any of it is left.
func (s Status) concernWithin(c Concern, sources []string) (Concern, bool) {
	const askAdmin = "Ask an admin of the relay."
	switch own := slices.Contains(sources, c.Name); {
	case c.Kind == KindDatabase || c.Kind == KindRules || c.Kind == KindRulesDiffer || c.Kind == KindSlowNode:
		c.Detail, c.Next = "", askAdmin
		return c, true
	case c.Kind == KindDeferred:
		c.Title, c.Count = "The rules are behind: some deliveries are still being worked out", 0
		return c, own
	case c.Kind != KindFailed && sharedTitles[c.Kind] == "":
		return c, own
	}
	d, err := s.Destination(c.Name)
	switch {
	case err != nil || !d.Shared:
		return c, err == nil
	case c.Kind == KindFailed:
		c.Title, c.Count, c.Since = fmt.Sprintf("%s to %s failed", count(d.Failed, "delivery"), d.Name), d.Failed, d.FailedSince
		c.Detail = "Nothing more happens to a failure until it is replayed or discarded."
		return c, d.Failed > 0
	}
	c.Title, c.Count = d.Name+" "+sharedTitles[c.Kind], d.Pending
	c.Detail, c.Next = sentences("Other sources use it too", waiting(d.Pending)+" from your sources"), "To see what waits: "+listPending(d.Name)
	return c, d.Pending > 0 || c.Kind != KindMissing && c.Kind != KindBacklog
}
