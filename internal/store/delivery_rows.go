package store

import (
	"relay/internal/db"
	"relay/internal/webhook"
)

// A delivery is stored in two tables, because deliveries has many indexes and is costly to change.
//
// Its row of deliveries is written at once as if the first attempt had succeeded, so that the usual case needs no update.
// Until the delivery ends it also has a row of pending, with the columns that change meanwhile. Where both tables have a
// column, pending has the current value. So ending = 'delivered' means delivered only if there is no row of pending.
const (
	identityColumns = `nonce bigint, event bigint, rule text, destination text, output bigint`
	planColumns     = `overridden boolean, unevaluated boolean, order_key text, version text, debounce bigint, claimed_until bigint, replays bigint, replaces text`
	resultColumns   = `reason text, code text, bulk boolean`
	progressColumns = `attempts bigint, tries bigint, generation bigint, hurried boolean`
	waitColumns     = `stage bigint, due_at bigint, job bigint, node bigint, crashes bigint, leased_until bigint`

	endColumns     = `ending text, ` + resultColumns + `, ` + progressColumns
	pendingColumns = `id bigint, destination text, event bigint, order_key text, ` + progressColumns + `, ` + waitColumns
)

// JoinPending joins pending AS p to deliveries AS d, as DeliveryColumns needs.
//
// PostgreSQL's statistics usually say that pending is empty. With "=" it might then read all of it, even once it has grown.
const JoinPending = ` LEFT JOIN pending p ON p.id BETWEEN d.id AND d.id `

// DeliveryColumns are the columns of deliveries AS d and pending AS p, for DeliveryFields.
var DeliveryColumns = db.ColumnNames("d.", `id bigint, `+identityColumns+`, `+planColumns+`, `+resultColumns) +
	`, CASE WHEN d.ending = 'delivered' AND p.stage IS NOT NULL THEN 'pending' ELSE d.ending END, ` +
	db.EachColumn(`coalesce(p.%[1]s, d.%[1]s)`, progressColumns) + `, ` + db.EachColumn(`coalesce(p.%s, 0)`, waitColumns)

// IsPending is the condition that the row of deliveries with this name has not ended.
func IsPending(row string) string {
	return `(SELECT stage FROM pending WHERE id = ` + row + `.id) IS NOT NULL`
}

var (
	// selectDeliveries is for conditions on d, and selectPending for those on p.
	selectDeliveries = `SELECT ` + DeliveryColumns + ` FROM deliveries d` + JoinPending
	selectPending    = `SELECT ` + DeliveryColumns + ` FROM pending p LEFT JOIN deliveries d ON d.id = p.id `

	insertDeliveries = db.Insert("deliveries", identityColumns+`, `+planColumns+`, `+endColumns+`, id bigint`, "").Usually(
		`unevaluated = false, order_key = '', version = '', debounce = 0, claimed_until = 0, replays = 0, replaces = '',
		ending = 'delivered', reason = '', code = '', bulk = false, attempts = 1, tries = 1, generation = 1, hurried = false`)
	updatePlans   = db.Update("deliveries", planColumns+`, id bigint`)
	updateEndings = db.Update("deliveries", endColumns+`, id bigint`)

	insertPending = db.Insert("pending", pendingColumns, "").Usually(usualPending)
	// An UPDATE would be a join, with the same risk as in JoinPending.
	updatePending = db.Upsert("pending", pendingColumns).Usually(usualPending)
	deletePending = db.Delete("pending", "id")

	writeOverrides = db.Upsert("overrides", `delivery bigint, size bigint, head bytea, body bytea`)
)

const usualPending = `order_key = '', attempts = 0, tries = 0, hurried = false, job = 0, crashes = 0, leased_until = 0`

// DeliveryFields returns the destinations that Scan DeliveryColumns into d.
func (c *Codec) DeliveryFields(d *webhook.Delivery) []any {
	return []any{
		(*int64)(&d.ID), &d.Nonce, (*int64)(&d.Event), &d.Rule, &d.Destination, &d.Output,
		&d.Overridden, &d.Unevaluated, c.orderKeyInto(&d.OrderKey), c.TextInto(&d.Version), durationColumn{&d.Debounce}, TimeInto(&d.ClaimedUntil), &d.Replays, &d.Replaces,
		c.TextInto(&d.Reason), (*string)(&d.Code), &d.Bulk, (*string)(&d.Status),
		&d.Attempts, &d.Tries, &d.Generation, &d.Hurried,
		(*int64)(&d.Stage), TimeInto(&d.DueAt), &d.Job, &d.Node, &d.Crashes, TimeInto(&d.LeasedUntil),
	}
}

// progress is the values of progressColumns.
type progress struct {
	attempts, tries int
	generation      int64
	hurried         bool
}

func progressOf(d *webhook.Delivery) progress {
	return progress{d.Attempts, d.Tries, d.Generation, d.Hurried}
}

func (p progress) appendTo(values []any) []any {
	return append(values, int64(p.attempts), int64(p.tries), p.generation, p.hurried)
}

// ending is the values of endColumns.
type ending struct {
	status webhook.DeliveryStatus
	reason string
	code   webhook.Code
	bulk   bool
	progress
}

func endingOf(d *webhook.Delivery) ending {
	if d.Status == webhook.Pending {
		return ending{webhook.Delivered, d.Reason, d.Code, d.Bulk, progress{attempts: 1, tries: 1, generation: 1}}
	}
	return ending{d.Status, d.Reason, d.Code, d.Bulk, progressOf(d)}
}

func (d *Delivery) appendEnding(c *Codec, values []any) []any {
	e := endingOf(&d.Delivery)
	return append(e.appendTo(append(values, string(e.status), c.sealReason(e.reason), string(e.code), e.bulk)), int64(d.ID))
}

func (d *Delivery) appendPlan(c *Codec, values []any) []any {
	return append(values, d.Overridden, d.Unevaluated, c.sealOrderKey(d.OrderKey), c.sealText(d.Version), d.Debounce.Microseconds(), Micros(d.ClaimedUntil), int64(d.Replays), d.Replaces)
}

func (d *Delivery) appendPending(c *Codec, values []any) []any {
	values = progressOf(&d.Delivery).appendTo(append(values, int64(d.ID), d.Destination, int64(d.Event), c.sealOrderKey(d.OrderKey)))
	return append(values, int64(d.Stage), Micros(d.DueAt), d.Job, d.Node, int64(d.Crashes), Micros(d.LeasedUntil))
}

func (tx *Tx) writeDeliveries() {
	created, addedPending := insertDeliveries.Values(tx.created), insertPending.Values(tx.created)
	var plans, endings, changedPending, ended []any
	for _, d := range tx.tracked {
		if d.Stage == webhook.Blocked {
			tx.key(d).noteBlocked(d.Event)
		}
		stored := &d.stored
		switch {
		case d.Delivery == *stored:
			continue
		case stored.ID == 0:
			created = d.appendEnding(tx.codec, d.appendPlan(tx.codec, append(created, d.Nonce, int64(d.Event), d.Rule, d.Destination, int64(d.Output))))
		default:
			if stored.Unevaluated || d.Replays != stored.Replays || d.Replaces != stored.Replaces {
				plans = append(d.appendPlan(tx.codec, plans), int64(d.ID))
			}
			if endingOf(&d.Delivery) != endingOf(stored) {
				endings = d.appendEnding(tx.codec, endings)
			}
		}
		switch was, is := stored.Stage != webhook.Done, d.Stage != webhook.Done; {
		case was && is:
			changedPending = d.appendPending(tx.codec, changedPending)
		case was:
			ended = append(ended, int64(d.ID))
		case is:
			addedPending = d.appendPending(tx.codec, addedPending)
		}
		if destination := tx.held[d.Destination]; destination != nil && (stored.ID != 0 || d.Stage != webhook.Done) {
			tx.change(destination).remember(d, tx.store.node.id.Load())
		}
	}
	tx.sql.Write(insertDeliveries, created, nil)
	tx.sql.Write(updatePlans, plans, nil)
	tx.sql.Write(updateEndings, endings, nil)
	// Before the deletions, so that SQLite does not free a page only to take it again.
	tx.sql.Write(insertPending, addedPending, nil)
	tx.sql.Write(updatePending, changedPending, nil)
	tx.sql.Write(deletePending, ended, nil)
	tx.sql.Write(writeOverrides, tx.overrides, nil)
	tx.sql.Write(insertAttempts, tx.attempts, nil)
}

// remember updates the destination's queues and running deliveries in memory to match what the transaction writes.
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
		d.running = map[webhook.ID]*Delivery{}
	}
	d.running[delivery.ID] = delivery
}
