package store

import (
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

// calmEnough is after how many transactions without a surprise the next assumes that it meets none.
const calmEnough = 8

// memory is what the committer knows without asking. Nothing else writes while
// it has the turn, so the turn's number tells whether that still holds.
type memory struct {
	// turn is that of this node's last commit, or -1.
	turn         int64
	lastID       webhook.ID
	destinations map[string]*Destination
	// running has the deliveries that this node admitted, until another node writes.
	running map[webhook.ID]webhook.Delivery
	// calm counts the transactions since one last met a stored claim or another node's turn.
	calm int
	// clock is what the database's clock said at readAt.
	clock, readAt time.Time
}

func (m *memory) forget() {
	*m = memory{turn: -1, destinations: map[string]*Destination{}, running: map[webhook.ID]webhook.Delivery{}}
}

// canAssume says whether work is worth trying with assumeTurn. Functions may
// do anything, and the heartbeat among them reads the clock once a second.
func (s *Store) canAssume(work groupWork) bool {
	return s.DB().Shared() && s.memory.calm >= calmEnough && len(work.functions) == 0
}

// readTurn takes the turn, and brings memory up to date. The same round trip looks up the claims of arrivals.
func (tx *Tx) readTurn(arrivals []*arrival) error {
	m := tx.memory
	turn, forgot, now := m.turn, m.turn, time.Now().UnixMicro()
	if tx.store.DB().Shared() {
		tx.Query(db.Into(&now), `SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint`)
	}
	if tx.store.DB().Shared() || m.turn < 0 {
		tx.Query(db.Into(&turn, &forgot, (*int64)(&m.lastID)), `SELECT turn, forgot, last_id FROM writer`)
		tx.Query(func(row db.Row) error {
			destination, err := scanDestination(row)
			m.destinations[destination.Name] = &destination
			return err
		}, selectDestinations+` WHERE turn > $1`, m.turn)
	}
	tx.lookUpClaims(arrivals)
	if err := tx.Flush(); err != nil {
		return err
	}
	if m.turn >= 0 && forgot > m.turn {
		// Reading what has changed does not show what another node has deleted.
		m.forget()
		return tx.readTurn(arrivals)
	}
	if turn != m.turn {
		clear(m.running)
		m.calm = 0
	}
	m.turn, m.calm = turn+1, m.calm+1
	m.clock, m.readAt = Time(now), time.Now()
	tx.Now, tx.began = m.clock, m.readAt
	return nil
}

// assumeTurn is readTurn for when no other node has written and no event is a duplicate.
// The database checks both, and most transactions then take a single round trip.
func (tx *Tx) assumeTurn(arrivals []*arrival) {
	m := tx.memory
	tx.Assume(`(SELECT turn FROM writer) = $1 AND NOT EXISTS (SELECT FROM claims WHERE hash = ANY($2::bytea[]))`, m.turn, tx.meetClaims(arrivals))
	m.turn++
	tx.began = time.Now()
	tx.Now = m.clock.Add(tx.began.Sub(m.readAt)).Truncate(time.Microsecond)
}

var updateWriter = db.Update("writer", `turn bigint, last_id bigint, id bigint`)

func (tx *Tx) writeTurn() {
	tx.Write(updateWriter, []any{tx.memory.turn, int64(tx.memory.lastID), int64(1)}, nil)
}
