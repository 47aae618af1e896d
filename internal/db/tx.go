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
	// gated says that it does nothing in a transaction whose assumption is false.
	gated bool
}

// session is one open transaction of a backend.
type session interface {
	run(statements []statement) error
	// commit runs statements first, in the same round trip.
	commit(statements []statement) error
	rollback()
	reconnected() bool
}

// Tx is a write transaction. Only one is open at a time, across all nodes.
//
// Its methods queue their statements, and Flush and Commit run them in order,
// in one round trip. A scan function must not call the Tx.
type Tx struct {
	session session
	queued  []statement
	// unchecked says that the answer to an assumption is still to be read.
	unchecked bool
}

// Begin starts a transaction, whose first statement waits for the turn to write. Calls must not overlap within a process.
// On PostgreSQL, ctx bounds the whole transaction.
func (db *DB) Begin(ctx context.Context) (*Tx, error) {
	session, err := db.backend.begin(ctx)
	if err != nil {
		return nil, unavailableError{err}
	}
	return &Tx{session: session}, nil
}

// Reconnected reports whether this is the first transaction on a new connection to a server.
// That may be a standby or a restored copy, which lacks some of what was committed before.
func (tx *Tx) Reconnected() bool { return tx.session.reconnected() }

// Exec queues a statement.
func (tx *Tx) Exec(sql string, args ...any) { tx.Count(nil, sql, args...) }

func (tx *Tx) execGated(sql string, args ...any) {
	tx.queued = append(tx.queued, statement{sql: sql, args: args, gated: true})
}

// Count queues a statement that adds the number of rows it changes to affected.
func (tx *Tx) Count(affected *int64, sql string, args ...any) {
	tx.queued = append(tx.queued, statement{sql: sql, args: args, affected: affected})
}

// Query queues a statement that calls scan for each of its rows.
func (tx *Tx) Query(scan func(Row) error, sql string, args ...any) {
	tx.queued = append(tx.queued, statement{sql: sql, args: args, scan: scan})
}

// Write queues b for many rows, whose values follow one another. If affected
// is not nil, it is increased by the number of rows changed.
func (tx *Tx) Write(b *Bulk, values []any, affected *int64) {
	if len(values) == 0 {
		return
	}
	tx.queued = append(tx.queued, statement{bulk: b, args: values, affected: affected, gated: true})
}

// ErrWrongAssumption says that a transaction has changed nothing, since the condition given to [Tx.Assume] was false.
var ErrWrongAssumption = errors.New("the transaction's assumption does not hold")

// Assume starts a transaction on a Shared database with a condition, in SQL, that spares it a round trip
// to read what it expects. If that is false once it has the turn, Flush or Commit gives [ErrWrongAssumption].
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

// Await is Flush if a queued statement has a result to give. Writes alone can wait for the commit's round trip.
func (tx *Tx) Await() error {
	if !slices.ContainsFunc(tx.queued, func(s statement) bool { return s.scan != nil || s.affected != nil }) {
		return nil
	}
	return tx.Flush()
}

// Commit runs what is queued and returns once the transaction is on disk.
// After an error for which [Unavailable] holds, it may still have committed.
func (tx *Tx) Commit() error {
	// Only gated statements may commit in the round trip that checks an assumption.
	if tx.unchecked && slices.ContainsFunc(tx.queued, func(s statement) bool { return !s.gated }) {
		if err := tx.Flush(); err != nil {
			return err
		}
	}
	return tx.session.commit(tx.takeQueued())
}

// Rollback gives up the transaction, unless it has committed.
func (tx *Tx) Rollback() { tx.session.rollback() }

func (tx *Tx) takeQueued() []statement {
	queued := tx.queued
	tx.queued, tx.unchecked = nil, false
	return queued
}

// ErrStaleConnection says that a transaction failed in its first round trip, on a connection that may have
// died while it was idle. Nothing was committed, unless that round trip held the COMMIT. The next has a new connection.
var ErrStaleConnection = errors.New("the connection was lost")

type unavailableError struct{ error }

func (e unavailableError) Unwrap() error { return e.error }

// Unavailable reports whether err means that the database is down, full or
// frozen, as opposed to a fault of one statement.
func Unavailable(err error) bool {
	_, is := errors.AsType[unavailableError](err)
	return is
}
