package e2e

import (
	"database/sql"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

// refusalOf runs a command that must fail, and returns what it said.
func refusalOf(t *testing.T, relay *relaytest.Relay, args ...string) string {
	t.Helper()
	output, err := relay.Command(args...).CombinedOutput()
	require.Error(t, err, "%s", output)
	return string(output)
}

func TestBackupUnderLoadIsWholePrivateAndRuns(t *testing.T) {
	t.Parallel()
	service, live := relaytest.NewService(t), testenv.SQLite(t)
	rules := numberedRules(service, "", "")
	relay := relaytest.Start(t, relaytest.Options{DB: live, Rules: rules})
	relay.Run("pause", "service")
	var acknowledged atomic.Int64
	var saved atomic.Bool
	var posting sync.WaitGroup
	posting.Go(func() {
		for n := 0; n < 900 && !saved.Load(); n++ {
			assert.Equal(t, "accepted", postNumber(relay, n).Status)
			acknowledged.Add(1)
		}
	})
	relaytest.Until(t, "some events", func() bool { return acknowledged.Load() >= 50 })
	before, file := acknowledged.Load(), filepath.Join(t.TempDir(), "saved.db")
	relay.Run("backup", file)
	saved.Store(true)
	posting.Wait()

	entries, err := os.ReadDir(filepath.Dir(file))
	require.NoError(t, err)
	require.Len(t, entries, 1)
	info, err := entries[0].Info()
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	assert.Contains(t, refusalOf(t, relay, "backup", live), "never replaces a file")

	opened, err := sql.Open("sqlite", file)
	require.NoError(t, err)
	var integrity string
	var events int
	require.NoError(t, opened.QueryRow(`SELECT *, (SELECT count(*) FROM events) FROM pragma_integrity_check`).Scan(&integrity, &events))
	require.NoError(t, opened.Close())
	assert.Equal(t, "ok", integrity)
	assert.GreaterOrEqual(t, events, int(before))

	restored := relaytest.Start(t, relaytest.Options{DB: file, Rules: rules})
	assert.Equal(t, "duplicate-ignored", postNumber(restored, 0).Status)
	restored.Run("resume", "service")
	restored.AwaitDeliveries("delivered", events)
}

func TestABackupThatBreaksOffLeavesNoFile(t *testing.T) {
	t.Parallel()
	dying := relaytest.NewService(t)
	dying.Handle(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "8192")
		_, _ = w.Write(make([]byte, 4096))
	})
	relay, dir := &relaytest.Relay{Admin: dying.URL, Dir: t.TempDir()}, t.TempDir()
	assert.Contains(t, refusalOf(t, relay, "backup", filepath.Join(dir, "saved.db")), "no backup was saved")
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, entries)
}

func TestCopyKeepsHistoryClaimsRetriesAndRunningAttempts(t *testing.T) {
	t.Parallel()
	const delivered, failed, waiting, running = "1", "2", "3", "4"
	service, target := relaytest.NewService(t), testenv.Postgres(t)
	service.Handle(func(w http.ResponseWriter, r *http.Request) {
		switch r.Header.Get("Relay-Event-Id") {
		case failed:
			w.WriteHeader(http.StatusGone)
		case waiting:
			w.WriteHeader(http.StatusInternalServerError)
		case running:
			<-r.Context().Done()
		}
	})
	rules := numberedRules(service, "", `backoff: [1h], transform: '{n}', order: {key: .n, version: .n}`)
	source := relaytest.Start(t, relaytest.Options{DB: testenv.SQLite(t), Rules: rules})
	for n := 1; n <= 4; n++ {
		acceptNumber(t, source, n)
	}
	postNumber(source, 1)
	service.Await(4)
	var before []relaytest.Delivery
	relaytest.Until(t, "three outcomes", func() bool {
		before = source.Deliveries()
		return before[1].Attempts+before[2].Attempts+before[3].Attempts == 3
	})
	story := source.Run("show", delivered, "--json")
	assert.Contains(t, refusalOf(t, source, "copy", target), "stop it first")
	source.Kill()

	assert.Contains(t, refusalOf(t, source, "copy", target, "--db", "missing.db"), "no such file")
	assert.Contains(t, refusalOf(t, source, "copy", "other.db"), "postgres://")
	assert.Contains(t, source.Run("copy", target), "Copied 5 requests")
	assert.Contains(t, refusalOf(t, source, "copy", target), "not empty")

	service.AnswerWith(http.StatusOK)
	moved := relaytest.Start(t, relaytest.Options{DB: target, Rules: rules})
	assert.Equal(t, 1, moved.AwaitDeliveries("delivered", 2)[0].Attempts)
	assert.Equal(t, before[0].ID, service.Await(5)[4].Key())
	assert.Equal(t, before[1:], moved.Deliveries()[1:])
	assert.JSONEq(t, story, moved.Run("show", delivered, "--json"))
	assert.Equal(t, "duplicate-ignored", postNumber(moved, 2).Status)
	acceptNumber(t, moved, 5)
	moved.AwaitDeliveries("delivered", 3)
	assert.Contains(t, refusalOf(t, moved, "backup", "saved.db"), "pg_dump")
}
