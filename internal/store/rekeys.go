package store

import (
	"context"
	"errors"
	"time"

	"relay/internal/db"
)

// Rekey is the one row of rekey. Package rekey encodes its progress.
type Rekey struct {
	// Revision rises with each change, so that no step commits twice.
	Revision int64
	// DueAt is when it needs a job, unless one has moved that time on. It is zero while no rekey is under way.
	DueAt    time.Time
	Progress []byte
}

// Rekeys stores how far a rekey has come, and makes its steps.
type Rekeys struct{ store *Store }

// RekeysOf returns the rekeys of s.
func RekeysOf(s *Store) Rekeys { return Rekeys{s} }

// Get returns the latest rekey, which has no Progress if there never was one.
func (r Rekeys) Get(ctx context.Context) (rekey Rekey, err error) {
	err = db.Each(ctx, r.store.DB().Read, db.Into(&rekey.Revision, TimeInto(&rekey.DueAt), &rekey.Progress), `SELECT revision, due_at, progress FROM rekey`)
	return rekey, err
}

// Keys tells which keys the database needs, and which of this node's it does not.
func (r Rekeys) Keys(ctx context.Context) (KeyReport, error) {
	return CheckKeys(ctx, r.store.DB().Read, r.store.config.Keys)
}

// RekeyTarget is what a rekey works towards.
type RekeyTarget struct {
	// Revision is that of the list of keys. A walk counts only if that was the same from its start to its end.
	Revision int64
	// Reached says that no stored value can be under another key than the one that is written with.
	Reached bool
	// Lagging names the nodes that write with another key, or will. No page may be read while there are any.
	Lagging []string
}

// Target also has this node follow the list of keys.
func (r Rekeys) Target(ctx context.Context) (target RekeyTarget, err error) {
	var list keyList
	if err := db.Each(ctx, r.store.DB().Read, list.scan, selectKeyList); err != nil {
		return target, err
	}
	if err := r.store.codec.follow(list); err != nil {
		return target, err
	}
	target.Revision, target.Reached = list.revision, len(list.ids()) == 1
	err = db.Each(ctx, r.store.DB().Read, db.Collect(&target.Lagging),
		`SELECT name FROM nodes WHERE newest_key <> $1 OR writing_key <> $1 ORDER BY name`, list.ids()[0])
	return target, err
}

// RekeyChange is what a step stores besides its progress.
type RekeyChange struct {
	Page *RekeyPage
	// Reach says that the walk towards this target has ended, so that the older keys are no longer needed.
	Reach *RekeyTarget
}

// Save stores a rekey with the next revision, and counts the rows that it has rewritten. It reports false if another change came first.
func (r Rekeys) Save(ctx context.Context, rekey Rekey, change RekeyChange) (saved bool, rewritten int64, err error) {
	err = r.store.Write(ctx, func(tx *Tx) error {
		saved, rewritten = false, 0
		tx.sql.Query(db.Into(&saved), `UPDATE rekey SET revision = revision + 1, due_at = $2, progress = $3 WHERE revision = $1 RETURNING true`,
			rekey.Revision, Micros(rekey.DueAt), rekey.Progress)
		if err := tx.sql.Flush(); err != nil || !saved {
			return err
		}
		if change.Page != nil {
			// They share the commit's round trip, so no other writer waits for a row across one.
			for _, rewrite := range change.Page.rewrites {
				tx.sql.Count(&rewritten, rewrite.sql, rewrite.args...)
			}
		}
		if change.Reach != nil {
			return tx.retireOlderKeys(change.Reach.Revision)
		}
		return nil
	})
	return saved, rewritten, err
}

// retireOlderKeys fails if another key has been adopted since the list had that revision.
func (tx *Tx) retireOlderKeys(revision int64) error {
	var list keyList
	var rejecting []string
	tx.sql.Query(list.scan, selectKeyList)
	tx.sql.Query(db.Collect(&rejecting), `SELECT name FROM sources WHERE rejected > 0 ORDER BY name`)
	if err := tx.sql.Flush(); err != nil {
		return err
	} else if list.revision != revision {
		return errors.New("another key has been adopted meanwhile")
	}
	tx.sql.Exec(`UPDATE encryption SET revision = revision + 1, in_use = $1`, list.ids()[0])
	// Sealing has made their requests larger.
	for _, source := range rejecting {
		tx.RecountRejected(source)
	}
	return nil
}

// Postpone moves the time of a rekey that is due, and reports whether it was. Of several nodes, only one is told so.
func (r Rekeys) Postpone(ctx context.Context, by time.Duration) (bool, error) {
	now := r.store.Now()
	moved, err := r.store.count(ctx, `UPDATE rekey SET due_at = $2 WHERE due_at BETWEEN 1 AND $1`, Micros(now), Micros(now.Add(by)))
	return moved > 0, err
}
