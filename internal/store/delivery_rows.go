package store

import (
	"relay/internal/db"
	"relay/internal/webhook"
)

// The columns of deliveries, by how often they are written: each costs time in every statement that has it.
const (
	deliveryFixedColumns = `nonce bigint, event bigint, rule text, destination text, output bigint`
	deliveryPlanColumns  = `overridden boolean, unevaluated boolean, order_key text, version text, debounce bigint, claimed_until bigint`
	deliveryRareColumns  = `crashes bigint, replays bigint, replaces text, leased_until bigint`
	deliveryStateColumns = `status text, reason text, code text, stage bigint, due_at bigint, attempts bigint, tries bigint,
		generation bigint, bulk boolean, hurried boolean, job bigint, node bigint, id bigint`
	deliveryInsertColumns = deliveryFixedColumns + `, ` + deliveryPlanColumns + `, ` + deliveryStateColumns
)

// DeliveryColumns are the columns of deliveries AS d, for DeliveryFields.
var DeliveryColumns = db.ColumnNames("d.", deliveryRareColumns+`, `+deliveryInsertColumns)

var (
	insertDeliveries = db.Insert("deliveries", deliveryInsertColumns, "")
	updateDeliveries = db.Update("deliveries", deliveryStateColumns)
	amendDeliveries  = db.Update("deliveries", deliveryPlanColumns+`, `+deliveryRareColumns+`, id bigint`)
	writeOverrides   = db.Upsert("overrides", `delivery bigint, size bigint, head bytea, body bytea`)
	selectDeliveries = `SELECT ` + DeliveryColumns + ` FROM deliveries d `
)

// DeliveryFields returns the destinations that Scan DeliveryColumns into d.
func (c *Codec) DeliveryFields(d *webhook.Delivery) []any {
	return []any{
		&d.Crashes, &d.Replays, &d.Replaces, TimeInto(&d.LeasedUntil),
		&d.Nonce, (*int64)(&d.Event), &d.Rule, &d.Destination, &d.Output,
		&d.Overridden, &d.Unevaluated, c.orderKeyInto(&d.OrderKey), c.TextInto(&d.Version), durationColumn{&d.Debounce}, TimeInto(&d.ClaimedUntil),
		(*string)(&d.Status), c.TextInto(&d.Reason), (*string)(&d.Code), (*int64)(&d.Stage), TimeInto(&d.DueAt), &d.Attempts, &d.Tries,
		&d.Generation, &d.Bulk, &d.Hurried, &d.Job, &d.Node, (*int64)(&d.ID),
	}
}

func (d *Delivery) appendPlan(c *Codec, values []any) []any {
	return append(values, d.Overridden, d.Unevaluated, c.sealOrderKey(d.OrderKey), c.sealText(d.Version), d.Debounce.Microseconds(), Micros(d.ClaimedUntil))
}

func (d *Delivery) appendState(c *Codec, values []any) []any {
	return append(values, string(d.Status), c.sealReason(d.Reason), string(d.Code), int64(d.Stage), Micros(d.DueAt), int64(d.Attempts), int64(d.Tries),
		d.Generation, d.Bulk, d.Hurried, d.Job, d.Node, int64(d.ID))
}

func (tx *Tx) writeDeliveries() {
	fresh := 0
	for _, d := range tx.tracked {
		if d.stored.ID == 0 {
			fresh++
		}
	}
	inserts, updates := insertDeliveries.Values(fresh), updateDeliveries.Values(len(tx.tracked)-fresh)
	var amendments []any
	for _, d := range tx.tracked {
		if d.Stage == webhook.Blocked {
			tx.key(d).noteBlocked(d.Event)
		}
		switch {
		case d.Delivery == d.stored:
			continue
		case d.stored.ID == 0:
			inserts = append(inserts, d.Nonce, int64(d.Event), d.Rule, d.Destination, int64(d.Output))
			inserts = d.appendState(tx.codec, d.appendPlan(tx.codec, inserts))
		default:
			updates = d.appendState(tx.codec, updates)
		}
		if d.stored.Unevaluated || d.Crashes != d.stored.Crashes || d.Replays != d.stored.Replays || d.Replaces != d.stored.Replaces || !d.LeasedUntil.Equal(d.stored.LeasedUntil) {
			amendments = append(d.appendPlan(tx.codec, amendments), int64(d.Crashes), int64(d.Replays), d.Replaces, Micros(d.LeasedUntil), int64(d.ID))
		}
		if destination := tx.held[d.Destination]; destination != nil && (d.stored.ID != 0 || d.Stage != webhook.Done) {
			tx.change(destination).remember(d, tx.store.node.id.Load())
		}
	}
	tx.sql.Write(insertDeliveries, inserts, nil)
	tx.sql.Write(amendDeliveries, amendments, nil)
	tx.sql.Write(updateDeliveries, updates, nil)
	tx.sql.Write(writeOverrides, tx.overrides, nil)
	tx.sql.Write(insertAttempts, tx.attempts, nil)
}

// remember moves a delivery, in memory, from where it was stored to where the transaction leaves it.
func (d *destination) remember(delivery *Delivery, node int64) {
	if q := d.queue(delivery.stored.Stage); q != nil {
		q.remove(&delivery.stored)
	}
	if q := d.queue(delivery.Stage); q != nil {
		q.add(delivery.Delivery, d.frontSize)
	}
	if delivery.Node != node && delivery.Node != pulledNode {
		delete(d.running, delivery.ID)
		return
	}
	if d.running == nil {
		d.running = map[webhook.ID]webhook.Delivery{}
	}
	d.running[delivery.ID] = delivery.Delivery
}
