package store

import (
	"context"
	"math"
	"sync"
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

const (
	// idRanges is the number of rows in id_ranges. All but serialRange are for nodes.
	idRanges    = 16
	serialRange = 0

	selectNewestID = `SELECT max(last_id) FROM id_ranges`
)

// idRange makes the IDs that leave number as the remainder of a division by stride.
type idRange struct {
	number, stride int64
	last           webhook.ID
}

func (s *Store) idRange(number int64, last webhook.ID) idRange {
	if !s.DB().Shared() {
		return idRange{number, 2, last} // one node, and the serial transactions
	}
	return idRange{number, idRanges, last}
}

func (r *idRange) next(now time.Time) webhook.ID {
	least := int64(max(r.last+1, webhook.IDAt(now)))
	r.last = webhook.ID(least + (r.number-least%r.stride+r.stride)%r.stride)
	return r.last
}

var updateIDRange = db.Update("id_ranges", `last_id bigint, number bigint`)

func (r *idRange) write(sql *db.Tx) { sql.Write(updateIDRange, []any{int64(r.last), r.number}, nil) }

// idSource is the committer's range, which readers may ask about.
type idSource struct {
	mu sync.Mutex
	idRange
	// stored is the range's last_id in the database, unless a commit has failed and may still have taken effect.
	stored webhook.ID
	// open says that IDs above stored may yet be committed, although they are not above last.
	open bool
}

func (s *idSource) reset(r idRange, stored webhook.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.last = max(r.last, s.last)
	s.idRange, s.stored, s.open = r, stored, false
}

func (s *idSource) begin() (r idRange, stored webhook.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = true
	return s.idRange, s.stored
}

// end is called after each transaction. A failed one may still have committed, so open stays set until the next success.
func (s *idSource) end(last webhook.ID, committed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last = max(s.last, last); committed {
		s.stored, s.open = last, false
	}
}

// raise keeps the IDs of later transactions above id, and returns one at or below which this node will commit none.
func (s *idSource) raise(id webhook.ID) (settled webhook.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last = max(s.last, id); s.open {
		return s.stored
	}
	return s.last
}

// NewestID returns an ID that no stored row exceeds.
func (s *Store) NewestID(ctx context.Context) (id webhook.ID, err error) {
	err = db.Each(ctx, s.DB().Read, db.Into((*int64)(&id)), selectNewestID)
	return id, err
}

// SettledID returns an ID at or below which no row can still be committed. A cursor that stays behind it misses none.
// With one node it is the newest. Each other node holds it back to its last commit, a second ago at most while it lives.
func (s *Store) SettledID(ctx context.Context) (webhook.ID, error) {
	newest, others := webhook.ID(0), webhook.ID(math.MaxInt64)
	if err := db.Each(ctx, s.DB().Read, func(row db.Row) error {
		var node int64
		var last webhook.ID
		err := row.Scan(&node, (*int64)(&last))
		if newest = max(newest, last); node != 0 && node != s.node.id.Load() {
			others = min(others, last)
		}
		return err
	}, `SELECT node, last_id FROM id_ranges`); err != nil {
		return 0, err
	}
	if !s.DB().Shared() {
		return newest, nil // its transactions come one after the other, and each starts above the last
	}
	// A serial transaction that starts from now on makes IDs above newest.
	return min(newest, others, s.ids.raise(newest)), s.DB().AwaitSerial(ctx)
}
