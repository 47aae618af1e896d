package store

import (
	"context"
	"slices"
	"strconv"
	"time"

	"relay/internal/db"
)

const (
	// sweepWeight bounds the bytes that one transaction removes. A row counts as 4096, plus the size of its body.
	sweepWeight = 4 << 20
	// sweepReadTimeout frees a sweep whose connection has gone silent.
	sweepReadTimeout = time.Minute
)

// Sweeps makes the passes by which retention finds and removes old rows.
type Sweeps struct{ store *Store }

// SweepsOf returns the sweeps of s.
func SweepsOf(s *Store) Sweeps { return Sweeps{s} }

// A Sweep is one pass over a table in the order of its key. Each call reads the next
// page, of scale times the usual size, outside any transaction. An empty page ends it.
type Sweep func(ctx context.Context, scale int) (SweepPage, error)

// SweepPage is a run of rows that a [Sweep] has looked at.
type SweepPage struct {
	Removable, Kept int
	// ArrivedOver is how long the rows took to arrive, or 0 if their table is not in order of time.
	ArrivedOver time.Duration
	// Remove deletes the rows of the page that can still be removed.
	Remove func(*Tx) error
}

// sweepSpec describes the [Sweep] of one table.
type sweepSpec[Key any] struct {
	// find selects the next rows after the key $1: each one's key, and its weight or -1 to keep it.
	find string
	// args are those of find from $2 on.
	args []any
	// rows is the LIMIT of one page.
	rows int
	// spare, if set, tells which of the removable rows must stay after all.
	spare func(context.Context, []Key) (func(Key) bool, error)
	// remove must check again, since the rows may have changed after they were found.
	remove      func(*Tx, keyRange[Key]) error
	arrivedOver func(keyRange[Key]) time.Duration
}

// keyRange is the rows with a key above after, up to last.
type keyRange[Key any] struct {
	after, last Key
	removable   []Key
}

func (spec sweepSpec[Key]) from(s Sweeps, after Key) Sweep {
	return func(ctx context.Context, scale int) (SweepPage, error) {
		found := keyRange[Key]{after: after, last: after}
		var page SweepPage
		var total int64
		if err := s.read(ctx, func(row db.Row) error {
			var key Key
			var weight int64
			if err := row.Scan(&key, &weight); err != nil || total >= int64(scale)*sweepWeight {
				return err
			}
			if found.last = key; weight < 0 {
				page.Kept++
			} else {
				found.removable, total = append(found.removable, key), total+weight
			}
			return nil
		}, spec.find+` LIMIT `+strconv.Itoa(scale*spec.rows), append([]any{after}, spec.args...)...); err != nil {
			return SweepPage{}, err
		}
		if spec.spare != nil && len(found.removable) > 0 {
			spared, err := spec.spare(ctx, found.removable)
			if err != nil {
				return SweepPage{}, err
			}
			page.Kept += len(found.removable)
			found.removable = slices.DeleteFunc(found.removable, spared)
			page.Kept -= len(found.removable)
		}
		after, page.Removable = found.last, len(found.removable)
		if spec.arrivedOver != nil && page.Removable > 0 {
			page.ArrivedOver = spec.arrivedOver(found)
		}
		page.Remove = func(tx *Tx) error {
			if err := spec.remove(tx, found); err != nil {
				return err
			}
			return tx.sql.Flush()
		}
		return page, nil
	}
}

func (s Sweeps) read(ctx context.Context, scan func(db.Row) error, query string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, sweepReadTimeout)
	defer cancel()
	return db.Each(ctx, s.store.DB().Read, scan, query, args...)
}
