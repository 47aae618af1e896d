package store

import (
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

// memory is what the committer knows without asking. Nothing else writes while
// it has the turn, so the turn's number tells whether that still holds.
type memory struct {
	// turn is that of this node's last commit, or -1.
	turn         int64
	lastID       webhook.ID
	destinations map[string]*Destination
	// running has the deliveries that this node admitted, until another node writes.
	running map[webhook.ID]webhook.Delivery
}

func (m *memory) forget() {
	*m = memory{turn: -1, destinations: map[string]*Destination{}, running: map[webhook.ID]webhook.Delivery{}}
}

// Tx is the committer's transaction.
//
// Its own SQL may touch any table but writer and destinations, and may delete
// only such deliveries as are neither pending, failed nor running. Deliveries
// change through the methods of Tx, which keep queues and counts right, and
// are written at the end.
type Tx struct {
	*db.Tx
	// Now is the database's clock, which all nodes share.
	Now time.Time

	store  *Store
	memory *memory
	began  time.Time

	deliveries map[webhook.ID]*Delivery
	// tracked has the same deliveries, in a fixed order.
	tracked []*Delivery
	claims  map[claimKey]claim
	keys    map[string]*orderKey
	changed map[*Destination]bool

	shapes, attempts []any
	starts           []db.Start
	tallies          map[Tally]int64
	talliesWritten   bool
	trouble          trouble
	committed        []func()
}

// newTx takes the turn. The same round trip looks up the claims of arrivals.
func (s *Store) newTx(inner *db.Tx, arrivals []*arrival) (*Tx, error) {
	m := &s.memory
	tx := &Tx{
		Tx: inner, store: s, memory: m,
		deliveries: map[webhook.ID]*Delivery{},
		claims:     make(map[claimKey]claim, len(arrivals)),
		keys:       map[string]*orderKey{},
		changed:    map[*Destination]bool{},
		tallies:    map[Tally]int64{},
	}
	turn, forgot, now := m.turn, m.turn, time.Now().UnixMicro()
	if s.config.DB.Shared() {
		tx.Query(db.Into(&now), `SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint`)
	}
	if s.config.DB.Shared() || m.turn < 0 {
		tx.Query(db.Into(&turn, &forgot, (*int64)(&m.lastID)), `SELECT turn, forgot, last_id FROM writer`)
		tx.Query(func(row db.Row) error {
			destination, err := scanDestination(row)
			m.destinations[destination.Name] = &destination
			return err
		}, selectDestinations+` WHERE turn > $1`, m.turn)
	}
	tx.lookUpClaims(arrivals)
	if err := tx.Flush(); err != nil {
		return nil, err
	}
	if m.turn >= 0 && forgot > m.turn {
		// Reading what has changed does not show what another node has deleted.
		m.forget()
		return s.newTx(inner, arrivals)
	}
	if turn != m.turn {
		clear(m.running)
	}
	m.turn = turn + 1
	tx.Now, tx.began = Time(now), time.Now()
	return tx, nil
}

// NewID returns the next ID.
func (tx *Tx) NewID() webhook.ID {
	tx.memory.lastID = max(tx.memory.lastID+1, webhook.IDAt(tx.Now))
	return tx.memory.lastID
}

// AfterCommit has the committer call f if the transaction commits.
func (tx *Tx) AfterCommit(f func()) { tx.committed = append(tx.committed, f) }

func (tx *Tx) apply(work groupWork) error {
	for _, apply := range work.functions {
		if err := apply(tx); err != nil {
			return err
		}
	}
	if err := tx.recordOutcomes(work.outcomes); err != nil {
		return err
	}
	return tx.receive(work.arrivals)
}

// finish starts what can start, writes what has changed, and commits.
func (tx *Tx) finish() error {
	// Admission may skip a stale head, so keys are settled on both sides of it.
	for _, step := range []func() error{tx.writeTrouble, tx.hurryRecovered, tx.settleKeys, tx.admit, tx.settleKeys} {
		if err := step(); err != nil {
			return err
		}
	}
	if len(tx.starts) > 0 {
		tx.AfterCommit(tx.store.config.Queue.Insert(tx.Tx, tx.NewID(), tx.starts))
	}
	tx.writeClaims()
	tx.writeDeliveries()
	tx.writeKeys()
	tx.writeDestinations()
	tx.Exec(`UPDATE writer SET turn = $1, last_id = $2`, tx.memory.turn, int64(tx.memory.lastID))
	go tx.store.releaseAnswers()
	if err := tx.Commit(); err != nil {
		return err
	}

	tx.store.parcels.remember(tx)
	for _, f := range tx.committed {
		f()
	}
	tx.store.node.tallies.add(tx.tallies)
	return nil
}
