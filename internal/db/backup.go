package db

import (
	"context"
	"database/sql"
	"errors"
	"io"
)

// ErrNotSQLite refuses a backup of PostgreSQL, which has its own tools.
var ErrNotSQLite = errors.New("this relay stores in PostgreSQL: back that up with pg_dump, or with its continuous archiving")

// Snapshot is an SQLite database as it was at one moment. Writes go on meanwhile,
// but pile up in the write-ahead log, so close it soon.
type Snapshot struct {
	// Size is the length of the file that WriteTo writes.
	Size int64

	ctx context.Context
	tx  *sql.Tx
}

// Snapshot starts a backup, which ends with ctx at the latest.
func (db *DB) Snapshot(ctx context.Context) (*Snapshot, error) {
	if db.Dialect != SQLite {
		return nil, ErrNotSQLite
	}
	tx, err := db.Read.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{ctx: ctx, tx: tx}
	if err := Each(ctx, tx, Into(&s.Size), `SELECT page_count * page_size FROM pragma_page_count, pragma_page_size`); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// WriteTo writes a complete database file. It goes page by page, and so needs no room on the relay's disk.
func (s *Snapshot) WriteTo(w io.Writer) (total int64, err error) {
	var page sql.RawBytes
	err = Each(s.ctx, s.tx, func(row Row) error {
		if err := row.Scan(&page); err != nil {
			return err
		}
		written, err := w.Write(page)
		total += int64(written)
		return err
	}, `SELECT data FROM sqlite_dbpage ORDER BY pgno`)
	return total, err
}

// Close ends the snapshot.
func (s *Snapshot) Close() { _ = s.tx.Rollback() } // it has only read
