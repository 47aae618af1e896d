package retention

import (
	"context"
	"strconv"
	"time"

	"relay/internal/backoff"
	"relay/internal/db"
	"relay/internal/store"
)

const (
	// stepWeight bounds what one transaction removes. A row weighs 4096, and its body its size.
	stepWeight = 4 << 20
	// maxStride is how many steps in one a sweep takes while it is falling behind,
	// as it does when each must wait for a transaction full of arrivals.
	maxStride = 4
	// restFactor is how many times as long as a step took the sweep then leaves the committer alone.
	restFactor = 9
	// readTimeout frees a sweep whose connection has gone silent.
	readTimeout = time.Minute
)

// walk is a pass over a table in the order of its key. It looks for rows to
// remove on the read pool, so the committer never meets a long run of kept or dead ones.
type walk[Key any] struct {
	// find selects the next rows after the key $1: each one's key, and its weight or -1 to keep it.
	find string
	// rows is the LIMIT of one step.
	rows int
	// args are those of find from $2 on.
	args []any
	// remove must check again: the rows may have changed since they were found.
	remove func(tx *store.Tx, found window[Key]) error
	// deadline, if set, is the time that a window may take without the sweep falling behind.
	deadline func(found window[Key]) time.Duration
}

// window is a stretch of a table: the rows behind after, up to last.
type window[Key any] struct {
	after, last Key
	removable   []Key
	kept        int
}

// run walks from after to the end, and returns how many rows stayed.
func (w walk[Key]) run(ctx context.Context, s *store.Store, after Key) (kept int, err error) {
	for stride := 1; ; {
		began := time.Now()
		found, err := w.next(ctx, s, after, stride)
		if err != nil || found.kept+len(found.removable) == 0 {
			return kept, err
		}
		after, kept = found.last, kept+found.kept
		rest := time.Since(began)
		if len(found.removable) > 0 {
			var worked time.Duration
			if err := s.Write(ctx, func(tx *store.Tx) error {
				defer func(start time.Time) { worked = time.Since(start) }(time.Now())
				if err := w.remove(tx, found); err != nil {
					return err
				}
				return tx.Flush()
			}); err != nil {
				return kept, err
			}
			rest += restFactor * worked
			if w.deadline != nil {
				rest = min(rest, w.deadline(found)-time.Since(began))
			}
		}
		if rest < 0 {
			stride = min(2*stride, maxStride)
		} else {
			stride = max(stride/2, 1)
		}
		backoff.Sleep(ctx, rest)
	}
}

func (w walk[Key]) next(ctx context.Context, s *store.Store, after Key, stride int) (window[Key], error) {
	found := window[Key]{after: after}
	var total int64
	err := read(ctx, s, func(row db.Row) error {
		var key Key
		var weight int64
		if err := row.Scan(&key, &weight); err != nil || total >= int64(stride)*stepWeight {
			return err
		}
		if found.last = key; weight < 0 {
			found.kept++
		} else {
			found.removable, total = append(found.removable, key), total+weight
		}
		return nil
	}, w.find+` LIMIT `+strconv.Itoa(stride*w.rows), append([]any{after}, w.args...)...)
	return found, err
}

func read(ctx context.Context, s *store.Store, scan func(db.Row) error, query string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return db.Each(ctx, s.DB().Read, scan, query, args...)
}
