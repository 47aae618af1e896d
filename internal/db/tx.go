package db

import (
	"context"
	"errors"
	"slices"
)

// Row is one row of a result.
type Row interface {
	Scan(dest ...any) error
}

type statement struct {
	sql  string
	args []any
	// bulk, if set, stands for sql, and args has the values of all its rows.
	bulk *Bulk
	// scan, if set, is called for each row.
	scan func(Row) error
	// affected, if set, is increased by the number of rows changed.
	affected *int64
	// guarded says that it changes nothing if the transaction's assumption is false.
	guarded bool
}

// session is one open transaction of a backend.
type session interface {
	run(statements []statement) error
	// commit runs statements first, and announces topics afterwards, all in one round trip.
	commit(statements []statement, topics []string) error
	rollback()
	// classify marks an error for [Unavailable].
	classify(err error) error
}

// txOptions say which of a node's two writers a transaction is for, and whether River must be able to use it.
type txOptions struct{ serial, jobs bool }

// Tx is a write transaction. Its methods queue their statements, and Flush and Commit
// run them in order, in one round trip. A scan function must not call the Tx.
//
// On PostgreSQL a row stays locked from its statement to the commit. So rows that other
// nodes write too are queued last, and are never flushed before the commit.
type Tx struct {
	session session
	queued  []statement
	topics  []string
	// unchecked says that the answer to an assumption is still to be read.
	unchecked bool
	release   func()
}

// Begin starts a serial transaction: only one is open at a time, across all nodes.
// On PostgreSQL, ctx bounds the whole transaction.
func (db *DB) Begin(ctx context.Context) (*Tx, error) {
	if err := db.serial.Acquire(ctx, 1); err != nil {
		return nil, unavailableError{err}
	}
	session, err := db.backend.begin(ctx, txOptions{serial: true, jobs: true})
	if err != nil {
		db.serial.Release(1)
		return nil, unavailableError{err}
	}
	return &Tx{session: session, release: func() { db.serial.Release(1) }}, nil
}

// BeginConcurrent starts a transaction that on PostgreSQL waits for no other. Calls must not overlap within a process.
// To be able to insert River's jobs costs a round trip.
func (db *DB) BeginConcurrent(ctx context.Context, withJobs bool) (*Tx, error) {
	session, err := db.backend.begin(ctx, txOptions{jobs: withJobs})
	if err != nil {
		return nil, unavailableError{err}
	}
	return &Tx{session: session}, nil
}

// Exec queues a statement.
func (tx *Tx) Exec(sql string, args ...any) { tx.Count(nil, sql, args...) }

// Count queues a statement that adds the number of rows it changes to affected.
func (tx *Tx) Count(affected *int64, sql string, args ...any) {
	tx.queued = append(tx.queued, statement{sql: sql, args: args, affected: affected})
}

// Query queues a statement that calls scan for each of its rows.
func (tx *Tx) Query(scan func(Row) error, sql string, args ...any) {
	tx.queued = append(tx.queued, statement{sql: sql, args: args, scan: scan})
}

// Select is Query for a statement that only reads, and so can share a commit's round trip even under an assumption.
func (tx *Tx) Select(scan func(Row) error, sql string, args ...any) {
	tx.queued = append(tx.queued, statement{sql: sql, args: args, scan: scan, guarded: true})
}

// Write queues b for many rows, whose values follow one another. It may overwrite values. If affected
// is not nil, it is increased by the number of rows changed.
func (tx *Tx) Write(b *Bulk, values []any, affected *int64) {
	if len(values) > 0 {
		b, values = b.shorten(values)
		tx.queued = append(tx.queued, statement{bulk: b, args: values, affected: affected, guarded: true})
	}
}

// Announce passes a short text to every node's [DB.Listen] after the commit. It may get lost.
func (tx *Tx) Announce(topic string) { tx.topics = append(tx.topics, topic) }

// ErrWrongAssumption says that a transaction has changed nothing, since the condition given to [Tx.Assume] was false.
var ErrWrongAssumption = errors.New("the transaction's assumption does not hold")

// Assume starts a transaction on a Shared database with a condition, in SQL, that the server checks. That saves the round trip
// in which the caller would read the same. If the condition is false, Flush or Commit gives [ErrWrongAssumption].
func (tx *Tx) Assume(condition string, args ...any) {
	tx.session.(*postgresSession).assume(condition, args)
	tx.unchecked = true
}

// Flush runs what is queued. After an error, only Rollback is left.
func (tx *Tx) Flush() error {
	if len(tx.queued) == 0 {
		return nil
	}
	return tx.session.run(tx.takeQueued())
}

// Await runs the queued statements up to the last that has a result to give. Later ones wait for the commit's round trip.
func (tx *Tx) Await() error {
	end := len(tx.queued)
	for end > 0 && tx.queued[end-1].scan == nil && tx.queued[end-1].affected == nil {
		end--
	}
	if end == 0 {
		return nil
	}
	queued := tx.takeQueued()
	tx.queued = queued[end:]
	return tx.session.run(queued[:end:end])
}

// Commit runs what is queued and returns once the transaction is on disk. After an error it may still have committed.
func (tx *Tx) Commit() error {
	if tx.unchecked && slices.ContainsFunc(tx.queued, func(s statement) bool { return !s.guarded }) {
		tx.unchecked = false
		if err := tx.session.run(nil); err != nil {
			return err
		}
	}
	defer tx.Rollback()
	return tx.session.commit(tx.takeQueued(), tx.topics)
}

// Rollback gives up the transaction, unless it has committed.
func (tx *Tx) Rollback() {
	if tx.session.rollback(); tx.release != nil {
		tx.release()
		tx.release = nil
	}
}

func (tx *Tx) takeQueued() []statement {
	queued := tx.queued
	tx.queued, tx.unchecked = nil, false
	return queued
}
