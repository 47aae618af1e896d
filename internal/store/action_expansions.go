package store

import (
	"relay/internal/db"
	"relay/internal/webhook"
)

// A replay that accepts a request late may leave its deliveries to an expansion. Those then become the replay's items as they are made.

// OwedItem returns the item for a delivery that has never been sent. Cancelling the action marks it as failed, so that it is not overlooked.
func OwedItem(delivery webhook.ID) ActionItem {
	return ActionItem{Delivery: delivery, Status: webhook.Failed, Code: webhook.CodeCancelled, Reason: "the replay was cancelled"}
}

// AdoptExpansions gives an action those of requests that have just been accepted, and reports whether there were any.
func (w ActionWriter) AdoptExpansions(action webhook.ID, requests []webhook.ID) (bool, error) {
	var adopted int64
	w.tx.sql.Count(&adopted, `UPDATE expansions SET replay = $1 WHERE request = ANY($2) AND replay = 0`, int64(action), idArray(requests))
	err := w.tx.sql.Flush()
	return adopted > 0, err
}

// CancelExpansions makes an action's expansions withdraw the deliveries that they have yet to make.
func (w ActionWriter) CancelExpansions(action webhook.ID) {
	w.tx.sql.Exec(`UPDATE expansions SET cancelled = true WHERE replay = $1`, int64(action))
}

// Outstanding counts the items and the expansions that an action waits for.
func (w ActionWriter) Outstanding(action webhook.ID) (items, expansions int64, err error) {
	w.tx.sql.Query(db.Into(&items, &expansions),
		`SELECT (SELECT count(*) FROM replay_items WHERE replay = $1), (SELECT count(*) FROM expansions WHERE replay = $1)`, int64(action))
	err = w.tx.sql.Flush()
	return items, expansions, err
}

// adoption says which action an expansion belongs to, if any.
type adoption struct {
	action    webhook.ID
	cancelled bool
}

// take gives an expansion's new deliveries to its action.
func (a adoption) take(tx *Tx, made []*Delivery) error {
	if a.action == 0 {
		return nil
	}
	var items []ActionItem
	for _, d := range made {
		switch item := OwedItem(d.ID); {
		case d.Status != webhook.Pending:
		case a.cancelled:
			tx.withdraw(d, item.Status, item.Code, item.Reason)
		default:
			items = append(items, item)
		}
	}
	_, err := WriteActions(tx).AddItems(a.action, items)
	return err
}
