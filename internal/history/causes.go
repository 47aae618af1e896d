package history

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"relay/internal/store/query"
	"relay/internal/webhook"
)

// maxCauses is the most groups that are listed.
const maxCauses = 100

// Causes are the failed deliveries in groups, the largest first.
type Causes struct {
	Items []Cause `json:"items"`
	// More says that smaller groups are left out.
	More bool `json:"more"`
}

// Cause is the failed deliveries of one rule and destination that share a reason. Where a redirect led does not count.
type Cause struct {
	// Key names the group for as long as it has a delivery, or its oldest one if part of the reason is hidden. It is made only of what may be shown.
	Key   string `json:"key"`
	Count int64  `json:"count"`
	// InRule says that the rule's jq failed. Such messages quote the payload, so all count as one cause.
	InRule bool `json:"in_rule"`
	// OldestAt is when the first of them was made.
	OldestAt time.Time `json:"oldest_at"`
	// Newest stands for the group.
	Newest Delivery `json:"newest"`
}

// Causes groups the deliveries that are failed now.
func (r *Reader) Causes(ctx context.Context) (Causes, error) {
	s, byNewest := r.snapshot(ctx), map[webhook.ID]Cause{}
	groups, err := s.rows.FailureGroups(ctx, s.access.Sources, maxCauses+1)
	if err != nil {
		return Causes{}, err
	}
	var newest []webhook.ID
	for _, group := range groups {
		newest, byNewest[group.Newest] = append(newest, group.Newest), Cause{Count: group.Count, OldestAt: group.Oldest.Time()}
	}
	records, err := s.rows.Load(s.ctx, query.Deliveries, newest[:min(len(newest), maxCauses)]...)
	if err != nil {
		return Causes{}, err
	}
	items, err := appendViews([]Cause{}, s, records, func(s *snapshot, r *query.Record) (cause Cause, err error) {
		cause = byNewest[r.ID]
		cause.InRule = r.Delivery.Unevaluated
		cause.Newest, err = s.deliveryView(r)
		var reason string
		if !cause.InRule {
			reason = r.Delivery.Code.Cause(cause.Newest.Reason)
			// Groups that differ only in a hidden value look alike, and must not share a key.
			if reason != r.Delivery.Cause() {
				reason += cause.OldestAt.String()
			}
		}
		hash := sha256.Sum256(fmt.Appendln(nil, r.Delivery.Rule, r.Delivery.Destination, reason))
		cause.Key = hex.EncodeToString(hash[:8])
		return cause, err
	})
	return Causes{items, len(newest) > maxCauses}, err
}

// CauseOf returns a failed delivery as it may be shown, and its reason as it is
// stored, by which its [Cause] can be picked. That reason is not redacted, and is "" where the rule's jq failed.
func (r *Reader) CauseOf(ctx context.Context, key string) (shown Delivery, stored string, err error) {
	s := r.snapshot(ctx)
	found, _, err := s.find(key)
	if err != nil {
		return Delivery{}, "", err
	}
	d := &found[0].Delivery
	if d.Status != webhook.Failed {
		return Delivery{}, "", NotFound("these failures have changed since they were listed: look at them again")
	}
	if !d.Unevaluated {
		stored = d.Cause()
	}
	shown, err = s.deliveryView(found[0])
	return shown, stored, err
}

// Outcome counts the deliveries of an event that have one status.
type Outcome = query.StatusCount

// Outcomes says what became of events, by their IDs. One without deliveries is left out.
func (r *Reader) Outcomes(ctx context.Context, events []Event) (map[string][]Outcome, error) {
	ids, outcomes := make([]webhook.ID, len(events)), map[string][]Outcome{}
	for i, event := range events {
		ids[i], _ = webhook.ParseEventID(event.ID)
	}
	counts, err := r.rows.StatusCounts(ctx, ids)
	for event, ofEvent := range counts {
		outcomes[event.Event()] = ofEvent
	}
	return outcomes, err
}
