package db

import (
	"context"
	"database/sql/driver"
	"encoding/hex"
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
	// args is room for the values of one step of a Bulk.
	args []driver.NamedValue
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

var (
	anyOfSlice = regexp.MustCompile(`= ANY\((\$\d+)\)`)
	anyOfBytes = regexp.MustCompile(`= ANY\((\$\d+)::bytea\[\]\)`)
	// Its one writer needs no locks on rows.
	rowLock = regexp.MustCompile(` FOR UPDATE( SKIP LOCKED)?`)
	// SQLite plans a statement again on every run if its LIMIT is a bare parameter.
	bareLimit = regexp.MustCompile(`LIMIT ([$?]\d*)`)
)

// CheckNamedValue passes a slice as the JSON that take's rewrite of ANY reads.
func (c *cachingConn) CheckNamedValue(arg *driver.NamedValue) error {
	switch value := arg.Value.(type) {
	case int64, string, []byte, bool:
		return nil
	case []int64, []string:
		list, err := json.Marshal(arg.Value)
		arg.Value = string(list)
		return err
	case [][]byte:
		list := make([]string, len(value))
		for i, item := range value {
			list[i] = hex.EncodeToString(item)
		}
		arg.Value = `["` + strings.Join(list, `","`) + `"]`
		return nil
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
	text = rowLock.ReplaceAllString(text, "")
	text = anyOfBytes.ReplaceAllString(text, "IN (SELECT unhex(value) FROM json_each($1))")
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
