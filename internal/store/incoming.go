package store

import (
	"relay/internal/db"
	"relay/internal/webhook"
)

// maxIncoming bounds the incoming deliveries that one transaction reads, over all its destinations.
const maxIncoming = 2000

var selectIncoming = selectStage(webhook.Incoming) + `AND p.due_at > $2 ORDER BY p.due_at, p.id LIMIT $3`

// readIncoming queues a query for the deliveries that other nodes have stored for d.
// Their due time is their ID, so that the queues' index has them in order of arrival.
func (tx *groupTx) readIncoming(d *destination) {
	limit, settled := max(maxIncoming/len(tx.held), 32), tx.committer.settled
	d.incoming, d.incomingUnread, d.unreadFrom = nil, false, 0
	// On PostgreSQL the bound keeps the query off the dead index entries of those that have been placed.
	after := d.incomingAfter
	d.incomingRead = settled
	var row webhook.Delivery
	fields := tx.codec.DeliveryFields(&row)
	tx.sql.Select(func(from db.Row) error {
		err := from.Scan(fields...)
		if d.incoming = append(d.incoming, row); len(d.incoming) == limit {
			d.incomingUnread, d.unreadFrom, d.incomingRead = true, row.Event+1, min(settled, row.ID)
		}
		return err
	}, selectIncoming, d.Name, int64(after), int64(limit))
}

// placeIncoming puts the deliveries that other nodes have stored into the queues of this node's destinations.
func (tx *groupTx) placeIncoming() error {
	var owned []*destination
	for _, d := range tx.held {
		if !tx.committer.owns(d) {
			// If this node becomes the owner again, it must read the incoming deliveries anew.
			d.incoming, d.incomingRead, d.reloaded = nil, 0, true
			continue
		}
		owned = append(owned, d)
		// An ordered delivery must not start ahead of one that another node has acknowledged before it came.
		if tx.store.DB().Shared() && (d.reloaded || tx.newlyOrdered[d]) {
			tx.readIncoming(d)
		}
		d.reloaded = false
	}
	if len(tx.newlyOrdered) > 0 {
		// The same round trip serves the steps to come.
		tx.readKeys()
		tx.readOrderHolds()
	}
	if err := tx.sql.Await(); err != nil {
		return err
	}
	for _, d := range owned {
		for _, row := range d.incoming {
			tx.track(row)
		}
		d.incoming, d.incomingAfter = nil, max(d.incomingAfter, d.incomingRead)
	}
	return nil
}

// createForIncoming makes sure that a destination with incoming deliveries has a row, through which heartbeats find them.
func (tx *groupTx) createForIncoming() {
	var missing []string
	for name := range tx.leftIncoming {
		if !tx.committer.known(name).exists {
			missing = append(missing, name)
		}
	}
	tx.createDestinations(missing)
}

// announceIncoming tells owners of the new deliveries that are left for them.
func (tx *Tx) announceIncoming() {
	var names []string
	for name := range tx.leftIncoming {
		names = append(names, name)
		tx.sql.Announce(incoming.topic(name))
	}
	// This node may be the owner, if another writer held the destination.
	tx.AfterCommit(func() { tx.store.signals.send(names, incoming) })
}
