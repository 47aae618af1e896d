package db

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"regexp"
	"strings"
)

// cachingConnector makes connections that keep their statements prepared.
// The driver would parse each again on every run, and River never prepares.
type cachingConnector struct{ driver.Connector }

// sqliteConn is what the driver's connections offer.
type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

type sqliteStmt interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

const maxCachedStatements = 128

type cachingConn struct {
	sqliteConn
	// idle holds the statements that are not running.
	idle map[string]sqliteStmt
}

func (c cachingConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &cachingConn{sqliteConn: conn.(sqliteConn), idle: map[string]sqliteStmt{}}, nil
}

// Unwrap lets the driver's own extensions find its connection.
func (c *cachingConn) Unwrap() driver.Conn { return c.sqliteConn }

// BeginTx starts a transaction that is flushed when it commits. Statements
// outside of one are not: they are River's notes that a job was fetched, and
// losing one only makes it fetch the job again.
func (c *cachingConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	if err := c.setSynchronous("FULL"); err != nil {
		return nil, err
	}
	tx, err := c.sqliteConn.BeginTx(ctx, options)
	return flushedTx{tx, c}, err
}

// This pragma acts when it is prepared, so it bypasses the cache.
func (c *cachingConn) setSynchronous(level string) error {
	_, err := c.sqliteConn.ExecContext(context.Background(), "PRAGMA synchronous = "+level, nil)
	return err
}

type flushedTx struct {
	driver.Tx
	conn *cachingConn
}

func (tx flushedTx) Commit() error {
	err := tx.Tx.Commit()
	_ = tx.conn.setSynchronous("NORMAL") // staying at FULL is only slower
	return err
}

var (
	anyOfSlice = regexp.MustCompile(`= ANY\((\$\d+)\)`)
	// SQLite plans a statement again on every run if its LIMIT is a bare parameter.
	bareLimit = regexp.MustCompile(`LIMIT ([$?]\d*)`)
)

// CheckNamedValue passes a slice as the JSON that take's rewrite of ANY reads.
func (c *cachingConn) CheckNamedValue(arg *driver.NamedValue) error {
	switch arg.Value.(type) {
	case int64, string, []byte, bool:
		return nil
	case []int64, []string:
		list, err := json.Marshal(arg.Value)
		arg.Value = string(list)
		return err
	}
	return driver.ErrSkip
}

func (c *cachingConn) take(ctx context.Context, query string) (sqliteStmt, error) {
	if stmt := c.idle[query]; stmt != nil {
		c.idle[query] = nil
		return stmt, nil
	}
	// Anything after a semicolon would make the text a script, which is parsed on each run.
	text := bareLimit.ReplaceAllString(strings.TrimRight(query, "; \t\r\n"), "LIMIT 0 + $1")
	stmt, err := c.PrepareContext(ctx, anyOfSlice.ReplaceAllString(text, "IN (SELECT value FROM json_each($1))"))
	if err != nil {
		return nil, err
	}
	return stmt.(sqliteStmt), nil
}

func (c *cachingConn) release(query string, stmt sqliteStmt) {
	twin, known := c.idle[query]
	if twin != nil {
		_ = twin.Close()
	}
	if !known && len(c.idle) >= maxCachedStatements {
		c.closeIdle()
	}
	c.idle[query] = stmt
}

func (c *cachingConn) closeIdle() {
	for _, stmt := range c.idle {
		if stmt != nil {
			_ = stmt.Close()
		}
	}
	clear(c.idle)
}

func (c *cachingConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	stmt, err := c.take(ctx, query)
	if err != nil {
		return nil, err
	}
	defer c.release(query, stmt)
	return stmt.ExecContext(ctx, args)
}

func (c *cachingConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	stmt, err := c.take(ctx, query)
	if err != nil {
		return nil, err
	}
	rows, err := stmt.QueryContext(ctx, args)
	if err != nil {
		c.release(query, stmt)
		return nil, err
	}
	return releasingRows{rows, func() { c.release(query, stmt) }}, nil
}

func (c *cachingConn) Close() error {
	c.closeIdle()
	return c.sqliteConn.Close()
}

type releasingRows struct {
	driver.Rows
	release func()
}

func (r releasingRows) Close() error {
	defer r.release()
	return r.Rows.Close()
}
