package db

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
)

// Advisory locks, as numbers for lockKey.
const (
	migrationLock = 1
	serialLock    = 2
)

const (
	connectTimeout    = 4 * time.Second
	riverQueryTimeout = 15 * time.Second
	riverConnections  = 3
)

// Every query is written for an index. A plan made while a table was small, or
// from statistics that lag behind a burst, must not fall back to reading it all.
const (
	readSettings = `SET jit = off; SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
		SET idle_in_transaction_session_timeout = '30s';`
	// The relay answers 200 after a commit, so it must be flushed, whatever the server's default. Stricter levels stay.
	writeSettings = readSettings + defaultAssumption + `SET enable_bitmapscan = off; SET enable_sort = off; SET plan_cache_mode = force_generic_plan;
		SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`
	// Losing River's note that a job was fetched or has ended only makes it look at the job again.
	riverSettings = `SET jit = off; SET synchronous_commit = off; SET idle_in_transaction_session_timeout = '30s'`
)

type postgresBackend struct {
	config *pgx.ConnConfig
	// schema holds the relay's tables and River's.
	schema                         string
	serialWriter, concurrentWriter postgresWriter
	// droppedAt is when a writer was last given up, in Unix nanoseconds.
	droppedAt atomic.Int64
	read      *sql.DB
	jobs      *pgxpool.Pool
}

func parsePostgres(dsn, node string) (*pgxpool.Config, error) {
	pool, err := pgxpool.ParseConfig(dsn)
	if err != nil {
		// The parser's message may quote a password that it could not find the end of.
		return nil, errors.New("the PostgreSQL URL is not valid: check its options and certificate files, and percent-encode any @, /, ?, # or % in the password")
	}
	pool.ConnConfig.RuntimeParams["application_name"] = applicationName(node)
	if pool.ConnConfig.ConnectTimeout == 0 {
		pool.ConnConfig.ConnectTimeout = connectTimeout
	}
	return pool, nil
}

func openPostgres(ctx context.Context, dsn, schema, node string) (backend, *sql.DB, error) {
	pool, err := parsePostgres(dsn, node)
	if err != nil {
		return nil, nil, err
	}
	b := &postgresBackend{config: pool.ConnConfig.Copy()}
	if b.schema, err = resolveSchema(ctx, b.config, schema); err != nil {
		return nil, nil, err
	}

	pool.MaxConns = riverConnections
	pool.AfterConnect = b.applying(riverSettings)
	pool.ConnConfig.Tracer = queryDeadline{}
	if b.jobs, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), pool); err != nil {
		return nil, nil, err
	}
	b.read = stdlib.OpenDB(*b.config, stdlib.OptionAfterConnect(b.applying(readSettings)), stdlib.OptionShouldPing(b.mayBeDead))
	b.read.SetMaxOpenConns(readConnections)
	b.read.SetMaxIdleConns(readConnections)
	b.read.SetConnMaxIdleTime(time.Minute)
	return b, b.read, nil
}

// mayBeDead has a reader's connection tested if it has been idle for a second, or since a writer's connection failed.
func (b *postgresBackend) mayBeDead(_ context.Context, conn stdlib.ShouldPingParams) bool {
	return conn.IdleDuration > min(time.Second, time.Since(time.Unix(0, b.droppedAt.Load())))
}

func applicationName(node string) string { return "relay " + node }

// applying returns what must run on every new connection: it sets the search path, and then settings.
func (b *postgresBackend) applying(settings string) func(context.Context, *pgx.Conn) error {
	return func(ctx context.Context, conn *pgx.Conn) error {
		ctx, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		_, err := conn.Exec(ctx, searchPath(b.schema)+settings)
		return err
	}
}

// queryDeadline bounds each of River's queries, which would otherwise wait for ever on a dead link.
type queryDeadline struct{}

type cancelKey struct{}

func (queryDeadline) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	ctx, cancel := context.WithTimeout(ctx, riverQueryTimeout)
	return context.WithValue(ctx, cancelKey{}, cancel)
}

func (queryDeadline) TraceQueryEnd(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryEndData) {
	ctx.Value(cancelKey{}).(context.CancelFunc)()
}

func (b *postgresBackend) newRiver(config *river.Config) (River, error) {
	config.Schema = b.schema
	client, err := river.NewClient(riverpgxv5.New(b.jobs), config)
	return riverClient[pgx.Tx]{client, func(ctx context.Context, apply func(pgx.Tx) error) error {
		return pgx.BeginFunc(ctx, b.jobs, apply)
	}}, err
}

func (b *postgresBackend) close() error {
	b.disconnect(&b.serialWriter)
	b.disconnect(&b.concurrentWriter)
	b.jobs.Close()
	return nil
}
