package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"modernc.org/sqlite"
)

// The writer makes the checkpoints itself, although commits then wait for them. A checkpoint on another connection would
// count pages as copied before they are flushed, and lose them if that flush failed.
const (
	sqliteWriteOptions = "_txlock=immediate&_pragma=busy_timeout(4000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=foreign_keys(1)" +
		"&_pragma=cache_size(-8192)&_pragma=wal_autocheckpoint(8192)&_pragma=journal_size_limit(67108864)&_pragma=temp_store(MEMORY)" +
		"&_pragma=fullfsync(1)" + // on macOS, a plain fsync stops at the drive's cache
		"&_pragma=secure_delete(1)" // so that no old copy of a row outlasts its erasure
	sqliteReadOptions = "mode=ro&_pragma=busy_timeout(4000)&_pragma=cache_size(-1024)"
	readConnections   = 8
)

var errInUse = errors.New("another relay is using")

type sqliteBackend struct {
	// write has one connection, which River shares.
	write *sql.DB
	lock  *flock.Flock
}

func openSQLite(name string) (backend, *sql.DB, error) {
	path, err := createPrivate(name)
	if err != nil {
		return nil, nil, fmt.Errorf("open the database: %w", err)
	}
	lock := flock.New(path+".lock", flock.SetPermissions(0o600))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, nil, fmt.Errorf("lock the database: %w", err)
	case !locked:
		return nil, nil, fmt.Errorf("%w %s: stop it, or run several nodes on PostgreSQL with --db postgres://…", errInUse, name)
	}
	write, writeErr := sqlitePool(path, sqliteWriteOptions, 1)
	read, readErr := sqlitePool(path, sqliteReadOptions, readConnections)
	if err := errors.Join(writeErr, readErr); err != nil {
		return nil, nil, errors.Join(err, lock.Close())
	}
	return &sqliteBackend{write: write, lock: lock}, read, nil
}

// createPrivate makes sure that the file exists, and returns its one true path.
// SQLite gives its other files the mode of this one.
func createPrivate(name string) (string, error) {
	// Closing a file drops every POSIX lock that the process has on it, so an existing one is not opened.
	file, err := os.OpenFile(name, os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, os.ErrExist) {
		return "", err
	}
	path, err := filepath.EvalSymlinks(name)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

func sqlitePool(path, options string, connections int) (*sql.DB, error) {
	connector, err := sqlite.NewConnector("file:" + url.PathEscape(filepath.ToSlash(path)) + "?" + options)
	if err != nil {
		return nil, err
	}
	pool := sql.OpenDB(cachingConnector{connector})
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(connections)
	return pool, nil
}

func (b *sqliteBackend) migrate(ctx context.Context) error {
	return migrate(ctx, SQLite, b.write, riversqlite.New(b.write), "")
}

func (b *sqliteBackend) newRiver(config *river.Config) (River, error) {
	// A rebuild would keep the one connection that writes.
	config.ReindexerSchedule = river.NeverSchedule()
	client, err := river.NewClient(riversqlite.New(b.write), config)
	return riverClient[*sql.Tx]{client, func(ctx context.Context, apply func(*sql.Tx) error) error {
		tx, err := b.write.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		if err := apply(tx); err != nil {
			return errors.Join(err, tx.Rollback())
		}
		return tx.Commit()
	}}, err
}

func (b *sqliteBackend) close() error { return errors.Join(b.write.Close(), b.lock.Close()) }
