package replay

import (
	"cmp"
	"context"
	"time"

	"relay/internal/store"
	"relay/internal/webhook"
)

// neverSent is the item of a new delivery. One that the service is owed ends
// as failed, where it is seen, and any other as discarded.
func neverSent(owed bool) store.ActionItem {
	item := store.OwedItem(0)
	if !owed {
		item.Status, item.Code, item.Reason = webhook.Discarded, webhook.CodeWithdrawn, "withdrawn: "+item.Reason
	}
	return item
}

// checkRows is how many items are read at once.
const checkRows = 500

// checkItems counts the items that have ended and, after a cancellation, withdraws
// those that wait. Deliveries go out about oldest first, so it stops at the
// first page that is merely busy. It reports whether any item is busy.
func (r *run) checkItems(ctx context.Context) (busy bool, err error) {
	destinations, err := r.store.Destinations(ctx)
	if err != nil {
		return false, err
	}
	set, now := r.rules.Current(), r.store.Now()
	for after := webhook.ID(0); ; {
		page, err := r.actions.Awaited(ctx, r.id, after, checkRows)
		if err != nil || len(page) == 0 {
			return busy, err
		}
		after = page[len(page)-1]
		ends := map[webhook.ID]webhook.DeliveryStatus{}
		for _, id := range page {
			ends[id] = webhook.Delivered // unless it is found: retention removes nothing that is owed
		}
		deliveries, err := r.archive.Deliveries(ctx, page)
		if err != nil {
			return false, err
		}
		var waiting []webhook.ID
		for _, d := range deliveries {
			if ends[d.ID] = d.Status; d.Stage == webhook.Done {
				continue
			}
			delete(ends, d.ID)
			state := destinations[d.Destination]
			open := set.Destinations[d.Destination] != nil && !state.Paused && state.DownSince.IsZero()
			busy = busy || d.Stage == webhook.Running || open && d.Stage != webhook.Blocked && !d.DueAt.After(now.Add(soon))
			if d.Stage != webhook.Running && r.progress.Cancelled {
				waiting = append(waiting, d.ID)
			}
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

func (r *run) settle(tx *store.Tx, p *progress, ends map[webhook.ID]webhook.DeliveryStatus, waiting []webhook.ID) error {
	var ended []webhook.ID
	for id, status := range ends {
		ended = append(ended, id)
		p.Ended.count(status)
	}
	if p.Verb == Erase {
		deliveries, err := tx.Deliveries(ended)
		if err := cmp.Or(err, store.Erase(tx).Answers(deliveries)); err != nil {
			return err
		}
	}
	stopped, err := r.withdraw(tx, waiting)
	p.Ended.Cancelled += int64(len(stopped))
	store.WriteActions(tx).RemoveItems(r.id, append(ended, stopped...))
	if err == nil && p.Expanding {
		err = r.recount(tx, p)
	}
	return err
}

// recount takes in the items that the action's expansions have added.
func (r *run) recount(tx *store.Tx, p *progress) error {
	items, expansions, err := store.WriteActions(tx).Outstanding(r.id)
	p.Queued, p.Expanding = p.Ended.Total()+items, expansions > 0
	return err
}

// withdraw puts back those of ids that are still waiting, and returns them.
func (r *run) withdraw(tx *store.Tx, ids []webhook.ID) (stopped []webhook.ID, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	items, err := store.WriteActions(tx).Items(r.id, ids)
	if err != nil {
		return nil, err
	}
	deliveries, err := tx.Deliveries(ids)
	steps := store.NewSteps(tx, r.progress.CancelledBy)
	defer steps.Write()
	for _, d := range deliveries {
		undo := items[d.ID]
		switch attempted := d.Attempts > undo.Attempts; {
		case d.Stage == webhook.Done || d.Stage == webhook.Running:
			continue
		case undo.Status == webhook.Pending && attempted:
		case undo.Status == webhook.Pending:
			store.Replay(tx).Reschedule(d, undo.DueAt, false)
		case undo.Status == webhook.Failed && attempted:
			store.Replay(tx).Withdraw(d, webhook.Failed, d.Code, d.Reason+" (the replay was cancelled)")
		default:
			store.Replay(tx).Withdraw(d, undo.Status, undo.Code, undo.Reason)
		}
		stopped = append(stopped, d.ID)
		steps.Add(d, webhook.StepCancelled)
	}
	return stopped, err
}
