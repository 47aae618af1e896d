// Package db hides the differences between SQLite and PostgreSQL, migrates
// them, and is the only package that knows River's drivers.
//
// SQL is written once, as PostgreSQL spells it: with $1 for arguments, and
// "= ANY($1)" for a slice of int64 or string, or "= ANY($1::bytea[])" for one of []byte.
package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/riverqueue/river"
	"golang.org/x/sync/semaphore"
)

// Dialect names a kind of database.
type Dialect string

// The two dialects.
const (
	SQLite   Dialect = "sqlite"
	Postgres Dialect = "postgres"
)

// DialectOf tells which kind of database a --db setting names.
func DialectOf(dsn string) Dialect {
	scheme, _, _ := strings.Cut(strings.ToLower(dsn), "://")
	if scheme == "postgres" || scheme == "postgresql" {
		return Postgres
	}
	return SQLite
}

// DB is an open, migrated database.
type DB struct {
	// Read is a pool for queries. Writes go through Begin.
	Read    *sql.DB
	Dialect Dialect
	// Node names this process among those that share the database. It is new at each start.
	Node string

	backend backend
	// serial is held by this node's serial transaction.
	serial *semaphore.Weighted
}

// backend is what differs between the dialects.
type backend interface {
	migrate(ctx context.Context) error
	begin(ctx context.Context, options txOptions) (session, error)
	newRiver(config *river.Config) (River, error)
	close() error
}

// notAFile matches nothing, SQLite's own special names, other URLs, and PostgreSQL's keyword form.
var notAFile = regexp.MustCompile(`(?i)^$|^:memory:|^file:|^[a-z][a-z0-9+]+:/|\b(host|dbname|user|password)=`)

var errNotADatabase = errors.New("the database must be the path of an SQLite file, or a postgres:// URL")

// Open opens an SQLite file, creating it if need be, or a postgres:// URL, and migrates it.
// On PostgreSQL its tables are in schema, where "" stands for the default.
func Open(ctx context.Context, dsn, schema string) (*DB, error) {
	db := &DB{Dialect: DialectOf(dsn), Node: newNodeName(), serial: semaphore.NewWeighted(1)}
	var err error
	switch {
	case db.Dialect == Postgres:
		db.backend, db.Read, err = openPostgres(ctx, dsn, schema, db.Node)
	case notAFile.MatchString(dsn):
		// Taken for a file name, a mistyped URL would put events where nobody looks.
		err = errNotADatabase
	default:
		db.backend, db.Read, err = openSQLite(dsn)
	}
	if err != nil {
		return nil, err
	}
	if err := db.backend.migrate(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("prepare the database: %w", err), db.Close())
	}
	return db, nil
}

// Shared reports whether other nodes may be using the database.
func (db *DB) Shared() bool { return db.Dialect == Postgres }

// Close releases the database. No transaction may be open.
func (db *DB) Close() error {
	return errors.Join(db.Read.Close(), db.backend.close())
}
