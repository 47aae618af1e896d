package store

import (
	"context"

	"relay/internal/db"
)

// Write runs apply in a transaction, and returns once its changes are on disk. Only one runs at a time,
// across all nodes. Deliveries wait while it holds their destination, and on SQLite so do webhooks,
// so apply must be short and do no other I/O. It may run again after a rollback.
func (s *Store) Write(ctx context.Context, apply func(*Tx) error) (err error) {
	s.writing.RLock()
	defer s.writing.RUnlock()
	if s.running.Err() != nil {
		return errClosed
	}
	for range maxTries {
		if err = s.write(ctx, apply); !db.Conflict(err) {
			break
		}
	}
	return err
}

func (s *Store) write(ctx context.Context, apply func(*Tx) error) (err error) {
	defer recoverInto(&err)
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	sql, err := s.DB().Begin(ctx)
	if err != nil {
		return err
	}
	defer sql.Rollback()
	sql.Query(s.followKeys, selectKeyList)
	ids := s.idRange(serialRange, 0)
	sql.Query(db.Into((*int64)(&ids.last)), selectNewestID)
	if err := sql.Flush(); err != nil {
		return err
	}
	tx := s.newTx(ctx, sql, ids, 0)
	if err := apply(tx); err != nil {
		return err
	}
	tx.addPendingAudit()
	if err := tx.settle(); err != nil {
		return err
	}
	if tx.write(); tx.ids.last != ids.last {
		tx.ids.write(sql)
	}
	// On SQLite the committer checks no revision, so it must learn of the changes and the IDs before it next gets the connection.
	if !s.DB().Shared() {
		s.signals.note(tx.changedDestinations(), changed)
		s.ids.raise(tx.ids.last)
	}
	if err := tx.commit(); err != nil {
		return err
	}
	s.signals.send(tx.changedDestinations(), changed)
	return nil
}

// count commits one statement, and returns how many rows it changed.
func (s *Store) count(ctx context.Context, statement string, args ...any) (int64, error) {
	var changed int64
	err := s.Write(ctx, func(tx *Tx) error {
		changed = 0
		tx.sql.Count(&changed, statement, args...)
		return nil
	})
	if err != nil {
		return 0, err
	}
	return changed, nil
}
