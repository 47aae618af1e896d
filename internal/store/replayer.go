package store

import (
	"slices"
	"time"

	"relay/internal/webhook"
)

// Replayer changes stored deliveries and requests within a transaction, for a replay or a discard.
type Replayer struct{ tx *Tx }

// Replay returns a replayer in tx.
func Replay(tx *Tx) Replayer { return Replayer{tx} }

// DeliveriesOf returns the deliveries of each of events, oldest first, with those that this transaction has made.
func (r Replayer) DeliveriesOf(events []webhook.ID) (map[webhook.ID][]*Delivery, error) {
	if err := r.tx.holdAndLoad(`WHERE d.event = ANY($1)`, idArray(events)); err != nil {
		return nil, err
	}
	found := map[webhook.ID][]*Delivery{}
	for _, event := range events {
		found[event] = nil
	}
	for _, d := range r.tx.tracked {
		if others, wanted := found[d.Event]; wanted {
			found[d.Event] = append(others, d)
		}
	}
	for _, deliveries := range found {
		slices.SortFunc(deliveries, byArrival)
	}
	return found, nil
}

// WithPayload returns those of events that still have their payload.
func (r Replayer) WithPayload(events []webhook.ID) (map[webhook.ID]bool, error) {
	found := map[webhook.ID]bool{}
	r.tx.sql.Query(collectIDSet(found), selectWithPayload, idArray(events))
	return found, r.tx.sql.Flush()
}

// Copy queues a new delivery that sends what d does. d must not be Unevaluated, nor new in this transaction.
func (r Replayer) Copy(d *Delivery, bulk bool) *Delivery {
	copied := r.tx.create(d.Event, d.Rule, d.Destination, d.Output)
	copied.Overridden, copied.OrderKey, copied.Version, copied.Debounce, copied.Bulk = d.Overridden, d.OrderKey, d.Version, d.Debounce, bulk
	r.tx.joinKey(copied)
	if d.Overridden {
		r.tx.sql.Exec(`INSERT INTO overrides (delivery, size, head, body) SELECT CAST($1 AS bigint), size, head, body FROM overrides WHERE delivery = $2`,
			int64(copied.ID), int64(d.ID))
	}
	r.tx.enqueue(copied, r.tx.Now)
	return copied
}

// Replace has the new delivery successor stand for d, which is discarded if it is pending or failed.
func (r Replayer) Replace(d, successor *Delivery) {
	successor.Replaces = d.Key()
	// If d was never sent, the service does not know its key, so name the delivery that d replaced.
	if d.Attempts == 0 && d.Stage != webhook.Running && d.Replaces != "" {
		successor.Replaces = d.Replaces
	}
	if reason := "replaced by " + successor.Key(); !r.tx.Discard(d, webhook.CodeReplaced, reason) {
		d.Code, d.Reason = webhook.CodeReplaced, reason
	}
}

// Reschedule gives a delivery that is waiting another time, and says whether it yields to live traffic.
func (r Replayer) Reschedule(d *Delivery, due time.Time, bulk bool) {
	d.Bulk = bulk
	r.tx.enqueue(d, due)
}

// Withdraw takes a delivery that is waiting out of its queue, and gives it a final status that raises no alert and counts in no chart.
func (r Replayer) Withdraw(d *Delivery, status webhook.DeliveryStatus, code webhook.Code, reason string) {
	r.tx.withdraw(d, status, code, reason)
}

// Late is a stored, rejected request that has since been verified.
type Late struct{ arrival *arrival }

// PrepareLate encodes such a request with its plans, which is work to do before the transaction.
func PrepareLate(req *webhook.Request, plans []webhook.Plan) Late {
	a := newArrival(nil, req, plans)
	a.again = true
	return Late{a}
}

// Size returns about how many bytes l holds.
func (l Late) Size() int { return l.arrival.size }

// Accept stores the events of a late request. It returns what the request has
// become, or "" if it was no longer there to be accepted, and its deliveries,
// which yield to live traffic.
func (r Replayer) Accept(late Late) (webhook.RequestStatus, []*Delivery, error) {
	before := len(r.tx.tracked)
	if err := r.tx.receive([]*arrival{late.arrival}); err != nil || late.arrival.id == 0 {
		return "", nil, err
	}
	return late.arrival.status, r.tx.tracked[before:], nil
}
