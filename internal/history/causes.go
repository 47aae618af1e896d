package history

import (
	"context"
	"fmt"
	"time"

	"relay/internal/db"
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

// Cause is the failed deliveries of one rule and destination that share a reason.
type Cause struct {
	Count int64 `json:"count"`
	// InRule says that the rule's jq failed. Such messages quote the payload, so all count as one cause.
	InRule bool `json:"in_rule"`
	// OldestAt is when the first of them was made.
	OldestAt time.Time `json:"oldest_at"`
	// Newest stands for the group.
	Newest Delivery `json:"newest"`
}

// Both halves read the index deliveries_by_cause, and nothing else.
var selectCauses = fmt.Sprintf(`
	SELECT count(*), min(id), max(id) FROM deliveries WHERE status = 'failed' AND unevaluated = false GROUP BY destination, rule, reason
	UNION ALL
	SELECT count(*), min(id), max(id) FROM deliveries WHERE status = 'failed' AND unevaluated = true GROUP BY destination, rule
	ORDER BY 1 DESC, 3 DESC LIMIT %d`, maxCauses+1)

// Causes groups the deliveries that are failed now.
func (r *Reader) Causes(ctx context.Context) (Causes, error) {
	q, byNewest := r.inquire(ctx), map[webhook.ID]Cause{}
	var newest []webhook.ID
	if err := db.Each(ctx, q.db, func(row db.Row) error {
		var count int64
		var first, last webhook.ID
		err := row.Scan(&count, &first, &last)
		newest, byNewest[last] = append(newest, last), Cause{Count: count, OldestAt: first.Time()}
		return err
	}, selectCauses); err != nil {
		return Causes{}, err
	}
	records, err := q.load(deliveryList, newest[:min(len(newest), maxCauses)]...)
	if err != nil {
		return Causes{}, err
	}
	items, err := appendViews([]Cause{}, q, records, func(q *inquiry, r *record) (cause Cause, err error) {
		cause = byNewest[r.id]
		cause.InRule = r.delivery.Unevaluated
		cause.Newest, err = q.deliveryView(r)
		return cause, err
	})
	return Causes{items, len(newest) > maxCauses}, err
}

// CauseOf returns a failed delivery as it may be shown, and its reason as it is
// stored, by which its [Cause] can be picked. That reason is not redacted, and is "" where the rule's jq failed.
func (r *Reader) CauseOf(ctx context.Context, key string) (shown Delivery, stored string, err error) {
	q := r.inquire(ctx)
	found, err := q.find(key)
	if err != nil {
		return Delivery{}, "", err
	}
	d := &found[0].delivery
	if d.Status != webhook.Failed {
		return Delivery{}, "", NotFound("these failures have changed since they were listed: look at them again")
	}
	if !d.Unevaluated {
		stored = d.Reason
	}
	shown, err = q.deliveryView(found[0])
	return shown, stored, err
}

// Outcome counts the deliveries of an event that have one status.
type Outcome struct {
	Status webhook.DeliveryStatus
	Count  int64
}

// Outcomes says what became of events, by their IDs. One without deliveries is left out.
func (r *Reader) Outcomes(ctx context.Context, events []Event) (map[string][]Outcome, error) {
	ids, outcomes := make([]int64, len(events)), map[string][]Outcome{}
	for i, event := range events {
		id, _ := webhook.ParseEventID(event.ID)
		ids[i] = int64(id)
	}
	return outcomes, db.Each(ctx, r.store.DB().Read, func(row db.Row) error {
		var event webhook.ID
		var outcome Outcome
		err := row.Scan(&event, &outcome.Status, &outcome.Count)
		outcomes[event.Event()] = append(outcomes[event.Event()], outcome)
		return err
	}, `SELECT event, status, count(*) FROM deliveries WHERE event = ANY($1) GROUP BY 1, 2 ORDER BY 1, 2`, ids)
}
