package servers

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/stretchr/testify/require"
)

// MigrateRiver gives a PostgreSQL database the tables of a stock River.
func MigrateRiver(t testing.TB, dsn string) {
	pool, err := pgxpool.New(t.Context(), dsn)
	require.NoError(t, err)
	defer pool.Close()
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), nil)
	require.NoError(t, err)
	_, err = migrator.Migrate(t.Context(), rivermigrate.DirectionUp, nil)
	require.NoError(t, err)
}

// RiverKeys returns a destination that inserts jobs of the kind "shop_event" into the queue "hooks".
func RiverKeys(dsn string) string {
	return fmt.Sprintf("river: {url: %q, kind: shop_event, queue: hooks}", dsn)
}
