package upgrade

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/db"
	"relay/internal/testenv"
	"relay/internal/testenv/format1"
	"relay/internal/testenv/relaytest"
)

var firstRelease = flag.String("first-release", "", "binary of the first release, with which to make the fixtures again")

const secret = "fixture-secret"

// Each event goes to the rule, and the path of the service, that has the name of its type.
const rules = `
sources:
  shop: {provider: github, secret: ` + secret + `, dedupe: 3650d}
  feed: {verify: none, split: '.[]', id: .id, type: .type, dedupe: 3650d}
  hashed: {verify: none, id: hash, dedupe: 3650d}
destinations:
  delivered: {url: "${SERVICE}/delivered"}
  transformed: {url: "${SERVICE}/transformed"}
  failed: {url: "${SERVICE}/failed"}
  replaced: {url: "${SERVICE}/replaced"}
  replayed: {url: "${SERVICE}/replayed"}
  retrying: {url: "${SERVICE}/retrying"}
  running: {url: "${SERVICE}/running", timeout: 5m}
  ordered: {url: "${SERVICE}/ordered"}
  paused: {url: "${SERVICE}/paused"}
  alerts: {url: "${SERVICE}/alerts"}
rules:
  - {name: delivered, source: shop, events: [delivered, erased], to: delivered}
  - {name: hashed, source: hashed, to: delivered}
  - {name: transformed, source: shop, events: transformed, transform: '{twice: (.n * 2)}', request: '{query: {n: .n}}', to: [transformed, paused]}
  - {name: failed, source: shop, events: failed, to: failed}
  - {name: replaced, source: shop, events: replaced, to: replaced}
  - {name: replayed, source: shop, events: replayed, to: replayed}
  - {name: retrying, source: shop, events: retrying, to: retrying, backoff: [30s]}
  - {name: running, source: shop, events: running, to: running}
  - {name: ordered, source: shop, events: ordered, order: {key: .account, version: .n}, to: ordered, backoff: [30s]}
  - {name: paused, source: [shop, feed], events: paused, to: paused}
  - {name: alerts, source: relay, to: alerts}
`

const (
	batch  = `[{"id": "item-1", "type": "paused"}, {"id": "item-2", "type": "paused"}, {"id": "item-3", "type": "unrouted"}]`
	hashed = `{"no": "id"}`
)

// events are the IDs that the source shop got. Each is its type and a digit.
var events = []string{"delivered1", "erased1", "transformed1", "failed1", "replaced1", "replayed1", "retrying1", "running1", "ordered1", "ordered2", "ordered3", "paused1"}

func bodyOf(id string) []byte {
	return fmt.Appendf(nil, `{"account": "a", "n": %s, "note": "Jörg's %s"}`, id[len(id)-1:], id)
}

func post(relay *relaytest.Relay, id string) relaytest.Answer {
	return relay.Post("/hooks/shop", relaytest.GitHub(secret, id[:len(id)-1], id, bodyOf(id)), bodyOf(id))
}

func start(t *testing.T, binary, dsn string, service *relaytest.Service, env ...string) *relaytest.Relay {
	return relaytest.Start(t, relaytest.Options{
		Binary: binary, DB: dsn, Rules: rules, Args: []string{"--retention", "3650d"}, Env: append(env, "SERVICE="+service.URL),
	})
}

// account is what the first release said of its database.
type account struct {
	Answers    []answer
	Deliveries []relaytest.Delivery
	CatchPath  string
}

// answer is the output of a command, with --json.
type answer struct {
	Command []string
	Lines   []any
}

func makeFixtures(t *testing.T, dsn string) {
	service := relaytest.NewService(t)
	service.Handle(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/failed", "/replaced", "/replayed":
			http.Error(w, "no such account", http.StatusGone)
		case "/retrying", "/ordered":
			http.Error(w, "try later", http.StatusInternalServerError)
		case "/running":
			<-r.Context().Done()
		}
	})
	relay := start(t, *firstRelease, dsn, service)
	relay.Run("pause", "paused")
	for _, id := range events {
		require.Equal(t, "accepted", post(relay, id).Status)
	}
	require.Equal(t, "duplicate-ignored", post(relay, "delivered1").Status)
	require.Equal(t, "accepted", relay.Post("/hooks/feed", nil, []byte(batch)).Status)
	require.Equal(t, "accepted", relay.Post("/hooks/hashed?page=1", nil, []byte(hashed)).Status)
	require.Equal(t, http.StatusUnauthorized, relay.Post("/hooks/shop", relaytest.GitHub("wrong", "delivered", "rejected1", []byte("{}")), []byte("{}")).Code)
	said := account{CatchPath: regexp.MustCompile(`/h/[\w-]+`).FindString(relay.Run("catch", "--expires", "never", "--json"))}
	require.Equal(t, http.StatusOK, relay.Post(said.CatchPath, nil, []byte(`{"caught": true}`)).Code)

	relay.AwaitDeliveries("failed", 3)
	relaytest.Until(t, "an alert", func() bool { return len(relay.Deliveries("--destination", "alerts", "--status", "delivered")) > 0 })
	relay.Run("erase", "erased1", "--yes")
	relay.Run("pause", "replaced")
	relay.Run("replay", "replaced1", "--new-key", "--yes")
	relay.Run("pause", "replayed")
	relay.Run("replay", "--failed", "--destination", "replayed", "--yes", "--detach")
	relay.AwaitDeliveries("failed", 1)

	said.Deliveries = relay.Deliveries()
	commands := [][]string{{"requests", "--limit", "100"}, {"events", "--limit", "100"}, {"deliveries", "--limit", "100"}, {"catch", "list"}, {"jobs"}}
	for _, id := range append(events, "item-1", "item-3", relaytest.List[struct{ ID string }](relay, "requests", "--status", "rejected")[0].ID) {
		commands = append(commands, []string{"show", id})
	}
	for _, command := range commands {
		said.Answers = append(said.Answers, answer{command, relaytest.List[any](relay, command...)})
	}
	relay.Kill()

	encoded, err := json.MarshalIndent(said, "", " ")
	require.NoError(t, err)
	save(t, string(db.DialectOf(dsn))+".json", encoded)
	if db.DialectOf(dsn) == db.Postgres {
		dump, err := exec.Command("pg_dump", "--inserts", "--no-owner", "--no-privileges", dsn).Output()
		require.NoError(t, err)
		save(t, "postgres.sql", regexp.MustCompile(`(?m)^(--|\\).*\n`).ReplaceAll(dump, nil)) // less comments, and commands for psql
		return
	}
	whole := filepath.Join(t.TempDir(), "whole.db")
	_, err = testenv.SQL(t, dsn).Exec(`VACUUM INTO $1`, whole)
	require.NoError(t, err)
	content, err := os.ReadFile(whole)
	require.NoError(t, err)
	save(t, "sqlite-file", content)
}

func save(t *testing.T, name string, content []byte) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write(content)
	require.NoError(t, err)
	require.NoError(t, packer.Close())
	require.NoError(t, os.WriteFile(format1.Path(name), packed.Bytes(), 0o644))
}
