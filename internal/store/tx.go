package store

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

// Tx is a write transaction.
//
// Deliveries and destinations change only through its methods, which keep queues and counts right, and are written
// at the end. Other SQL may delete a delivery only if it is not pending, failed or running.
type Tx struct {
	// Now is by the clock that all nodes share.
	Now time.Time

	sql   *db.Tx
	ctx   context.Context
	store *Store
	codec *Codec
	began time.Time
	ids   idRange
	// concurrent says that it is the committer's transaction, which never waits for the lock on a destination.
	concurrent bool
	// err is a failure that a method had no way to return.
	err error

	// held has the destinations whose rows it has locked.
	held    map[string]*destination
	changed map[*destination]bool
	// newlyOrdered has those that got a new ordered delivery, and leftIncoming those that got one without being held.
	newlyOrdered map[*destination]bool
	leftIncoming map[string]bool

	deliveries map[webhook.ID]*Delivery
	// tracked has the same deliveries, in a fixed order, and created counts the new ones.
	tracked []*Delivery
	created int
	keys    map[string]*orderKey
	claims  claimSet

	overrides, attempts []any
	obsoleteJobs        []int64
	tallies             map[Tally]int64
	alertCauses         alertCauses
	// sharedWrites queue the writes of rows that other nodes write too.
	sharedWrites []func()
	committed    []func()
}

func (s *Store) newTx(ctx context.Context, sql *db.Tx, ids idRange, size int) *Tx {
	began := time.Now()
	return &Tx{
		Now: s.clock.At(began), sql: sql, ctx: ctx, store: s, codec: s.codec, began: began, ids: ids,
		held: map[string]*destination{}, changed: map[*destination]bool{},
		newlyOrdered: map[*destination]bool{}, leftIncoming: map[string]bool{},
		deliveries: make(map[webhook.ID]*Delivery, size), tracked: make([]*Delivery, 0, size), keys: map[string]*orderKey{},
		claims: newClaimSet(size), tallies: map[Tally]int64{},
	}
}

// NewID returns the next ID.
func (tx *Tx) NewID() webhook.ID { return tx.ids.next(tx.Now) }

// AfterCommit has f called if the transaction commits.
func (tx *Tx) AfterCommit(f func()) { tx.committed = append(tx.committed, f) }

// atCommit has f queue its statements in the commit's own round trip. That is for rows which
// other nodes' webhooks need too, so that their locks are never held across a round trip.
func (tx *Tx) atCommit(f func()) { tx.sharedWrites = append(tx.sharedWrites, f) }

// settle makes the last reads, and brings memory to the state that is to be stored.
func (tx *Tx) settle() error {
	if tx.err != nil {
		return tx.err
	}
	if err := tx.settleKeys(); err != nil {
		return err
	}
	return tx.alertCauses.settle(tx)
}

// write queues all that has changed in memory.
func (tx *Tx) write() {
	tx.writeDeliveries()
	tx.writeKeys()
	tx.writeDestinations()
	tx.claims.write(tx.sql)
	for _, write := range tx.sharedWrites {
		write()
	}
	tx.alertCauses.write(tx.sql)
	tx.announceIncoming()
}

func (tx *Tx) commit() error {
	if err := tx.sql.Commit(); err != nil {
		return err
	}
	for _, f := range tx.committed {
		f()
	}
	tx.store.tallies.add(tx.tallies)
	tx.store.retries.cancelLater(tx.obsoleteJobs)
	return nil
}

// recoverInto turns a panic into the failure of one transaction.
func recoverInto(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic in a transaction: %v\n%s", cause, debug.Stack())
	}
}
