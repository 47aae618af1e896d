package store

import (
	"math/rand/v2"
	"time"

	"relay/internal/db"
	"relay/internal/schedule"
	"relay/internal/webhook"
)

// Delivery is a delivery within a transaction. Change it only through the methods of Tx.
type Delivery struct {
	webhook.Delivery
	// stored is the row as the database has it, with no ID if it is new.
	stored webhook.Delivery
	// message is set while the payload of a new delivery is still at hand.
	message *webhook.Message
	// attempted says that the transaction has recorded an attempt of it.
	attempted bool
}

// track adds a stored delivery, whose destination is locked, to the transaction. If it is tracked already, the tracked copy is newer and is returned.
func (tx *Tx) track(row webhook.Delivery) *Delivery {
	if d := tx.deliveries[row.ID]; d != nil {
		return d
	}
	return tx.resume(&Delivery{Delivery: row})
}

// trackRunning tracks a delivery that this node has under way, and reports whether it is one.
func (tx *Tx) trackRunning(to *destination, id webhook.ID) bool {
	d := to.running[id]
	if d != nil && tx.deliveries[id] == nil {
		tx.resume(d)
	}
	return d != nil
}

// resume tracks d, which must equal its stored row. It may be left over from an earlier transaction of the committer.
func (tx *Tx) resume(d *Delivery) *Delivery {
	d.stored, d.attempted = d.Delivery, false
	tx.deliveries[d.ID], tx.tracked = d, append(tx.tracked, d)
	if tx.joinKey(d); d.Stage == webhook.Incoming {
		tx.place(d)
	}
	return d
}

// load queues a query for deliveries of held destinations, and calls seen, if set, with each.
func (tx *Tx) load(seen func(*Delivery), query string, args ...any) {
	var row webhook.Delivery
	fields := tx.codec.DeliveryFields(&row)
	tx.sql.Query(func(from db.Row) error {
		if err := from.Scan(fields...); err != nil || tx.held[row.Destination] == nil {
			return err
		}
		if d := tx.track(row); seen != nil {
			seen(d)
		}
		return nil
	}, query, args...)
}

// loadIDs queues a query for those of the deliveries that are not tracked yet.
func (tx *Tx) loadIDs(ids []webhook.ID) {
	var missing []int64
	for _, id := range ids {
		if tx.deliveries[id] == nil {
			missing = append(missing, int64(id))
		}
	}
	if len(missing) > 0 {
		tx.load(nil, selectDeliveries+`WHERE d.id = ANY($1)`, missing)
	}
}

// holdAndLoad tracks the deliveries that meet a condition, once a serial transaction holds their destinations.
func (tx *Tx) holdAndLoad(condition string, args ...any) error {
	var names []string
	tx.sql.Query(db.Collect(&names), `SELECT DISTINCT destination || '' FROM deliveries d `+condition, args...)
	if err := tx.sql.Flush(); err != nil {
		return err
	}
	tx.hold(names...)
	tx.load(nil, selectDeliveries+condition, args...)
	return tx.sql.Flush()
}

// Deliveries returns those of ids that exist, in that order.
func (tx *Tx) Deliveries(ids []webhook.ID) ([]*Delivery, error) {
	if err := tx.holdAndLoad(`WHERE d.id = ANY($1)`, idArray(ids)); err != nil {
		return nil, err
	}
	found := make([]*Delivery, 0, len(ids))
	for _, id := range ids {
		if d := tx.deliveries[id]; d != nil {
			found = append(found, d)
		}
	}
	return found, nil
}

// Prepared is a planned delivery whose override is encoded, which is work to do before the transaction.
type Prepared struct {
	webhook.Planned
	// ClaimedUntil is when the event's dedupe claim expires.
	ClaimedUntil time.Time
	head, body   []byte
}

// Prepare encodes a planned delivery.
func Prepare(planned webhook.Planned) Prepared {
	prepared := Prepared{Planned: planned}
	if planned.Override != nil {
		prepared.head = encodeOverrideHead(planned.Override)
		prepared.body = compress(planned.Override.Body)
	}
	return prepared
}

// create tracks a delivery that is not stored yet, and has no status.
func (tx *Tx) create(event webhook.ID, rule, destination string, output int) *Delivery {
	d := &Delivery{Delivery: webhook.Delivery{ID: tx.NewID(), Nonce: rand.Int64(), Event: event, Rule: rule, Destination: destination, Output: output}}
	tx.deliveries[d.ID], tx.tracked = d, append(tx.tracked, d)
	tx.created++
	return d
}

// Add stores a new delivery of a stored event.
func (tx *Tx) Add(event webhook.ID, plan *Prepared, bulk bool) *Delivery {
	d := tx.create(event, plan.Rule, plan.Destination, plan.Output)
	tx.Replan(d, plan, bulk)
	return d
}

var unevaluatedCodes = map[webhook.DeliveryStatus]webhook.Code{webhook.Failed: webhook.CodeRuleError, webhook.Skipped: webhook.CodeNoOutput}

// Replan gives an Unevaluated delivery, of which nothing was ever sent, what its rule makes of the event now.
func (tx *Tx) Replan(d *Delivery, plan *Prepared, bulk bool) {
	if d.Status == webhook.Failed {
		tx.change(tx.held[d.Destination]).count(&d.Delivery, -1)
	}
	d.Overridden, d.Unevaluated, d.Bulk = plan.Override != nil, plan.Status != webhook.Pending, bulk
	d.Status, d.Code, d.Reason = plan.Status, unevaluatedCodes[plan.Status], cleanText(plan.Reason, maxReason)
	if d.Overridden {
		tx.overrides = append(tx.overrides, int64(d.ID), int64(len(plan.Override.Body)), tx.codec.seal(plan.head), tx.codec.seal(plan.body))
	}
	if d.Unevaluated {
		tx.noteEnded(d)
	} else if order := plan.Order; order != nil {
		d.OrderKey, d.Version, d.Debounce = hashOrderKey(d.Rule, d.Destination, order.Key), order.Version, order.Debounce
		d.ClaimedUntil = plan.ClaimedUntil
	}
	if plan.Status == webhook.Skipped {
		return // no destination counts it
	}
	d.Stage, d.DueAt = webhook.Incoming, d.ID.Time()
	if destination := tx.tryHold(d.Destination); destination == nil {
		tx.leftIncoming[d.Destination] = true
	} else if tx.joinKey(d); tx.place(d) {
		tx.newlyOrdered[destination] = true
	}
}

// place adds an Incoming delivery to its destination's counts and queues it. It reports whether the delivery has an order key.
func (tx *Tx) place(d *Delivery) (ordered bool) {
	if d.Unevaluated {
		d.DueAt = time.Time{}
		tx.move(d, d.Status, webhook.Done)
		return false
	}
	if tx.enqueue(d, tx.Now); d.OrderKey == "" {
		return false
	}
	key := tx.key(d)
	key.arrived, key.claimedUntil = d, schedule.Latest(key.claimedUntil, d.ClaimedUntil)
	key.destination.holdsRead = false
	return true
}

// Requeue gives a delivery that has ended a fresh count of retries, and reports
// whether it did. One that is pending, running or Unevaluated stays as it is.
func (tx *Tx) Requeue(d *Delivery, bulk bool) bool {
	if d.Stage != webhook.Done || d.Unevaluated {
		return false
	}
	d.Tries, d.Crashes, d.Code, d.Reason, d.Bulk, d.Hurried = 0, 0, "", "", bulk, false
	d.Replays++
	tx.enqueue(d, tx.Now)
	return true
}

// Hurry makes a waiting delivery due now, and reports whether it was waiting for a later time.
func (tx *Tx) Hurry(d *Delivery) bool {
	if d.Status != webhook.Pending || d.Stage == webhook.Running || !d.DueAt.After(tx.Now) {
		return false
	}
	tx.dropJob(d)
	if d.DueAt = tx.Now; d.Stage != webhook.Blocked {
		tx.move(d, webhook.Pending, tx.queueFor(d))
	}
	return true
}

// Discard gives up a pending or failed delivery, and reports whether it was one.
// An attempt under way keeps its slot until it ends, and still counts if it succeeds.
func (tx *Tx) Discard(d *Delivery, code webhook.Code, reason string) bool {
	switch {
	case d.Status != webhook.Pending && d.Status != webhook.Failed:
		return false
	case d.Stage == webhook.Running:
		d.Code, d.Reason = code, cleanText(reason, maxReason)
		tx.move(d, webhook.Discarded, webhook.Running)
	default:
		tx.end(d, webhook.Discarded, code, reason)
	}
	return true
}

// enqueue makes d wait for its time. One with an order key also waits for settleKeys to make it the head.
func (tx *Tx) enqueue(d *Delivery, due time.Time) {
	d.DueAt = due
	if d.OrderKey != "" {
		tx.move(d, webhook.Pending, webhook.Blocked)
	} else {
		tx.move(d, webhook.Pending, tx.queueFor(d))
	}
}

// queueFor returns the stage in which d waits once nothing blocks it.
func (tx *Tx) queueFor(d *Delivery) webhook.Stage {
	switch {
	case d.Job != 0 && d.DueAt.After(tx.Now):
		return webhook.Retrying
	case d.Bulk:
		return webhook.Bulk
	}
	return webhook.Ready
}

func (tx *Tx) end(d *Delivery, status webhook.DeliveryStatus, code webhook.Code, reason string) {
	tx.withdraw(d, status, code, reason)
	tx.noteEnded(d)
}

// withdraw ends a delivery without counting it for charts and alerts.
func (tx *Tx) withdraw(d *Delivery, status webhook.DeliveryStatus, code webhook.Code, reason string) {
	tx.dropJob(d)
	d.Code, d.Reason, d.DueAt = code, cleanText(reason, maxReason), time.Time{}
	tx.move(d, status, webhook.Done)
}

func (tx *Tx) noteEnded(d *Delivery) {
	tx.Tally(deliveryMetrics[d.Status], d.Destination, 1)
	if d.Status == webhook.Failed {
		tx.alertCauses.failed = append(tx.alertCauses.failed, d)
	}
}

// move is the one place where a placed delivery's status or stage changes.
func (tx *Tx) move(d *Delivery, status webhook.DeliveryStatus, stage webhook.Stage) {
	destination := tx.change(tx.held[d.Destination])
	destination.count(&d.Delivery, -1)
	if d.Status, d.Stage = status, stage; stage != webhook.Running {
		d.Node = 0
	}
	destination.count(&d.Delivery, +1)
	if d.OrderKey != "" {
		tx.key(d).unsettled = true
	}
}

func byArrival(a, b *Delivery) int { return schedule.ByArrival(&a.Delivery, &b.Delivery) }
