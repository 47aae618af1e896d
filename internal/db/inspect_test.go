package db

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestInspectingPostgresChangesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	before := s.objects()
	inspect := func(dsn string) *Inspection {
		found, err := Inspect(t.Context(), dsn, "")
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, found.Close()) })
		return found
	}
	direct := inspect(s.dsn)
	assert.Zero(t, direct.Format)
	assert.False(t, direct.Server.Pooled)
	assert.True(t, inspect(s.pgbouncer("pool_mode = session")).Server.Pooled)
	_, err := Inspect(t.Context(), s.pgbouncer("pool_mode = transaction"), "")
	assert.ErrorContains(t, err, "pooler in transaction mode")
	role, limited := s.newRole()
	_, err = Inspect(t.Context(), limited, "")
	assert.ErrorContains(t, err, "CREATE SCHEMA")
	assert.Equal(t, before, s.objects())

	s.run(`CREATE SCHEMA relay AUTHORIZATION %s; ALTER ROLE %[1]s CONNECTION LIMIT 50`, role)
	require.NoError(t, s.start(limited, ""))
	s.run(`ALTER TABLE relay.%s SET UNLOGGED`, migrationTable)
	migrated := inspect(limited)
	assert.Equal(t, CurrentFormat(), migrated.Format)
	assert.Equal(t, []string{migrationTable}, migrated.Server.Unlogged)
	assert.LessOrEqual(t, migrated.Server.FreeConnections, 50)
	_, err = migrated.Read.ExecContext(t.Context(), `DELETE FROM nodes`)
	assert.ErrorContains(t, err, "read-only")

	s.run(`INSERT INTO relay.%s (version_id, is_applied) VALUES (99, true)`, migrationTable)
	_, err = Inspect(t.Context(), limited, "")
	assert.ErrorContains(t, err, "from a newer relay")
}
