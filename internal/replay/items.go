package replay

import (
	"cmp"
	"context"
	"time"

	"relay/internal/db"
	"relay/internal/store"
	"relay/internal/webhook"
)

// An item is a delivery that an action waits for, with what a cancellation makes of it.
type item struct {
	delivery webhook.ID
	status   webhook.DeliveryStatus
	reason   string
	// dueAt is the time of a retry that was brought forward.
	dueAt time.Time
	// attempts is how many the delivery had when it was queued.
	attempts int
}

const itemColumns = `delivery bigint, status text, reason text, due_at bigint, attempts bigint`

var (
	insertItems = db.Insert("replay_items", itemColumns+`, replay bigint`, "ON CONFLICT DO NOTHING")
	selectItems = `SELECT ` + db.ColumnNames("", itemColumns) + ` FROM replay_items WHERE replay = $1 AND delivery = ANY($2)`
)

// neverSent is the item of a new delivery. One that the service is owed ends
// as failed, where it is seen, and any other as discarded.
func neverSent(owed bool) item {
	const cancelled = "the replay was cancelled"
	if owed {
		return item{status: webhook.Failed, reason: cancelled}
	}
	return item{status: webhook.Discarded, reason: withdrawn + cancelled}
}

func writeItems(tx *store.Tx, replay webhook.ID, items []item, written *int64) error {
	var values []any
	for _, i := range items {
		values = append(values, int64(i.delivery), string(i.status), i.reason, store.Micros(i.dueAt), int64(i.attempts), int64(replay))
	}
	tx.Write(insertItems, values, written)
	return tx.Flush()
}

// sweepRows is how many items are read at once.
const sweepRows = 500

// sweep counts the items that have ended and, after a cancellation, withdraws
// those that wait. Deliveries go out about oldest first, so it stops at the
// first page that is merely busy. It reports whether any item is busy.
func (r *run) sweep(ctx context.Context) (busy bool, err error) {
	destinations, err := r.store.Destinations(ctx)
	if err != nil {
		return false, err
	}
	set, now := r.rules.Current(), time.Now()
	for after := int64(0); ; {
		var page []int64
		if err := db.Each(ctx, r.read, db.Collect(&page), `SELECT delivery FROM replay_items WHERE replay = $1 AND delivery > $2 ORDER BY delivery LIMIT $3`,
			int64(r.id), after, int64(sweepRows)); err != nil || len(page) == 0 {
			return busy, err
		}
		after = page[len(page)-1]
		ends := map[int64]webhook.DeliveryStatus{}
		for _, id := range page {
			ends[id] = webhook.Delivered // unless it is found: retention removes nothing that is owed
		}
		var waiting []webhook.ID
		if err := db.Each(ctx, r.read, func(row db.Row) error {
			var d webhook.Delivery
			err := row.Scan((*int64)(&d.ID), (*string)(&d.Status), (*int64)(&d.Stage), store.TimeInto(&d.DueAt), &d.Destination)
			if ends[int64(d.ID)] = d.Status; d.Stage == webhook.Done {
				return err
			}
			delete(ends, int64(d.ID))
			state := destinations[d.Destination]
			open := set.Destinations[d.Destination] != nil && !state.Paused && state.DownSince.IsZero()
			busy = busy || d.Stage == webhook.Running || open && d.Stage != webhook.Blocked && !d.DueAt.After(now.Add(soon))
			if d.Stage != webhook.Running && r.progress.Cancelled {
				waiting = append(waiting, d.ID)
			}
			return err
		}, `SELECT id, status, stage, due_at, destination FROM deliveries WHERE id = ANY($1)`, page); err != nil {
			return false, err
		}
		if len(ends) == 0 && len(waiting) == 0 {
			if busy && !r.progress.Cancelled {
				return true, nil
			}
			continue
		}
		if err := r.commit(ctx, func(tx *store.Tx, p *progress) (bool, error) { return true, r.settle(tx, p, ends, waiting) }); err != nil {
			return false, err
		}
	}
}

// soon is how near an attempt must be for its replay to count as busy.
const soon = 2 * time.Second

func (r *run) settle(tx *store.Tx, p *progress, ends map[int64]webhook.DeliveryStatus, waiting []webhook.ID) error {
	var settled []int64
	var answered []webhook.ID
	for id, status := range ends {
		settled, answered = append(settled, id), append(answered, webhook.ID(id))
		p.Ended.count(status)
	}
	if p.Verb == Erase {
		deliveries, err := tx.Deliveries(answered)
		if err := cmp.Or(err, tx.EraseAnswers(deliveries)); err != nil {
			return err
		}
	}
	stopped, err := r.withdraw(tx, waiting)
	p.Ended.Cancelled += int64(len(stopped))
	tx.Exec(`DELETE FROM replay_items WHERE replay = $1 AND delivery = ANY($2)`, int64(r.id), append(settled, stopped...))
	return err
}

// withdraw puts back those of ids that are still waiting, and returns them.
func (r *run) withdraw(tx *store.Tx, ids []webhook.ID) (stopped []int64, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	items := map[webhook.ID]item{}
	tx.Query(func(row db.Row) error {
		var i item
		err := row.Scan((*int64)(&i.delivery), (*string)(&i.status), &i.reason, store.TimeInto(&i.dueAt), &i.attempts)
		items[i.delivery] = i
		return err
	}, selectItems, int64(r.id), int64s(ids))
	deliveries, err := tx.Deliveries(ids)
	for _, d := range deliveries {
		undo := items[d.ID]
		switch attempted := d.Attempts > undo.attempts; {
		case d.Stage == webhook.Done || d.Stage == webhook.Running:
			continue
		case undo.status == webhook.Pending && attempted:
		case undo.status == webhook.Pending:
			tx.Reschedule(d, undo.dueAt, false)
		case undo.status == webhook.Failed && attempted:
			tx.Withdraw(d, webhook.Failed, d.Reason+" (the replay was cancelled)")
		default:
			tx.Withdraw(d, undo.status, undo.reason)
		}
		stopped = append(stopped, int64(d.ID))
	}
	return stopped, err
}
