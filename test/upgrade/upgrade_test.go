package upgrade

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/testenv"
	"relay/internal/testenv/format1"
	"relay/internal/testenv/relaytest"
)

func TestAllThatTheFirstReleaseStoredCarriesOn(t *testing.T) {
	if *firstRelease != "" {
		t.Run("fixtures", func(t *testing.T) { testenv.EachDB(t, makeFixtures) })
	}
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		carryOn(t, format1.SQLite(t), "sqlite.json")
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		carryOn(t, format1.Postgres(t, testenv.Postgres(t)), "postgres.json")
	})
	t.Run("sqlite with a key", func(t *testing.T) {
		t.Parallel()
		carryOn(t, format1.SQLite(t), "sqlite.json", "RELAY_ENCRYPTION_KEY="+testenv.EncryptionKey("key"))
	})
	t.Run("postgres with a key", func(t *testing.T) {
		t.Parallel()
		carryOn(t, format1.Postgres(t, testenv.Postgres(t)), "postgres.json", "RELAY_ENCRYPTION_KEY="+testenv.EncryptionKey("key"))
	})
	t.Run("sqlite copied to postgres", func(t *testing.T) {
		t.Parallel()
		target := testenv.Postgres(t)
		output, err := (&relaytest.Relay{Dir: t.TempDir()}).Command("copy", "--db", format1.SQLite(t), target).CombinedOutput()
		require.NoError(t, err, "%s", output)
		carryOn(t, target, "sqlite.json")
	})
}

// carryOn first rekeys, if it is given a key's variable.
func carryOn(t *testing.T, dsn, accountFile string, key ...string) {
	var said account
	require.NoError(t, json.Unmarshal(format1.Read(t, accountFile), &said))
	service, release := relaytest.NewService(t), make(chan struct{})
	service.Handle(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-release:
		case <-r.Context().Done():
		}
	})
	relay := start(t, "", dsn, service, key...)
	if key != nil {
		require.Contains(t, relay.Run("rekey"), "All stored data is encrypted")
	}

	// No attempt can end yet, so the history must read as it did.
	for _, old := range said.Answers {
		lines := relaytest.List[any](relay, old.Command...)
		assertHolds(t, strings.Join(old.Command, " "), old.Lines, lines[max(0, len(lines)-len(old.Lines)):]) // less newer alerts
	}

	for _, id := range events {
		assert.Equal(t, "duplicate-ignored", post(relay, id).Status, id)
	}
	assert.Equal(t, "duplicate-ignored", relay.Post("/hooks/feed", nil, []byte(batch)).Status)
	assert.Equal(t, "duplicate-ignored", relay.Post("/hooks/hashed?page=1", nil, []byte(hashed)).Status)
	assert.Equal(t, http.StatusOK, relay.Post(said.CatchPath, nil, []byte("{}")).Code)

	close(release)
	pendingFor := func(destinations ...string) (keys []string) {
		for _, d := range slices.Backward(said.Deliveries) {
			if d.Status == "pending" && slices.Contains(destinations, d.Destination) {
				keys = append(keys, d.ID)
			}
		}
		return keys
	}
	awaitDelivered := func(keys []string) {
		relaytest.Until(t, fmt.Sprint("the deliveries ", keys), func() bool {
			pending := relay.Deliveries("--status", "pending")
			return !slices.ContainsFunc(pending, func(d relaytest.Delivery) bool { return slices.Contains(keys, d.ID) })
		})
	}
	sentTo := func(destinations ...string) (keys []string) {
		for _, hit := range service.Hits() {
			if slices.Contains(destinations, hit.URL.Path[1:]) {
				keys = append(keys, hit.Key())
			}
		}
		return keys
	}
	unpaused, paused := []string{"retrying", "running", "ordered"}, []string{"paused", "replaced", "replayed"}
	require.Len(t, pendingFor(unpaused...), 5)
	require.Len(t, pendingFor(paused...), 6)
	awaitDelivered(pendingFor(unpaused...))
	assert.ElementsMatch(t, pendingFor(unpaused...), sentTo(unpaused...))
	assert.Equal(t, pendingFor("ordered"), sentTo("ordered"))
	assert.Empty(t, sentTo(append(paused, "delivered", "transformed", "failed")...))

	for _, destination := range paused {
		relay.Run("resume", destination)
	}
	awaitDelivered(pendingFor(paused...))
	assert.ElementsMatch(t, pendingFor(paused...), sentTo(paused...))
	relaytest.Until(t, "the replay to finish", func() bool {
		return !slices.ContainsFunc(relaytest.List[struct{ State string }](relay, "jobs"), func(job struct{ State string }) bool { return job.State != "done" })
	})
	relay.Run("replay", "failed1", "--yes")
	relay.AwaitDeliveries("failed", 0)
	require.Equal(t, "accepted", post(relay, "ordered4").Status)
	relaytest.Until(t, "the last two", func() bool { return len(sentTo("failed", "ordered")) == 5 })

	for _, hit := range service.Hits() {
		switch id := hit.Header.Get("Relay-Event-Id"); {
		case id == "transformed1":
			assert.JSONEq(t, `{"twice": 2, "event_id": "transformed1"}`, string(hit.Body))
			assert.Equal(t, "n=1", hit.URL.RawQuery)
		case strings.HasPrefix(id, "item-"):
			assert.JSONEq(t, `{"id": "`+id+`", "type": "paused"}`, string(hit.Body))
		case hit.URL.Path != "/alerts":
			assert.Equal(t, bodyOf(id), hit.Body)
			assert.Equal(t, id[:len(id)-1], hit.Header.Get("X-Github-Event"))
		}
	}
}

// passing are the fields that say what a pending delivery is doing just now.
var passing = []string{"next_attempt_at", "next", "reason", "waiting_for"}

// assertHolds checks that a decoded JSON value has all that an older one had. It may have more fields.
func assertHolds(t *testing.T, path string, old, now any) {
	t.Helper()
	switch old := old.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for name, value := range old {
			if name != "url" && (old["status"] != "pending" || !slices.Contains(passing, name)) { // a catch URL has the port
				assertHolds(t, path+"."+name, value, fields[name])
			}
		}
	case []any:
		if items, _ := now.([]any); assert.Len(t, items, len(old), path) {
			for i := range old {
				assertHolds(t, fmt.Sprintf("%s[%d]", path, i), old[i], items[i])
			}
		}
	default:
		assert.Equal(t, old, now, path)
	}
}
