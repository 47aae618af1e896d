package store_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/db"
	"relay/internal/store"
	"relay/internal/testenv"
)

// A healthy relay's table pending is empty whenever it is vacuumed. The plans made then must suit a backlog too.
func TestPendingIsNeverReadWholeAfterAVacuumFoundItEmpty(t *testing.T) {
	t.Parallel()
	database, err := db.Open(t.Context(), testenv.Postgres(t), "")
	require.NoError(t, err)
	defer database.Close()
	_, err = database.Read.ExecContext(t.Context(), `VACUUM ANALYZE pending`)
	require.NoError(t, err)

	const byID, byQueue = `pending_pkey on pending.*\n *Index Cond: \(+id `, `pending_queue on pending.*\n *Index Cond: \(+destination = `
	for query, want := range map[string]string{
		store.SelectDeliveries + `WHERE d.id = ANY($1)`:                       byID,
		`SELECT ` + store.IsPending("d") + ` FROM deliveries d WHERE id = $1`: byID,
		`DELETE FROM pending WHERE id = ANY($1)`:                              byID,
		store.SelectRunning:                                                   byQueue,
		store.SelectExpired:                                                   byQueue,
		store.SelectIncoming:                                                  byQueue,
		store.SelectReady:                                                     byQueue,
	} {
		tx, err := database.Begin(t.Context())
		require.NoError(t, err)
		var plan []string
		tx.Exec(`PREPARE tested AS ` + query)
		require.NoError(t, tx.Flush())
		tx.Query(db.Collect(&plan), `EXPLAIN EXECUTE tested(NULL`+strings.Repeat(", NULL", strings.Count(query, "$")-1)+`)`)
		tx.Exec(`DEALLOCATE tested`)
		require.NoError(t, tx.Commit())
		require.Regexp(t, want, strings.Join(plan, "\n"), query)
	}
}
