package db

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// A sqliteSession takes no context: the driver would start a goroutine for each
// statement to watch it, and a stuck disk cannot be interrupted anyway.
type sqliteSession struct {
	conn *sql.Conn
	// tx is set if River may use the transaction.
	tx    *sql.Tx
	ended bool
}

// begin sends a plain BEGIN unless River needs a [sql.Tx]. That saves a goroutine and the parsing of the SQL.
func (b *sqliteBackend) begin(ctx context.Context, options txOptions) (session, error) {
	conn, err := b.write.Conn(ctx)
	if err != nil {
		return nil, err
	}
	s := &sqliteSession{conn: conn}
	if options.jobs {
		s.tx, err = conn.BeginTx(context.Background(), nil)
	} else {
		err = s.runOne(&statement{sql: "BEGIN IMMEDIATE"})
	}
	if err != nil {
		s.end()
		return nil, err
	}
	return s, nil
}

func (s *sqliteSession) driverTx() *sql.Tx { return s.tx }

func (s *sqliteSession) run(statements []statement) error {
	for i := range statements {
		if err := s.runOne(&statements[i]); err != nil {
			return s.classify(err)
		}
	}
	return nil
}

func (s *sqliteSession) runOne(st *statement) error {
	switch {
	case st.scan != nil:
		return Each(context.Background(), s.conn, st.scan, st.sql, st.args...)
	case st.bulk != nil:
		return s.conn.Raw(func(conn any) error { return writeRows(conn.(*cachingConn), st) })
	}
	return st.count(s.conn.ExecContext(context.Background(), st.sql, st.args...))
}

func (st *statement) count(result driver.Result, err error) error {
	if err != nil || st.affected == nil {
		return err
	}
	changed, err := result.RowsAffected()
	*st.affected += changed
	return err
}

// writeRows goes straight to the driver, since a Bulk's values need no conversion.
func writeRows(conn *cachingConn, st *statement) error {
	b, values := st.bulk, st.args
	defer func() { clear(conn.args[:cap(conn.args)]) }() // or they would keep bodies in memory
	for _, step := range b.sqlite {
		for size := step.rows * len(b.types); len(values) >= size; values = values[size:] {
			conn.args = slices.Grow(conn.args[:0], size)
			for i, value := range values[:size] {
				conn.args = append(conn.args, driver.NamedValue{Ordinal: i + 1, Value: value})
			}
			if err := st.count(conn.ExecContext(context.Background(), step.sql, conn.args)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sqliteSession) commit(statements []statement, _ []string) error {
	err := s.run(statements)
	if err != nil {
		return err
	}
	if s.tx != nil {
		err = s.tx.Commit()
	} else {
		err = s.runOne(&statement{sql: "COMMIT"})
	}
	if err != nil {
		return unavailableError{err}
	}
	s.end()
	return nil
}

// SQLite rolls back by itself after some errors, so a failure of ROLLBACK is ignored.
func (s *sqliteSession) rollback() {
	if s.ended {
		return
	}
	if s.tx == nil || s.tx.Rollback() != nil {
		_ = s.runOne(&statement{sql: "ROLLBACK"})
	}
	s.end()
}

// end hands the connection back, for River or the next transaction.
func (s *sqliteSession) end() {
	s.ended = true
	_ = s.conn.Close()
}

func (*sqliteSession) classify(err error) error {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		switch failure.Code() & 0xff {
		case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CANTOPEN,
			sqlite3.SQLITE_READONLY, sqlite3.SQLITE_NOMEM, sqlite3.SQLITE_CORRUPT:
			return unavailableError{err}
		}
	}
	return err
}
