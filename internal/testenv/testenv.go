// Package testenv gives tests real databases and the shared public test files.
package testenv

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// PostgresVariable names a PostgreSQL server on which tests may create databases. `make test` sets it.
const PostgresVariable = "RELAY_TEST_POSTGRES"

// EachDB runs test on a new SQLite file and on a new PostgreSQL database, in parallel.
func EachDB(t *testing.T, test func(t *testing.T, dsn string)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, SQLite(t))
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, Postgres(t))
	})
}

// SQLite returns the path of a file that does not exist yet.
func SQLite(t testing.TB) string { return filepath.Join(t.TempDir(), "relay.db") }

// Postgres returns the URL of an empty database, which is dropped after the test.
func Postgres(t testing.TB) string {
	t.Helper()
	server := os.Getenv(PostgresVariable)
	if server == "" {
		Missing(t, "no PostgreSQL server: run `make test`, or set "+PostgresVariable)
	}
	address, err := url.Parse(server)
	require.NoError(t, err)
	name := "relay_test_" + strings.ToLower(rand.Text())
	administer := func(statement string) {
		ctx := context.Background()
		conn, err := pgx.Connect(ctx, server)
		require.NoError(t, err)
		defer conn.Close(ctx)
		_, err = conn.Exec(ctx, statement)
		require.NoError(t, err)
	}
	administer("CREATE DATABASE " + name)
	t.Cleanup(func() { administer("DROP DATABASE " + name + " WITH (FORCE)") })
	address.Path = "/" + name
	return address.String()
}

// Root returns the directory of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Shared returns the folder of public vectors and payloads beside the repository.
func Shared(t testing.TB) string {
	t.Helper()
	dir := filepath.Join(Root(), "..", "shared")
	if _, err := os.Stat(dir); err != nil {
		Missing(t, "no ../shared folder with public test files")
	}
	return dir
}

// Missing skips a test for want of something that the machine lacks, and fails it in CI.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(what)
	}
	t.Skip(what)
}

// EncryptionKey returns a key in base64 that is the same for the same name.
func EncryptionKey(name string) string {
	secret := sha256.Sum256([]byte(name))
	return base64.StdEncoding.EncodeToString(secret[:])
}
