package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"relay/internal/db"
	"relay/internal/replay"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

// storedBytes returns an SQLite database's files as they are, or every value in a PostgreSQL database.
func (r replaying) storedBytes() string {
	var all strings.Builder
	if db.DialectOf(r.dsn) == db.SQLite {
		for _, suffix := range []string{"", "-wal"} {
			content, err := os.ReadFile(r.dsn + suffix)
			require.NoError(r.t, err)
			all.Write(content)
		}
		return all.String()
	}
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, r.dsn)
	require.NoError(r.t, err)
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, `SELECT 'relay.' || tablename FROM pg_tables WHERE schemaname = 'relay'`)
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(r.t, err)
	for _, table := range tables {
		rows, _ := conn.Query(ctx, `SELECT * FROM `+table)
		for rows.Next() {
			values, err := rows.Values()
			require.NoError(r.t, err)
			fmt.Fprintf(&all, "%s", values)
		}
		require.NoError(r.t, rows.Err())
	}
	return all.String()
}

// Bodies are compressed, which leaves random text as it is, and each test shows that by finding it first.
func TestEraseRemovesEveryCopy(t *testing.T) {
	eachReplaying(t, `
sources:
  shop: {verify: none, id: .id}
  locked: {verify: bearer, secret: a-secret-of-some-length, id: .id}
destinations: {a: {url: $A}, b: {url: $B}}
rules:
  - {name: overridden, source: shop, to: a, retries: 0, transform: '{overridden: .name}', request: '{path: [.name]}'}
  - {name: broken, source: shop, to: a, transform: 'error(.name)'}
  - {name: slow, source: shop, to: b}
  - {name: alerts, source: relay, events: [delivery.failed], when: 'false', to: b}`, func(t *testing.T, r replaying) {
		secrets := map[string]string{}
		for _, where := range []string{"body", "large", "header", "query", "answer", "location", "late", "duplicate", "rejected", "captured"} {
			secrets[where] = rand.Text()
		}
		r.a.Handle(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/"+secrets["location"])
			w.WriteHeader(http.StatusFound)
			_, _ = io.WriteString(w, secrets["answer"])
		})
		release := make(chan struct{})
		r.b.Handle(func(w http.ResponseWriter, req *http.Request) {
			select {
			case <-release:
			case <-req.Context().Done():
			}
			http.Error(w, secrets["late"], http.StatusInternalServerError)
		})
		var padding strings.Builder
		for range 2000 {
			padding.WriteString(rand.Text())
		}
		about := func(text string) []byte { return fmt.Appendf(nil, `{"id":"e1","user":7,"name":"%s"}`, text) }
		r.Post("/hooks/shop?q="+secrets["query"], http.Header{"X-Note": {secrets["header"]}}, about(secrets["body"]))
		r.Post("/hooks/shop", nil, about(secrets["duplicate"]+padding.String()+secrets["large"]))
		r.Post("/hooks/locked", nil, about(secrets["rejected"]))
		r.Post("/h/"+relaytest.List[struct{ Token string }](r.Relay, "catch")[0].Token, nil, about(secrets["captured"]))
		r.AwaitDeliveries("failed", 2)
		r.b.Await(1)
		relaytest.Until(t, "an alert for each rule", func() bool { return len(relaytest.List[struct{}](r.Relay, "events", "--type", "delivery.failed")) == 2 })
		before := r.storedBytes()
		for where, secret := range secrets {
			require.Equal(t, where != "late", strings.Contains(before, secret), where)
		}

		args := []string{"erase", "--where", ".user == 7"}
		preview := relaytest.List[replay.Preview](r.Relay, append(args, "--dry-run")...)[0]
		job := r.await(r.act(append(args, "--detach")...), replay.Sending)
		close(release)
		job = r.await(job, replay.Done)
		require.Equal(t, preview.Counts, job.Counts)
		require.EqualValues(t, 1, job.Counts[replay.ErasedEvents])
		require.EqualValues(t, 4, job.Counts[replay.ErasedRequests])
		after := r.storedBytes()
		for where, secret := range secrets {
			require.False(t, strings.Contains(after, secret), where)
		}

		require.Equal(t, "duplicate-ignored", r.Post("/hooks/shop", nil, about("")).Status)
		r.AwaitDeliveries("discarded", 3)
		for _, flags := range [][]string{nil, {"--new-key"}, {"--current-rules"}} {
			require.Equal(t, replay.Counts{replay.LeftErased: 1}, r.finish(append([]string{"replay", "e1"}, flags...)...).Counts)
		}
		require.Contains(t, r.Run("show", "e1"), "erased")
	})
}

func TestEraseLeavesTheRestOfABatch(t *testing.T) {
	const source = "sources: {shop: {verify: none, id: .id, split: '.events[]', redact: [.card]}}\ndestinations: {a: {url: $A}}\n"
	eachReplaying(t, source+"rules: [{name: all, source: shop, to: a}]", func(t *testing.T, r replaying) {
		r.Run("pause", "a")
		secret := rand.Text()
		one, two, three := `{"id":"e1","name":"`+secret+`"}`, `{"card":"4242424242424242","id":"e2"}`, `{"id":"e3"}`
		r.Post("/hooks/shop", http.Header{"X-Shop": {"north"}, "Content-Encoding": {"gzip"}}, []byte(gzipOf(`{"events":[`+one+`,`+two+`]}`)))
		r.shop(`{"events":[` + one + `,` + three + `]}`)
		require.Contains(t, r.storedBytes(), secret)

		require.Equal(t, replay.Counts{replay.ErasedEvents: 1, replay.ErasedParts: 2}, r.finish("erase", "e1").Counts)
		require.False(t, strings.Contains(r.storedBytes(), secret))
		require.NotContains(t, r.Run("show", "e2")+r.Run("show", "e2", "--body"), "4242424242424242")
		r.Run("resume", "a")
		r.AwaitDeliveries("delivered", 2)
		require.ElementsMatch(t, []string{two, three}, hitBodies(r.a.Hits()))

		r.edit(source + `rules: [{name: all, source: shop, to: a, transform: '[.id, $event.headers["x-shop"]]'}]`)
		r.finish("replay", "--current-rules", "--include-delivered")
		require.ElementsMatch(t, []string{`["e2","north"]`, `["e3",null]`}, hitBodies(r.a.Hits()[2:]))
		require.Equal(t, replay.Counts{replay.ErasedEvents: 1, replay.ErasedRequests: 1}, r.finish("erase", "e2").Counts)

		r.finish("erase", r.shop(`{"events":[{"id":"e4"},{"id":"e5"}]}`))
		require.Equal(t, replay.Counts{replay.LeftErased: 1}, r.finish("erase", "e4").Counts, "a batch that is erased has no rest")
	})
}

func TestEraseFindsAnItemInARejectedBatch(t *testing.T) {
	const source = "sources: {shop: {verify: bearer, secret: a-secret-of-some-length, id: .id, split: '.events[]', redact: [.card]}}\n"
	eachReplaying(t, source+"rules: [{name: all, source: shop, to: $A}]", func(t *testing.T, r replaying) {
		name := rand.Text()
		r.Post("/hooks/shop", nil, []byte(`{"events":[{"id":"e1"},{"id":"e2","card":"4242424242424242","name":"`+name+`"}]}`))
		r.Post("/hooks/shop", nil, []byte(`{"events":[{"id":"e3"}]}`))
		require.Empty(t, r.finish("erase", "--where", `.card == "4242424242424242"`).Counts)
		require.Equal(t, replay.Counts{replay.ErasedRequests: 1}, r.finish("erase", "--where", `.id == "e2"`).Counts)
		require.False(t, strings.Contains(r.storedBytes(), name))
	})
}

// Rows move between pages as their neighbours shrink, and may leave copies in the space between cells.
func TestEraseLeavesNothingInSQLitePagesThatWereRearranged(t *testing.T) {
	t.Parallel()
	const events, rounds = 500, 5
	r := startReplaying(t, testenv.SQLite(t), shopToAB+"rules: [{name: all, source: shop, to: a, transform: '{name}'}]")
	random := mathrand.New(mathrand.NewPCG(1, 2))
	marks := [rounds][]string{}
	for i := range events {
		round, mark, padding := random.IntN(rounds), "MARK"+rand.Text(), ""
		for range random.IntN(40) {
			padding += rand.Text()
		}
		marks[round] = append(marks[round], mark)
		r.shop(fmt.Sprintf(`{"id":%d,"round":%d,"name":"%s"}`, i, round, mark+padding))
	}
	r.a.Await(events)
	stored := func(marks []string) (count int) {
		found := map[string]bool{}
		for _, mark := range regexp.MustCompile(`MARK[A-Z2-7]{26}`).FindAllString(r.storedBytes(), -1) {
			found[mark] = true
		}
		for _, mark := range marks {
			if found[mark] {
				count++
			}
		}
		return count
	}
	for round, marks := range marks {
		require.Greater(t, stored(marks), len(marks)*9/10)
		r.finish("erase", "--where", fmt.Sprintf(".round == %d", round))
		require.Zero(t, stored(marks), "round %d", round)
	}
	r.Stop()
	database, err := db.Open(t.Context(), r.dsn, "")
	require.NoError(t, err)
	defer database.Close()
	var verdict string
	require.NoError(t, database.Read.QueryRow(`PRAGMA integrity_check`).Scan(&verdict))
	require.Equal(t, "ok", verdict)
}

func TestAnErasedItemThatComesAgainWithNewOnesIsNotStored(t *testing.T) {
	const rules = "destinations: {a: {url: $A}}\nrules: [{name: all, source: shop, to: a}]\nsources: {shop: {id: .id, split: '.events[]', "
	eachReplaying(t, rules+"verify: none}}", func(t *testing.T, r replaying) {
		secret := rand.Text()
		erased := `{"id":"e1","name":"` + secret + `"}`
		r.shop(`{"events":[` + erased + `,{"id":"e2"}]}`)
		r.AwaitDeliveries("delivered", 2)
		require.Contains(t, r.storedBytes(), secret)
		r.finish("erase", "e1")

		again := r.shop(`{"events":[{"id":"e2"},` + erased + `,{"id":"e3"}]}`)
		r.AwaitDeliveries("delivered", 3)
		require.False(t, strings.Contains(r.storedBytes(), secret))
		require.Equal(t, `{"id":"e3"}`, hitBodies(r.a.Hits())[2])
		require.JSONEq(t, `[{"id":"e2"},{"id":"e3"}]`, r.Run("show", again, "--body"))

		// The same holds for a batch that was rejected, and is accepted by a replay.
		r.edit(rules + "verify: bearer, secret: a-secret-of-some-length}}")
		rejected := r.Post("/hooks/shop", nil, []byte(`{"events":[`+erased+`,{"id":"e4"}]}`))
		require.Equal(t, http.StatusUnauthorized, rejected.Code)
		r.edit(rules + "verify: none}}")
		r.finish("replay", "--rejected")
		r.AwaitDeliveries("delivered", 4)
		require.JSONEq(t, `[{"id":"e4"}]`, r.Run("show", relaytest.List[struct{ ID string }](r.Relay, "requests", "--source", "shop")[0].ID, "--body"))
	})
}
