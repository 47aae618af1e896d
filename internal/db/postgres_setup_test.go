package db

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"relay/internal/testenv"
	"relay/internal/testenv/testnet"
)

// site is a PostgreSQL database, as its administrator sees it.
type site struct {
	t    *testing.T
	dsn  string
	pool *pgxpool.Pool
}

func newSite(t *testing.T) *site {
	s := &site{t: t, dsn: testenv.Postgres(t)}
	var err error
	s.pool, err = pgxpool.New(context.Background(), s.dsn)
	require.NoError(t, err)
	t.Cleanup(s.pool.Close)
	return s
}

func (s *site) run(format string, args ...any) {
	s.t.Helper()
	_, err := s.pool.Exec(context.Background(), fmt.Sprintf(format, args...))
	require.NoError(s.t, err)
}

func (s *site) list(query string) []string {
	s.t.Helper()
	rows, _ := s.pool.Query(s.t.Context(), query)
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(s.t, err)
	return values
}

// objects lists every schema, table, index and column.
func (s *site) objects() []string {
	return s.list(`SELECT concat_ws('.', nspname, relname, relnatts) FROM pg_namespace n LEFT JOIN pg_class c ON relnamespace = n.oid
		WHERE nspname !~ '^(pg_|information_schema)' ORDER BY 1`)
}

func (s *site) schemasWith(table string) []string {
	return s.list(`SELECT schemaname::text FROM pg_tables WHERE tablename = '` + table + `' ORDER BY 1`)
}

// newRole makes a role that may only connect, and returns its name and URL.
func (s *site) newRole() (role, dsn string) {
	role, password := "role_"+strings.ToLower(rand.Text()), rand.Text()
	s.run(`CREATE ROLE %s LOGIN PASSWORD '%s'`, role, password)
	s.t.Cleanup(func() { s.run(`DROP OWNED BY %s CASCADE; DROP ROLE %[1]s`, role) })
	address, err := url.Parse(s.dsn)
	require.NoError(s.t, err)
	address.User = url.UserPassword(role, password)
	return role, address.String()
}

func (s *site) migrateRiver(schema string) {
	migrator, err := rivermigrate.New(riverpgxv5.New(s.pool), &rivermigrate.Config{Schema: schema, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(s.t, err)
	_, err = migrator.Migrate(s.t.Context(), rivermigrate.DirectionUp, nil)
	require.NoError(s.t, err)
}

// start opens and closes the database.
func (s *site) start(dsn, schema string) error {
	database, err := Open(s.t.Context(), dsn, schema)
	if err != nil {
		return err
	}
	return database.Close()
}

// refusal requires a start to fail for a cause, and to change nothing. It returns the SQL that the error advises.
func (s *site) refusal(dsn, schema, cause string) string {
	s.t.Helper()
	before := s.objects()
	err := s.start(dsn, schema)
	require.ErrorContains(s.t, err, cause)
	require.Equal(s.t, before, s.objects())
	return regexp.MustCompile(`(CREATE|GRANT|ALTER|SELECT) .*;`).FindString(err.Error())
}

// impatient shortens the waits of a start. Its test must not be parallel.
func impatient(t *testing.T) {
	usual := setupTimeout
	setupTimeout = 300 * time.Millisecond
	t.Cleanup(func() { setupTimeout = usual })
}

func TestAWrongSetUpIsNamedAndLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.run(`CREATE SCHEMA shop; CREATE TABLE shop.orders (); CREATE SCHEMA closed`)
	s.migrateRiver("public")
	for _, name := range []string{"Relay", "my-relay", "1st", "pg_relay", `a"; DROP SCHEMA shop; --`, strings.Repeat("a", 41)} {
		s.refusal(s.dsn, name, "lower-case letters")
	}
	s.refusal(s.dsn, "public", "another application's River tables")
	s.refusal(s.dsn, "shop", `another application's tables, such as "orders"`)
	s.refusal(s.dsn+"&default_transaction_read_only=on", "", "read-only")

	owner, dsn := s.newRole()
	for schema, cause := range map[string]string{"": "may not create the schema", "closed": "may not create tables"} {
		s.run("%s", s.refusal(dsn, schema, cause))
		require.NoError(t, s.start(dsn, schema))
	}
	_, stranger := s.newRole()
	s.run("%s", s.refusal(stranger, "", `belongs to the role "`+owner))
	require.NoError(t, s.start(stranger, ""))
	assert.Equal(t, []string{"closed", "public", "relay"}, s.schemasWith("river_job"))
}

func TestASchemaNamedAsTheRoleHidesNoTableOfAnApplication(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	role, dsn := s.newRole()
	s.run(`CREATE SCHEMA AUTHORIZATION %s; CREATE TABLE public.events (); ALTER TABLE public.events OWNER TO %[1]s`, role)
	s.run("%s", s.refusal(dsn, role, `would hide that role's table "public"."events"`))
	require.NoError(t, s.start(dsn, role))
}

func TestNodesStartTogether(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var nodes errgroup.Group
	for _, schema := range []string{"", "relay", "order", "order"} {
		nodes.Go(func() error { return s.start(s.dsn, schema) })
	}
	require.NoError(t, nodes.Wait())
	assert.Equal(t, []string{"order", "relay"}, s.schemasWith("requests"))
	assert.Equal(t, []string{"order", "relay"}, s.schemasWith("river_job"))
}

func TestAStuckMigrationIsNamedAndHoldsUpNoOtherSchema(t *testing.T) {
	s := newSite(t)
	stuck, err := pgx.Connect(t.Context(), s.dsn+"&application_name=frozen")
	require.NoError(t, err)
	defer stuck.Close(t.Context())
	_, err = stuck.Exec(t.Context(), `SELECT pg_advisory_lock($1)`, (&postgresBackend{schema: DefaultSchema}).lockKey(migrationLock))
	require.NoError(t, err)
	require.NoError(t, s.start(s.dsn, "other"))
	t.Run("impatient", func(t *testing.T) {
		impatient(t)
		s.run("%s", s.refusal(s.dsn, "", `the session of "frozen"`))
	})
	require.NoError(t, s.start(s.dsn, ""))
}

func TestPgBouncerWorksInSessionModeAlone(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{"pool_mode = transaction", "pool_mode = transaction\nserver_round_robin = 1", "pool_mode = statement"} {
		s := newSite(t)
		pooled := s.pgbouncer(settings)
		s.refusal(pooled, "", "pooler in transaction mode")
		s.refusal(pooled, "other", "pooler in transaction mode")

		conn, err := pgx.Connect(t.Context(), pooled+"&default_query_exec_mode=exec")
		require.NoError(t, err)
		var left int
		require.NoError(t, conn.QueryRow(t.Context(), `SELECT (SELECT count(*) FROM pg_prepared_statements)
			+ (SELECT count(*) FROM pg_settings WHERE source = 'session' AND name <> 'application_name')
			+ (SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database WHERE locktype = 'advisory' AND datname = current_database())`).Scan(&left))
		assert.Zero(t, left, "statements, settings and locks left in the pool")
		require.NoError(t, conn.Close(t.Context()))
	}
	s := newSite(t)
	require.NoError(t, s.start(s.pgbouncer("pool_mode = session"), ""))
	require.NoError(t, s.start(s.dsn, ""))
	assert.Equal(t, []string{"relay"}, s.schemasWith("requests"))
}

// pgbouncer runs the real one in front of the database, and returns its URL.
func (s *site) pgbouncer(settings string) string {
	t := s.t
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		if program, err = exec.LookPath("/usr/sbin/pgbouncer"); err != nil {
			testenv.Missing(t, "pgbouncer is not installed")
		}
	}
	server, err := pgx.ParseConfig(s.dsn)
	require.NoError(t, err)
	address := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: testnet.StablePort(t)}
	if os.Geteuid() == 0 {
		settings += "\nuser = nobody" // it refuses to run as root
	}
	file := filepath.Join(t.TempDir(), "pgbouncer.ini")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil,
		"[databases]\npooled = host=%s port=%d dbname=%s user=%s password=%s\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\nunix_socket_dir =\nauth_type = any\n%s\n",
		server.Host, server.Port, server.Database, server.User, server.Password, address.Port, settings), 0o600))
	process := exec.Command(program, file)
	process.Stderr = t.Output()
	require.NoError(t, process.Start())
	t.Cleanup(func() {
		_ = process.Process.Kill()
		_ = process.Wait()
	})
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", address.String())
		return err == nil && conn.Close() == nil
	}, time.Minute, 20*time.Millisecond)
	return fmt.Sprintf("postgres://%s@%s/pooled?sslmode=disable", server.User, address)
}
