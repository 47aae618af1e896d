package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/audit"
	"relay/internal/history"
	"relay/internal/replay"
	"relay/internal/service"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

// runWithKey runs a command with a key in place of the admin token, and returns all that it printed.
func runWithKey(relay *relaytest.Relay, token string, args ...string) (string, error) {
	command := relay.Command(args...)
	command.Env = append(command.Env, "RELAY_ADMIN_TOKEN="+token)
	output, err := command.CombinedOutput()
	return string(output), err
}

// storedBytes returns all that an SQLite file and its log hold.
func storedBytes(t *testing.T, file string) (stored string) {
	names, err := filepath.Glob(file + "*")
	require.NoError(t, err)
	for _, name := range names {
		content, err := os.ReadFile(name)
		require.NoError(t, err)
		stored += string(content)
	}
	return stored
}

func TestKeysAndTheTrailSurviveABackupAndACopy(t *testing.T) {
	t.Parallel()
	const rules = "sources: {shop: {token: %s, id: .id}}"
	file, saved, target := testenv.SQLite(t), testenv.SQLite(t), testenv.Postgres(t)
	relay := relaytest.Start(t, relaytest.Options{DB: file, Rules: "sources: {old: {verify: none, id: .id}}"})
	changes := func(r *relaytest.Relay, count int) (entries []audit.Entry) {
		relaytest.Until(t, "the rules in the trail", func() bool {
			entries = relaytest.List[audit.Entry](r, "audit", "--action", "rules.change")
			return len(entries) >= count
		})
		return entries
	}
	changes(relay, 1)
	relay.Reload(fmt.Sprintf(rules, "first-token-0123456789abcdef"))
	assert.Equal(t, "removed the source old; added the source shop", changes(relay, 2)[0].Detail)
	latest := fmt.Sprintf(rules, "other-token-0123456789abcdef")
	relay.Reload(latest)
	assert.Equal(t, "changed a secret of the source shop", changes(relay, 3)[0].Detail)

	key := relaytest.List[service.Key](relay, "keys", "create", "support", "--role", "viewer", "--source", "shop", "--expires", "30d")[0]
	said, err := runWithKey(relay, key.Token, "erase", "--source", "shop", "--yes")
	require.Error(t, err)
	assert.Contains(t, said, "takes at least the role")
	relay.Run("backup", saved)
	trail, keys := relay.Run("audit", "--json"), relay.Run("keys", "list", "--json")
	assert.Contains(t, trail, `"action":"backup"`)
	relay.Stop()
	assert.NotContains(t, storedBytes(t, file)+relay.Log()+keys, strings.TrimPrefix(key.Token, "relay_key_"))

	relay.Run("copy", target, "--db", saved)
	moved := relaytest.Start(t, relaytest.Options{DB: target, Rules: latest})
	assert.Equal(t, keys, moved.Run("keys", "list", "--json"))
	assert.Equal(t, trail, moved.Run("audit", "--json"))
	_, err = runWithKey(moved, key.Token, "events")
	require.NoError(t, err)
	moved.Run("keys", "revoke", "support")
	said, _ = runWithKey(moved, key.Token, "events")
	assert.Contains(t, said, "it has been revoked")
}

func TestErasingByARedactedValueLeavesNoTraceOfTheCondition(t *testing.T) {
	t.Parallel()
	file := testenv.SQLite(t)
	relay := relaytest.Start(t, relaytest.Options{DB: file, Rules: `
sources:
  shop: {verify: none, id: .id, redact: [.email]}
  batch: {verify: none, id: .id, split: '.[]', redact: [.email]}
rules: [{name: crm, source: shop, to: "` + relaytest.NewService(t).URL + `"}]`})
	relay.Run("pause", "crm")
	for _, body := range []string{`{"id":1,"email":"zelda@a.example"}`, `{"id":1,"email":"zelda@a.example"}`, `{"id":2,"email":"link@a.example"}`, `{"id":3,"email":"zelda@a.example"}`} {
		relay.Post("/hooks/shop", nil, []byte(body))
	}
	relay.Post("/hooks/batch", nil, []byte(`[{"id":4,"email":"zelda@a.example"},{"id":5,"email":"link@a.example"}]`))
	// No payload has the comment, so it shows wherever the condition has gone.
	const marker = "condition_marker"
	where := []string{"--where", `.email == "zelda@a.example" # ` + marker, "--unredacted"}

	assert.Empty(t, relaytest.List[history.Event](relay, "events", where[0], where[1]))
	assert.Len(t, relaytest.List[history.Event](relay, append([]string{"events"}, where...)...), 3)
	var printed string
	for _, args := range [][]string{
		append([]string{"events"}, where...),
		{"events", "--unredacted", "--where", "error(.email)"},
		{"events", "--unredacted", "--where", marker + "(1)"},
		{"erase", "--unredacted", "--where", ". " + marker, "--yes"},
		{"erase", "--unredacted", "--source", "shop", "--yes"},
		append([]string{"discard", "--pending", "--yes"}, where...),
		// While its deliveries wait, this job's row is stored whole.
		append([]string{"replay", "--status", "discarded", "--yes"}, where...),
		{"jobs", "--json"}, {"audit", "--json"},
	} {
		said, _ := runWithKey(relay, relaytest.Token, args...)
		printed += said
	}
	assert.Contains(t, printed, "the error is left out")
	assert.Contains(t, printed, "--unredacted goes with --where")
	assert.Contains(t, printed, `"action":"search.unredacted"`)
	assert.Contains(t, printed, `"state":"waiting"`)
	assert.NotContains(t, printed+relay.Log(), "zelda")
	assert.NotContains(t, printed+relay.Log()+storedBytes(t, file), marker)

	erased := relaytest.List[replay.Job](relay, append([]string{"erase", "--yes"}, where...)...)[0]
	assert.EqualValues(t, 3, erased.Counts[replay.ErasedEvents])
	assert.Empty(t, relaytest.List[history.Request](relay, "requests", "--unredacted", "--where", `tojson | test("zelda")`))
	assert.Len(t, relaytest.List[history.Event](relay, "events", "--unredacted", "--where", `.email == "link@a.example"`), 2)
	assert.NotContains(t, relay.Log()+storedBytes(t, file), marker)
}
