package store

import (
	"context"
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

// The newest rejected requests of a source are kept, up to these limits.
const (
	MaxRejected      = 1000
	MaxRejectedBytes = 64 << 20
)

// Source is what is known of one source's traffic.
type Source struct {
	Name           string
	LastAcceptedAt time.Time
	// Rejected counts the rejected requests that are kept, and Dropped those that newer ones pushed out.
	Rejected, Dropped int64
}

// Sources returns the state of every source that has had a request, by name.
func (s *Store) Sources(ctx context.Context) (map[string]Source, error) {
	all := map[string]Source{}
	err := db.Each(ctx, s.DB().Read, func(row db.Row) error {
		var source Source
		err := row.Scan(&source.Name, TimeInto(&source.LastAcceptedAt), &source.Rejected, &source.Dropped)
		all[source.Name] = source
		return err
	}, `SELECT name, last_accepted_at, rejected, rejected_dropped FROM sources`)
	return all, err
}

// storedBytes is what a row of requests weighs against MaxRejectedBytes.
const storedBytes = `(coalesce(length(head), 0) + coalesce(length(body), 0))`

type rejections struct{ count, bytes int64 }

func (r *rejections) overCap() bool { return r.count > MaxRejected || r.bytes > MaxRejectedBytes }

// capRejected counts the rejected among arrivals, and deletes the oldest that no longer fit.
func (tx *Tx) capRejected(arrivals []*arrival) error {
	bySource := map[string]rejections{}
	for _, a := range arrivals {
		if a.status == webhook.Rejected {
			added := bySource[a.request.Source]
			bySource[a.request.Source] = rejections{added.count + 1, added.bytes + int64(len(a.head)+len(a.body))}
		}
	}
	for source, added := range bySource {
		var kept rejections
		tx.Query(db.Into(&kept.count, &kept.bytes), `
			INSERT INTO sources (name, last_accepted_at, rejected, rejected_bytes, rejected_dropped) VALUES ($1, 0, $2, $3, 0)
			ON CONFLICT (name) DO UPDATE SET rejected = sources.rejected + $2, rejected_bytes = sources.rejected_bytes + $3
			RETURNING rejected, rejected_bytes`, source, added.count, added.bytes)
		if err := tx.Flush(); err != nil {
			return err
		}
		if kept.overCap() {
			if err := tx.dropOldestRejected(source, kept); err != nil {
				return err
			}
		}
	}
	return nil
}

func (tx *Tx) dropOldestRejected(source string, kept rejections) error {
	limit := kept.count - MaxRejected
	if kept.bytes > MaxRejectedBytes {
		limit = kept.count
	}
	var dropped []int64
	tx.Query(func(row db.Row) error {
		var id, size int64
		err := row.Scan(&id, &size)
		if kept.overCap() {
			dropped, kept = append(dropped, id), rejections{kept.count - 1, kept.bytes - size}
		}
		return err
	}, `SELECT id, `+storedBytes+` FROM requests WHERE status = 'rejected' AND status <> 'accepted' AND source = $1 ORDER BY id LIMIT $2`, source, limit)
	if err := tx.Flush(); err != nil {
		return err
	}
	tx.Exec(`DELETE FROM requests WHERE id = ANY($1)`, dropped)
	tx.Exec(`UPDATE sources SET rejected = $2, rejected_bytes = $3, rejected_dropped = rejected_dropped + $4 WHERE name = $1`,
		source, kept.count, kept.bytes, int64(len(dropped)))
	return nil
}

// RecountRejected corrects a source's counts after rejected requests were deleted or erased.
func (tx *Tx) RecountRejected(source string) {
	tx.Exec(`UPDATE sources SET (rejected, rejected_bytes) = (
		SELECT count(*), coalesce(sum(`+storedBytes+`), 0) FROM requests WHERE status = 'rejected' AND status <> 'accepted' AND source = $1
	) WHERE name = $1`, source)
}

// unreject takes a request out of the rejected ones, and reports whether it was among them.
func (tx *Tx) unreject(req *webhook.Request) (bool, error) {
	size := int64(-1)
	tx.Query(db.Into(&size), `UPDATE requests SET status = 'accepted', proof = NULL
		WHERE id = $1 AND status = 'rejected' AND head IS NOT NULL RETURNING `+storedBytes, int64(req.ID))
	if err := tx.Flush(); err != nil || size < 0 {
		return false, err
	}
	tx.Exec(`UPDATE sources SET rejected = rejected - 1, rejected_bytes = rejected_bytes - $2 WHERE name = $1`, req.Source, size)
	return true, nil
}
