package db

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
)

// DefaultSchema holds the relay's tables on PostgreSQL, unless another schema is named.
const DefaultSchema = "relay"

// setupTimeout is how long a start waits for a lock, or for a node of an older format to stop.
var setupTimeout = 25 * time.Second

// schemaName leaves room for River, which names its notification channels after the schema.
var schemaName = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,39}$`)

// lockKey returns the key of the relay's advisory lock n. Its upper half, which pg_locks
// shows as classid, comes from the schema, so that two relays in one database share no lock.
func (b *postgresBackend) lockKey(n uint32) int64 {
	return int64(crc32.ChecksumIEEE([]byte("relay "+b.schema)))<<32 | int64(n)
}

// searchPath is the statement that makes a connection see the relay's schema alone.
func searchPath(schema string) string { return `SET search_path = ` + quoted(schema) + `;` }

func quoted(parts ...string) string { return pgx.Identifier(parts).Sanitize() }

// resolveSchema returns the schema that holds the relay's tables, or will. It changes nothing, on the server or in a pooler.
func resolveSchema(ctx context.Context, config *pgx.ConnConfig, asked string) (string, error) {
	if asked != "" && (!schemaName.MatchString(asked) || strings.HasPrefix(asked, "pg_")) {
		return "", fmt.Errorf("--db-schema %q: give up to 40 lower-case letters, digits and underscores, with no digit or pg_ at the start", asked)
	}
	conn, err := connectUnprepared(ctx, config)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	if err := refuseTransactionPooler(ctx, conn); err != nil {
		return "", err
	}
	if cmp.Or(asked, DefaultSchema) != DefaultSchema {
		return asked, nil
	}
	return resolveDefaultSchema(ctx, conn, asked != "")
}

// connectUnprepared opens a connection that keeps its own search path and prepares no statement.
func connectUnprepared(ctx context.Context, config *pgx.ConnConfig) (*pgx.Conn, error) {
	config = config.Copy()
	config.DefaultQueryExecMode, config.Tracer = pgx.QueryExecModeExec, nil
	return pgx.ConnectConfig(ctx, config)
}

// refuseTransactionPooler fails unless a connection keeps one session of the server to itself.
func refuseTransactionPooler(ctx context.Context, first *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	session := func(conn *pgx.Conn) (pid uint32, err error) {
		err = conn.QueryRow(ctx, `SELECT pg_backend_pid()`).Scan(&pid)
		if pgconn.Timeout(err) {
			err = fmt.Errorf("PostgreSQL does not answer. If a pooler is in front of it, its pool may be too small for the relay: %w", err)
		}
		return pid, err
	}
	// A pooler reports a made-up process ID when a client connects, so a matching one means that there is no pooler.
	if pid, err := session(first); err != nil || pid == first.PgConn().PID() {
		return err
	}
	second, err := pgx.ConnectConfig(ctx, first.Config())
	if err != nil {
		return err
	}
	defer second.Close(ctx)
	// Two clients each ask twice in turn. In transaction mode they will share or swap sessions, whichever free one the pool hands out.
	clients := map[uint32]*pgx.Conn{}
	for i := range 16 {
		conn := []*pgx.Conn{first, second}[i/2%2]
		pid, err := session(conn)
		if err != nil {
			return err
		}
		if clients[pid] = cmp.Or(clients[pid], conn); clients[pid] != conn || len(clients) > 2 {
			return errors.New("--db leads to a pooler in transaction mode, such as PgBouncer with pool_mode = transaction, where the relay's " +
				"locks, settings and notifications cannot work: connect to PostgreSQL directly, or use pool_mode = session")
		}
	}
	return nil
}

// migrate holds a lock throughout, since nodes may start together and neither migrator takes one.
func (b *postgresBackend) migrate(ctx context.Context) error {
	conn, err := connectUnprepared(ctx, b.config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, fmt.Sprintf(`SET lock_timeout = %d; SET statement_timeout = 0`, setupTimeout.Milliseconds())); err != nil {
		return err
	}
	// A pooler may keep the session, and its locks with it.
	defer conn.Exec(ctx, `SELECT pg_advisory_unlock_all(); RESET lock_timeout; RESET statement_timeout`) //nolint:errcheck // closing unlocks too
	if _, err := conn.Exec(ctx, `SELECT pg_advisory_lock($1)`, b.lockKey(migrationLock)); err != nil {
		return nameLockHolder(ctx, conn, b.lockKey(migrationLock), err)
	}
	if err := prepareSchema(ctx, conn, b.schema); err != nil {
		return err
	}

	config, err := pgxpool.ParseConfig("")
	if err != nil {
		return err
	}
	config.ConnConfig, config.AfterConnect = b.config.Copy(), b.applying(`SET statement_timeout = 0`)
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return err
	}
	defer pool.Close()
	plain := stdlib.OpenDBFromPool(pool)
	defer plain.Close()
	return migrate(ctx, Postgres, plain, riverpgxv5.New(pool), b.schema)
}

// nameLockHolder explains the failure to get an advisory lock.
func nameLockHolder(ctx context.Context, conn *pgx.Conn, key int64, failure error) error {
	var pid int
	var name string
	if conn.QueryRow(ctx, `
		SELECT pid, a.application_name FROM pg_locks l JOIN pg_stat_activity a USING (pid)
		WHERE l.locktype = 'advisory' AND l.granted AND (l.classid::bigint << 32 | l.objid::bigint) = $1 AND a.datname = current_database()`,
		key).Scan(&pid, &name) != nil {
		return failure
	}
	return fmt.Errorf("the session of %q has held the lock for migrations for over %s. If it is migrating, start again when it is done. "+
		"If it is stuck, or was left in a pooler, run: SELECT pg_terminate_backend(%d);", name, setupTimeout, pid)
}

// prepareSchema leaves a schema that the migrators may work in. After an error, nothing has changed.
func prepareSchema(ctx context.Context, conn *pgx.Conn, name string) error {
	switch target, old, err := planSchema(ctx, conn, name); {
	case err != nil:
		return err
	case old != nil:
		return old.upgrade(ctx, conn, target)
	default:
		return target.create(ctx, conn)
	}
}

// planSchema only reads. It fails if the relay cannot use the schema, and returns any older relay that is to move into it.
func planSchema(ctx context.Context, conn *pgx.Conn, name string) (target schemaFacts, old *oldRelay, err error) {
	if target, err = inspectSchema(ctx, conn, name); err != nil {
		return target, nil, err
	}
	if err := target.checkUsable(); err != nil {
		return target, nil, err
	}
	if old, err = findFormat1(ctx, conn, target); err != nil || old != nil || target.holdsRelay() {
		return target, old, err
	}
	return target, nil, target.checkHidesNothing(ctx, conn, nil)
}
