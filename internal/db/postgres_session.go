package db

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// When a transaction's assumption is false, the setting relay.holds turns its bulk writes into no-ops. Raising an error
// would stop them too, but the server would log one for each duplicate.
const (
	defaultAssumption = `SET relay.holds = true;`
	checkAssumption   = `SELECT set_config('relay.holds', (%s)::text, true)::boolean`
	assumptionHolds   = `current_setting('relay.holds')::boolean`
)

// postgresWriter is a connection for write transactions, which is opened again after any trouble.
type postgresWriter struct {
	conn *pipeline
	// lastPID is the server's process for the connection before this one.
	lastPID uint32
}

func (b *postgresBackend) connect(ctx context.Context, w *postgresWriter) error {
	conn, err := pgx.ConnectConfig(ctx, b.config)
	if err != nil {
		return err
	}
	w.conn = &pipeline{Conn: conn, prepared: map[string]*pgconn.StatementDescription{}}
	if err = b.applying(writeSettings)(ctx, conn); err == nil && w.lastPID != 0 {
		// Behind a broken link, the server may not know that the last connection is gone, and still hold its locks.
		_, err = conn.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = $1 AND pid <> pg_backend_pid()
			AND application_name = current_setting('application_name') AND xact_start IS NOT NULL`, int64(w.lastPID))
	}
	if err != nil {
		b.disconnect(w)
	}
	return err
}

func (b *postgresBackend) disconnect(w *postgresWriter) {
	if w.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		w.lastPID = w.conn.PgConn().PID()
		_ = w.conn.Close(ctx)
		w.conn = nil
		b.droppedAt.Store(time.Now().UnixNano())
	}
}

func (b *postgresBackend) begin(ctx context.Context, options txOptions) (session, error) {
	s := &postgresSession{ctx: ctx, backend: b, writer: &b.concurrentWriter}
	if options.serial {
		s.writer = &b.serialWriter
		s.opening = []statement{{sql: `SELECT pg_advisory_xact_lock($1)`, args: []any{b.lockKey(serialLock)}}}
	}
	kept := s.writer.conn != nil
	if !kept {
		if err := b.connect(ctx, s.writer); err != nil {
			return nil, err
		}
	}
	if !options.jobs {
		// The transaction starts with its first statements, which saves a round trip.
		s.opening = append([]statement{{sql: `BEGIN ISOLATION LEVEL READ COMMITTED`}}, s.opening...)
		return s, nil
	}
	var err error
	if s.tx, err = s.writer.conn.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}); err != nil {
		if b.disconnect(s.writer); kept {
			return b.begin(ctx, options) // the connection may have died while it was idle
		}
		return nil, err
	}
	return s, nil
}

type postgresSession struct {
	ctx     context.Context
	backend *postgresBackend
	writer  *postgresWriter
	// tx is set if River may use the transaction.
	tx pgx.Tx
	// opening goes ahead of the first statements.
	opening []statement
	// refuted says that the transaction's assumption was false, and unsent is why it did not reach the server.
	refuted bool
	unsent  error
	// troubled says that the server or the link has failed.
	troubled, ended bool
}

func (s *postgresSession) driverTx() pgx.Tx { return s.tx }

func (s *postgresSession) add(statements []statement) error {
	statements, s.opening = append(s.opening, statements...), nil
	for i := range statements {
		switch st := &statements[i]; {
		case st.bulk == nil:
		case len(st.args) == len(st.bulk.types):
			st.sql = st.bulk.postgresRow
		default:
			st.sql, st.args = st.bulk.postgresArrays, columns(st.bulk, st.args)
		}
		// Preparing takes a round trip, which must not come between a write and its commit.
		if err := s.writer.conn.prepare(s.ctx, statements[i].sql); err != nil {
			return err
		}
	}
	for i, st := range statements {
		err := s.writer.conn.add(s.ctx, st)
		// The first write keeps the server busy while the others are encoded.
		if err == nil && i == 0 && st.bulk != nil {
			err = s.writer.conn.send()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// assume has the server wake up and check the condition while the writes are being made.
func (s *postgresSession) assume(condition string, args []any) {
	s.unsent = s.add([]statement{{sql: fmt.Sprintf(checkAssumption, condition), args: args, scan: s.scanAssumption}})
	if s.unsent == nil {
		s.unsent = s.writer.conn.send()
	}
}

func (s *postgresSession) scanAssumption(row Row) error {
	holds := true
	err := row.Scan(&holds)
	s.refuted = !holds
	return err
}

func (s *postgresSession) run(statements []statement) error {
	err := s.unsent
	if err == nil {
		err = s.add(statements)
	}
	if err == nil {
		err = s.writer.conn.finish()
	}
	if err = s.classify(err); s.refuted && !s.troubled {
		return ErrWrongAssumption
	}
	return err
}

// After a failed statement the server skips the rest of the batch, so COMMIT cannot pass for a success.
func (s *postgresSession) commit(statements []statement, topics []string) error {
	statements = append(statements, statement{sql: "COMMIT"})
	if len(topics) > 0 {
		// Within the transaction, a notification would hold a lock of the whole server through the flush.
		statements = append(statements, statement{sql: `SELECT pg_notify($1, unnest($2::text[]))`, args: []any{s.backend.channel(), topics}})
	}
	err := s.run(statements)
	s.ended = err == nil
	return err
}

// Closing rolls back whatever state the connection is in, and after a failover the next one finds the new primary.
func (s *postgresSession) rollback() {
	if s.ended {
		return
	}
	s.ended = true
	conn := s.writer.conn
	sound := !s.troubled && conn.open == nil
	if sound && conn.PgConn().TxStatus() != 'I' {
		_, err := conn.Exec(s.ctx, "ROLLBACK")
		sound = err == nil
	}
	if !sound {
		s.backend.disconnect(s.writer)
	}
}

// classify tells trouble with the server or the link from the fault of one statement.
func (s *postgresSession) classify(err error) error {
	if err == nil {
		return nil
	}
	s.troubled = s.writer.conn.IsClosed() || pgconn.Timeout(err)
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch failure.Code[:2] {
		case "08", "25", "53", "55", "57", "58", "XX": // link, read-only, full, locked, stopping, I/O, internal
			s.troubled = true
		}
	}
	if s.troubled {
		return unavailableError{err}
	}
	return err
}

// columns shows the values of a Bulk's rows as an array for each column.
func columns(b *Bulk, values []any) []any {
	arrays := make([]any, len(b.types))
	for i := range arrays {
		arrays[i] = &column{values: values[i:], width: len(b.types)}
	}
	return arrays
}

// column is a [pgtype.ArrayGetter] of every width-th value.
type column struct {
	values []any
	width  int
}

func (c *column) Dimensions() []pgtype.ArrayDimension {
	return []pgtype.ArrayDimension{{Length: int32((len(c.values) + c.width - 1) / c.width), LowerBound: 1}}
}

func (c *column) Index(row int) any { return c.values[row*c.width] }
func (c *column) IndexType() any    { return c.values[0] }
