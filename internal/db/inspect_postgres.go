package db

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// NodeConnections is the most that one node opens: the readers, River's, two writers, and a listener each for the relay and for River.
const NodeConnections = readConnections + riverConnections + 2 + 2

// Server is what matters to a relay about a PostgreSQL server and the way to it.
type Server struct {
	Version string
	// Schema holds the relay's tables, or will.
	Schema string
	// Pooled says that a pooler in session mode is in between. One in transaction mode fails the inspection.
	Pooled bool
	// Exposed says that the connection leaves this machine without TLS.
	Exposed bool

	Fsync, FullPageWrites, SynchronousCommit, Autovacuum bool
	// Replicas counts the standbys that are streaming, and AwaitsReplica says that a commit waits for one.
	Replicas      int
	AwaitsReplica bool
	// Unlogged has the relay's tables that a crash would empty.
	Unlogged []string
	// FreeConnections is how many more this role may open.
	FreeConnections int
	// ClockAhead is how far the server's clock is ahead of this machine's, at the least.
	ClockAhead time.Duration
}

func (i *Inspection) inspectPostgres(ctx context.Context, dsn, schema string) error {
	pool, err := parsePostgres(dsn, "doctor")
	if err != nil {
		return err
	}
	b := &postgresBackend{config: pool.ConnConfig}
	if b.schema, err = resolveSchema(ctx, b.config, schema); err != nil {
		return err
	}
	conn, err := connectUnprepared(ctx, b.config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	target, old, err := planSchema(ctx, conn, b.schema)
	if err != nil {
		return err
	}
	i.Server = &Server{Schema: b.schema}
	if old != nil {
		if err := old.checkUpgradable(ctx, conn, target); err != nil {
			return err
		}
		b.schema = old.schema
	}
	record, err := readFormat(ctx, conn, quoted(b.schema, migrationTable))
	if err != nil {
		return err
	}
	i.Format = record.format
	i.Read = stdlib.OpenDB(*conn.Config(), stdlib.OptionAfterConnect(b.applying(`SET default_transaction_read_only = on`)))
	i.Read.SetMaxOpenConns(1)
	return i.Server.read(ctx, conn)
}

func (s *Server) read(ctx context.Context, conn *pgx.Conn) error {
	socket := conn.PgConn().Conn()
	_, encrypted := socket.(*tls.Conn)
	address, isTCP := socket.RemoteAddr().(*net.TCPAddr)
	s.Exposed = !encrypted && isTCP && !address.IP.IsLoopback()

	// Without pg_read_all_stats a role sees every session's user and database, and little else.
	var pid uint32
	err := conn.QueryRow(ctx, `
		SELECT split_part(current_setting('server_version'), ' ', 1), pg_backend_pid(),
			current_setting('fsync')::boolean, current_setting('full_page_writes')::boolean,
			current_setting('synchronous_commit') <> 'off', current_setting('autovacuum')::boolean,
			(SELECT count(*) FROM pg_stat_replication),
			current_setting('synchronous_standby_names') <> '' AND current_setting('synchronous_commit') <> 'local',
			ARRAY(SELECT relname::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
				WHERE nspname = $1 AND relkind = 'r' AND relpersistence = 'u' AND relname NOT LIKE 'river\_%' ORDER BY 1),
			1 + least(
				current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
					- (SELECT count(*) FROM pg_stat_activity WHERE datid IS NOT NULL AND usesysid IS NOT NULL),
				(SELECT nullif(rolconnlimit, -1) - (SELECT count(*) FROM pg_stat_activity WHERE usesysid = r.oid) FROM pg_roles r WHERE rolname = session_user),
				(SELECT nullif(datconnlimit, -1) - (SELECT count(*) FROM pg_stat_activity WHERE datid = d.oid) FROM pg_database d WHERE datname = current_database()))`,
		s.Schema).Scan(&s.Version, &pid, &s.Fsync, &s.FullPageWrites, &s.SynchronousCommit, &s.Autovacuum, &s.Replicas, &s.AwaitsReplica, &s.Unlogged, &s.FreeConnections)
	if err != nil {
		return err
	}
	s.Pooled = pid != conn.PgConn().PID()

	// The server read its clock at some time during the round trip, so only what lies outside that is a difference.
	var theirs time.Time
	asked := time.Now()
	err = conn.QueryRow(ctx, `SELECT clock_timestamp()`).Scan(&theirs)
	s.ClockAhead = max(time.Until(theirs), 0) + min(theirs.Sub(asked), 0)
	return err
}
