package db

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/testenv"
)

func TestTheLogIsCopiedBesideTheCommits(t *testing.T) {
	t.Parallel()
	database := open(t, testenv.SQLite(t))
	checkpointer := database.backend.(*sqliteBackend).checkpointer
	// This is enough for the checkpointer, and far less than the writer waits for.
	const rows, pageSize = 2 * commitsPerLook, 4096
	body := bytes.Repeat([]byte("x"), (checkpointPages/rows+1)*pageSize)
	for id := range int64(rows) {
		write(t, database, func(tx *Tx) { tx.Exec(`INSERT INTO rulesets (id, conditions) VALUES ($1, $2)`, id, body) })
	}
	require.Eventually(t, func() bool {
		info, err := checkpointer.file.Stat()
		return err == nil && info.Size() >= checkpointPages*pageSize
	}, time.Minute, 10*time.Millisecond)

	require.NoError(t, database.Scrub(t.Context()))
	var whole int
	require.NoError(t, Each(t.Context(), database.Read, Into(&whole), `SELECT count(*) FROM rulesets WHERE conditions = $1`, body))
	require.Equal(t, rows, whole)
}
