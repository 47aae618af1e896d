package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Inspection is a database that is open only to be looked at. Nothing has been created, migrated or locked.
type Inspection struct {
	Dialect Dialect
	// Read is nil for an SQLite file that does not exist.
	Read *sql.DB
	// Format is that of the relay's tables, and 0 if there are none yet.
	Format int
	// Server is set for PostgreSQL.
	Server *Server
}

// CurrentFormat is the one that [Open] migrates to.
func CurrentFormat() int { return len(migrationScripts(SQLite)) }

// Inspect takes the arguments of [Open], and fails where that would refuse them.
func Inspect(ctx context.Context, dsn, schema string) (*Inspection, error) {
	i := &Inspection{Dialect: DialectOf(dsn)}
	var err error
	switch {
	case i.Dialect == Postgres:
		err = i.inspectPostgres(ctx, dsn, schema)
	case notAFile.MatchString(dsn):
		err = errNotADatabase
	default:
		err = i.inspectSQLite(ctx, dsn)
	}
	if err == nil {
		err = refuseNewer(int64(i.Format), int64(CurrentFormat()))
	}
	if err != nil {
		return nil, errors.Join(err, i.Close())
	}
	return i, nil
}

// Close releases the database.
func (i *Inspection) Close() error {
	if i.Read == nil {
		return nil
	}
	return i.Read.Close()
}

func (i *Inspection) inspectSQLite(ctx context.Context, name string) error {
	path, err := filepath.EvalSymlinks(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return errors.Join(err, fmt.Errorf("%s is not a file", name))
	}
	options := sqliteReadOptions
	if _, err := os.Stat(path + "-wal"); err != nil {
		// No relay has the file open. Even a reader would make a log and its index, and leave them behind.
		options += "&immutable=1"
	}
	if i.Read, err = sqlitePool(path, options, 1); err != nil {
		return err
	}
	tables, err := sqliteTables(ctx, i.Read)
	if err != nil || !slices.Contains(tables, migrationTable) {
		return err
	}
	return Each(ctx, i.Read, Into(&i.Format), `SELECT coalesce(max(version_id), 0) FROM `+migrationTable)
}
