package e2e

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/db"
	"relay/internal/encryption"
	"relay/internal/rekey"
	"relay/internal/replay"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

const markedRules = `
sources:
  shop: {verify: none, id: .id, type: 'if .note then error(.note) else "order" end'}
  feed: {verify: none, id: .id, split: '.[]'}
  locked: {verify: bearer, secret: a-secret-of-some-length, id: .id}
destinations: {a: {url: $A}, b: {url: $B}}
rules:
  - {name: shaped, source: shop, to: a, retries: 0, transform: '{shaped: (.shaped | ascii_downcase)}', request: '{path: [.shaped]}'}
  - {name: broken, source: shop, to: a, transform: 'error(.error | ascii_downcase)'}
  - {name: ordered, source: shop, to: b, order: {key: .account, version: .version}}
  - {name: items, source: feed, to: b}`

func keyList(names ...string) (list string) {
	for _, name := range names {
		list += testenv.EncryptionKey(name) + ","
	}
	return list
}

func keyVariable(names ...string) []string {
	if len(names) == 0 {
		return nil
	}
	return []string{"RELAY_ENCRYPTION_KEY=" + keyList(names...)}
}

func keyID(t *testing.T, name string) encryption.ID {
	keys, err := encryption.ParseKeys(keyList(name))
	require.NoError(t, err)
	return keys[0].ID()
}

// withKeys starts another relay on the same database and services.
func (r replaying) withKeys(names ...string) replaying {
	r.Relay = relaytest.Start(r.t, relaytest.Options{DB: r.dsn, Rules: r.withURLs(markedRules), Env: keyVariable(names...)})
	return r
}

// storeMarkers has the relay store random text, which compression leaves as it is, in every place that it can.
func (r replaying) storeMarkers(id string) map[string]string {
	m := map[string]string{"version": fmt.Sprint(1<<62 + mathrand.Int64N(1<<60))}
	for _, where := range []string{"body", "header", "path", "query", "note", "item", "rejected", "captured", "answer", "location"} {
		m[where] = rand.Text()
	}
	shaped, jqError, account := rand.Text(), rand.Text(), rand.Text()
	// In lower case, these two are not in the request itself.
	m["transformed body"], m["jq error"] = strings.ToLower(shaped), strings.ToLower(jqError)
	hash := sha256.Sum256([]byte("ordered\x00b\x00\"" + account + `"`))
	m["order key"] = base64.RawURLEncoding.EncodeToString(hash[:18])
	r.a.Handle(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/"+m["location"])
		w.WriteHeader(http.StatusFound)
		_, _ = io.WriteString(w, m["answer"])
	})
	r.Post("/hooks/shop/"+m["path"]+"?q="+m["query"], http.Header{"X-Note": {m["header"]}}, fmt.Appendf(nil,
		`{"id":%q,"name":%q,"note":%q,"shaped":%q,"error":%q,"account":%q,"version":%q}`, id, m["body"], m["note"], shaped, jqError, account, m["version"]))
	r.Post("/hooks/feed", nil, fmt.Appendf(nil, `[{"id":"item-%s","name":%q}]`, id, m["item"]))
	r.Post("/hooks/locked", nil, []byte(m["rejected"]))
	m["catch token"] = relaytest.List[struct{ Token string }](r.Relay, "catch")[0].Token
	r.Post("/h/"+m["catch token"], nil, []byte(m["captured"]))
	relaytest.Until(r.t, "the deliveries to end", func() bool { return len(r.Deliveries("--status", "pending")) == 0 })
	return m
}

// onDisk returns what a thief would get: an SQLite database's files, or a pg_dump with its hex decoded.
func (r replaying) onDisk() string {
	if db.DialectOf(r.dsn) == db.SQLite {
		return r.storedBytes()
	}
	if _, err := exec.LookPath("pg_dump"); err != nil {
		testenv.Missing(r.t, "no pg_dump")
	}
	dump, err := exec.Command("pg_dump", r.dsn).Output()
	require.NoError(r.t, err)
	return regexp.MustCompile(`\\\\x[0-9a-f]+`).ReplaceAllStringFunc(string(dump), func(value string) string {
		decoded, _ := hex.DecodeString(value[3:])
		return string(decoded)
	})
}

func assertMarkers(t *testing.T, found bool, stored string, markers map[string]string) {
	t.Helper()
	for where, marker := range markers {
		assert.Equal(t, found, strings.Contains(stored, marker), "the marker in the %s", where)
	}
}

// assertReadable checks that what storeMarkers stored reads as it came.
func (r replaying) assertReadable(id string, m map[string]string) {
	r.t.Helper()
	shown := r.Run("show", id, "--json") + r.Run("show", "item-"+id, "--json")
	for _, d := range r.Deliveries() {
		if d.EventID == id {
			shown += r.Run("show", d.ID, "--json")
		}
	}
	for _, where := range []string{"body", "header", "path", "query", "note", "item", "answer", "location", "transformed body", "jq error"} {
		assert.Contains(r.t, shown, m[where], where)
	}
	assert.Len(r.t, relaytest.List[struct{}](r.Relay, "events", "--where", fmt.Sprintf(".name == %q", m["body"])), 1)
}

func (r replaying) refusalToStart(names ...string) string {
	return refusalOf(r.t, r.Relay, "serve", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0", "--encryption-key", keyList(names...))
}

func TestEncryptionFromTurningItOnToDroppingAKey(t *testing.T) {
	eachReplaying(t, markedRules, func(t *testing.T, plain replaying) {
		before := plain.storeMarkers("before")
		assertMarkers(t, true, plain.onDisk(), before) // or their absence below would prove nothing
		assert.Contains(t, refusalOf(t, plain.Relay, "rekey"), "no encryption key")
		plain.Stop()

		r := plain.withKeys("one")
		after := r.storeMarkers("after")
		// A job keeps its filter until it ends.
		after["filter of a job"] = rand.Text()
		r.Run("pause", "a")
		r.await(r.act("replay", "--failed", "--rule", "shaped", "--where", fmt.Sprintf(".name != %q", after["filter of a job"])), replay.Waiting)
		assertMarkers(t, false, r.onDisk(), after)
		r.assertReadable("before", before)
		assert.Contains(t, r.Run("rekey", "--status"), "Older data is not encrypted")
		assert.Contains(t, r.Run("rekey"), "All stored data is encrypted with the key "+keyID(t, "one").String())
		assertMarkers(t, false, r.onDisk(), before)
		assert.Len(t, relaytest.List[struct{}](r.Relay, "audit", "--action", "rekey"), 1)
		r.Stop()

		assert.Contains(t, refusalOf(t, plain.Relay, "serve", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"), "but none was given")
		empty := plain.Command("serve")
		empty.Env = append(empty.Env, "RELAY_ENCRYPTION_KEY=")
		output, _ := empty.CombinedOutput()
		assert.Contains(t, string(output), "RELAY_ENCRYPTION_KEY is empty")
		assert.Contains(t, r.refusalToStart("wrong"), "needs the key with the ID "+keyID(t, "one").String())

		r = r.withKeys("two", "one")
		one := keyID(t, "one")
		underOne := map[string]string{"bytes under the old key": "\x80\x00\x03" + string(one[:]), "text under the old key": "\x01" + one.String()}
		assertMarkers(t, true, r.onDisk(), underOne)
		assert.Contains(t, r.Run("rekey"), "You can drop the key "+one.String())
		assertMarkers(t, false, r.onDisk(), underOne)
		r.Stop()

		r = r.withKeys("two")
		r.assertReadable("before", before)
		r.assertReadable("after", after)
		assert.Equal(t, http.StatusOK, r.Post("/h/"+before["catch token"], nil, nil).Code)
		sent := len(r.a.Hits())
		r.Run("resume", "a")
		replayed := strings.Join(hitBodies(r.a.Await(sent + 2)[sent:]), "")
		assert.Contains(t, replayed, before["transformed body"])
		assert.Contains(t, replayed, after["transformed body"])
		assert.EqualValues(t, 1, r.finish("erase", "--where", fmt.Sprintf(".name == %q", before["body"])).Counts[replay.ErasedEvents])
		assert.NotContains(t, r.Run("show", "before", "--json"), before["body"])
	})
}

func TestAnEncryptedBackupHoldsNoMarkerAndCanBeCopied(t *testing.T) {
	t.Parallel()
	r := replaying{t: t, dsn: testenv.SQLite(t), a: relaytest.NewService(t), b: relaytest.NewService(t)}.withKeys("one")
	markers := r.storeMarkers("e1")
	assert.Empty(t, relaytest.List[rekey.Progress](r.Relay, "rekey", "--status")[0].OlderKeys, "it never held anything else")
	backup, target := filepath.Join(t.TempDir(), "saved.db"), testenv.Postgres(t)
	r.Run("backup", backup)
	saved, err := os.ReadFile(backup)
	require.NoError(t, err)
	assertMarkers(t, false, string(saved), markers)

	r.Run("copy", "--db", backup, target)
	r.dsn = target
	assertMarkers(t, false, r.onDisk(), markers)
	keyFile := filepath.Join(t.TempDir(), "keys")
	require.NoError(t, os.WriteFile(keyFile, []byte(testenv.EncryptionKey("one")+"\r\n"), 0o600))
	r.Relay = relaytest.Start(t, relaytest.Options{DB: target, Rules: r.withURLs(markedRules), Env: []string{"RELAY_ENCRYPTION_KEY_FILE=" + keyFile}})
	r.assertReadable("e1", markers)
}

func TestARotationOnTwoNodesKeepsOrderAndSurvivesACrash(t *testing.T) {
	t.Parallel()
	service, dsn := relaytest.NewService(t), testenv.Postgres(t)
	start := func(names ...string) *relaytest.Relay {
		return relaytest.Start(t, relaytest.Options{
			DB: dsn, Rules: numberedRules(service, "", `order: {key: '"one line"', version: .n}`), Env: keyVariable(names...),
		})
	}
	var posted []int
	post := func(nodes ...*relaytest.Relay) {
		for i := range 10 {
			posted = append(posted, len(posted)+1)
			acceptNumber(t, nodes[i%len(nodes)], len(posted))
		}
	}
	status := func(node *relaytest.Relay) rekey.Progress {
		return relaytest.List[rekey.Progress](node, "rekey", "--status")[0]
	}
	a, b := start("old"), start("old")
	post(a, b)
	a.Stop()
	a = start("new", "old")
	post(a, b)
	service.Await(len(posted)) // b can read all that a has stored
	a.Run("pause", "service")
	post(a, b)
	a.Run("rekey", "--detach")
	relaytest.Until(t, "the rekey to wait", func() bool { return status(a).State == rekey.Waiting })
	assert.Equal(t, keyID(t, "old").String(), status(a).Key)
	assert.Len(t, status(a).WaitingFor, 1)

	// Whichever of the two has the job, it dies.
	a.Kill()
	b.Kill()
	a, b = start("new", "old"), start("new", "old")
	relaytest.Until(t, "the new key to be used", func() bool { return status(b).Key == keyID(t, "new").String() })
	post(a, b)
	a.Run("resume", "service")
	post(a, b)
	relaytest.Until(t, "the rekey to end", func() bool { return status(a).State == rekey.Idle })
	assert.Equal(t, []string{keyID(t, "old").String()}, status(a).DroppableKeys)

	a.Stop()
	a = start("new")
	post(a, b)
	a.AwaitDeliveries("delivered", len(posted))
	assert.Equal(t, posted, slices.Compact(numbersOf(service.Hits())))
	assert.Len(t, relaytest.List[struct{}](a, "events", "--where", ".n > 0", "--limit", "1000"), len(posted))
}
