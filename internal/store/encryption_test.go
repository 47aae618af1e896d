package store_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/db"
	"relay/internal/encryption"
	"relay/internal/store"
	"relay/internal/store/query"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
	"relay/internal/webhook"
)

func keysNamed(t *testing.T, names ...string) encryption.Keys {
	var list string
	for _, name := range names {
		list += testenv.EncryptionKey(name) + ","
	}
	keys, err := encryption.ParseKeys(list)
	require.NoError(t, err)
	return keys
}

// rekey walks all tables, and calls between, if set, after it has read each page and before it stores that.
func (n *node) rekey(between func(table string, page *store.RekeyPage)) (unreadable int64) {
	n.t.Helper()
	ctx, rekeys := context.Background(), store.RekeysOf(n.Store)
	save := func(change store.RekeyChange) {
		stored, err := rekeys.Get(ctx)
		require.NoError(n.t, err)
		saved, _, err := rekeys.Save(ctx, stored, change)
		require.NoError(n.t, err)
		require.True(n.t, saved)
	}
	target, err := rekeys.Target(ctx)
	require.NoError(n.t, err)
	for at := (store.RekeyCursor{}); !at.Done(); {
		page, err := rekeys.NextPage(ctx, at)
		require.NoError(n.t, err)
		if table, _ := at.Position(); between != nil {
			between(table, page)
		}
		if at, unreadable = page.Next, unreadable+page.Unreadable; page.Rewrites() {
			save(store.RekeyChange{Page: page})
		}
	}
	save(store.RekeyChange{Reach: &target})
	return unreadable
}

func TestOrderHoldsAcrossNewKeysAndARekey(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		var sent journal
		var want []string
		start := func(keys ...string) *node {
			return startNode(t, dsn, nodeConfig{limits: oneDestination(store.Limits{Concurrency: 8}), attempt: sent.accept, keys: keysNamed(t, keys...)})
		}
		add := func(n *node, count int) {
			for range count {
				version := strconv.Itoa(len(want) + 1)
				n.receive(plan(version, to("a", &webhook.Order{Key: "k", Version: version})))
				want = append(want, version)
			}
		}
		var n *node
		for _, keys := range [][]string{nil, {"one"}, {"two", "one"}} {
			if n != nil {
				n.stop()
			}
			n = start(keys...)
			n.pause("a", true)
			add(n, 6)
		}
		require.Equal(t, 3, n.count(`(SELECT DISTINCT order_key FROM deliveries) AS spellings`))
		require.Equal(t, 1, n.count(`order_keys`))
		all := n.all()
		require.Equal(t, all[0].OrderKey, all[len(all)-1].OrderKey, "brokers partition by it")
		head, err := query.New(n.Store).OrderHead(t.Context(), all[0].OrderKey)
		require.NoError(t, err)
		require.Equal(t, all[0].ID, head.ID)

		n.pause("a", false)
		n.awaitIdle()
		n.stop()
		n = start("three", "two", "one")
		n.pause("a", true)
		add(n, 3)
		n.rekey(func(table string, _ *store.RekeyPage) {
			if n.pause("a", table == "order_keys"); len(want) < 40 {
				add(n, 1)
			}
		})
		n.awaitIdle()
		n.stop()

		n = start("three")
		n.receive(plan("stale", to("a", &webhook.Order{Key: "k", Version: "5"})))
		n.awaitIdle()
		require.Equal(t, want, sent.seen())
		require.Equal(t, 1, n.count(`(SELECT DISTINCT order_key FROM deliveries) AS spellings`))
		require.Equal(t, 1, n.count(`order_keys`))
	})
}

func TestAVersionMarkOutlastsDeliveriesUnderAnOlderSpelling(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		var n *node
		for i, keys := range [][]string{nil, {"one"}} {
			if n != nil {
				n.stop()
			}
			n = startNode(t, dsn, nodeConfig{limits: oneDestination(store.Limits{Concurrency: 1}), attempt: new(journal).accept, keys: keysNamed(t, keys...)})
			event := plan(strconv.Itoa(i), to("a", &webhook.Order{Key: "k", Version: strconv.Itoa(i)}))
			event.Dedupe = 0
			n.receive(event)
			n.awaitIdle()
		}
		keysAfterRemoving := func(d webhook.Delivery) int {
			_, err := testenv.SQL(t, dsn).Exec(fmt.Sprintf(`DELETE FROM deliveries WHERE id = %d; DELETE FROM events WHERE id = %d`, d.ID, d.Event))
			require.NoError(t, err)
			page, err := store.SweepsOf(n.Store).OrderKeys(n.Now())(t.Context(), 1)
			require.NoError(t, err)
			return page.Kept
		}
		all := n.all()
		require.Equal(t, 1, keysAfterRemoving(all[1]))
		require.Equal(t, 0, keysAfterRemoving(all[0]))
	})
}

func TestARekeyNeitherUndoesAnErasureNorMissesACopy(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		n := startNode(t, dsn, nodeConfig{keys: keysNamed(t, "old")})
		planned := to("a", nil)
		planned.Override = &webhook.Override{Replaced: true, Body: []byte("transformed")}
		n.receive(plan("erased", planned))
		n.receive(plan("copied", planned))
		damaged := n.receive()
		n.stop()
		_, err := testenv.SQL(t, dsn).Exec(`UPDATE requests SET head = substr(head, 1, 45) WHERE id = $1`, int64(damaged.ID))
		require.NoError(t, err)

		n = startNode(t, dsn, nodeConfig{keys: keysNamed(t, "new", "old")})
		all, met := n.all(), map[string]bool{}
		unreadable := n.rekey(func(table string, page *store.RekeyPage) {
			if !page.Rewrites() || met[table] {
				return
			}
			switch met[table] = true; table {
			case "requests":
				erasure, err := store.ReadArchive(n.Store).PlanErasure(t.Context(), []webhook.ID{all[0].Event}, nil)
				require.NoError(t, err)
				require.NoError(t, n.Write(t.Context(), func(tx *store.Tx) error {
					_, err := store.Erase(tx).Payloads(erasure)
					return err
				}))
			case "overrides":
				n.change(all[1].ID, func(tx *store.Tx, d *store.Delivery) { store.Replay(tx).Copy(d, false) })
			}
		})
		require.EqualValues(t, 1, unreadable)
		require.Equal(t, 1, n.count(`requests WHERE head IS NULL AND body IS NULL`))
		n.stop()

		n = startNode(t, dsn, nodeConfig{keys: keysNamed(t, "new")})
		require.Len(t, n.all(), 3)
		for _, d := range n.all()[1:] {
			override, err := query.New(n.Store).Override(t.Context(), d.ID)
			require.NoError(t, err)
			require.Equal(t, planned.Override, override)
		}
	})
}

func TestARekeyTakesBoundedPagesAndMissesNoRow(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		n := startNode(t, dsn, nodeConfig{limits: oneDestination(store.Limits{Concurrency: 100}), attempt: func(context.Context, *webhook.Message) *store.Outcome {
			outcome := success()
			outcome.Attempt.Answer = []byte("thanks")
			return outcome
		}})
		var plans []webhook.Plan
		for i := range 450 {
			plans = append(plans, plan(strconv.Itoa(i), to("a", nil)))
		}
		n.receive(plans...)
		for range 3 {
			large := request()
			large.Body = make([]byte, 1100<<10)
			rand.Read(large.Body)
			require.NoError(t, n.Receive(t.Context(), large, nil))
		}
		n.awaitIdle()
		n.stop()

		n = startNode(t, dsn, nodeConfig{keys: keysNamed(t, "key")})
		pages := map[string]int{}
		n.rekey(func(table string, page *store.RekeyPage) {
			if page.Rewrites() {
				pages[table]++
			}
		})
		require.Equal(t, 4, pages["requests"])
		require.Equal(t, 3, pages["attempts"])
		require.Equal(t, 450, n.count(fmt.Sprintf(`attempts WHERE length(answer) = %d`, 3+len("thanks")+encryption.Overhead)))
	})
}

func TestSealedReasonsStillGroupAndFitTheirIndex(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		var long string
		for range 100 {
			long += rand.Text()
		}
		destination := strings.Repeat("d", 64)
		n := startNode(t, dsn, nodeConfig{
			keys: keysNamed(t, "key"), limits: map[string]store.Limits{destination: {Concurrency: 1}},
			attempt: func(_ context.Context, m *webhook.Message) *store.Outcome {
				outcome := failure(410, time.Hour)
				outcome.Status, outcome.Reason = webhook.Failed, m.Event.EventID[:1]+long
				return outcome
			},
		})
		for _, id := range []string{"a1", "a2", "b1"} {
			n.receive(plan(id, to(destination, nil)))
		}
		n.awaitIdle()
		groups, err := query.New(n.Store).FailureGroups(t.Context(), nil, 10)
		require.NoError(t, err)
		require.Len(t, groups, 2)
		require.EqualValues(t, 2, groups[0].Count)
		require.Contains(t, n.all()[0].Reason, long[:1700])
	})
}

// A webhook is encoded before it waits for the committer, and a replay's step before it waits for its transaction.
func TestWhatWasEncodedUnderAnOlderKeyIsStoredUnderTheNewest(t *testing.T) {
	t.Parallel()
	dsn := testenv.Postgres(t)
	old := startNode(t, dsn, nodeConfig{keys: keysNamed(t, "old")})
	n := startNode(t, dsn, nodeConfig{keys: keysNamed(t, "new", "old")})
	n.receive(plan("before"))
	old.receive(plan("also before"))
	prepared := store.Prepare(webhook.Planned{Rule: "rule", Destination: "a", Status: webhook.Pending, Override: &webhook.Override{Body: []byte("late")}})
	report, err := store.CheckKeys(t.Context(), n.DB().Read, keysNamed(t, "new", "old"))
	require.NoError(t, err)
	require.Equal(t, store.KeyReport{Writing: keysNamed(t, "old")[0].String(), Older: []string{}, Newest: keysNamed(t, "new")[0].String(), Lacking: []string{old.DB().Node}}, report)

	old.stop()
	relaytest.Until(t, "the new key to be adopted", func() bool {
		target, err := store.RekeysOf(n.Store).Target(t.Context())
		require.NoError(t, err)
		return len(target.Lagging) == 0
	})
	require.NoError(t, n.Write(t.Context(), func(tx *store.Tx) error {
		tx.Add(1, &prepared, false)
		return nil
	}))
	var ids [][]byte
	require.NoError(t, db.Each(t.Context(), n.DB().Read, db.Collect(&ids), `SELECT substr(body, 4, 4) FROM overrides`))
	require.Equal(t, keysNamed(t, "new")[0].ID(), encryption.ID(ids[0]))
	_, err = store.CheckKeys(t.Context(), n.DB().Read, keysNamed(t, "new"))
	require.ErrorAs(t, err, new(*store.MissingKeysError))
}

func TestANodeThatMissedANewKeyCannotRejoin(t *testing.T) {
	t.Parallel()
	dsn := testenv.Postgres(t)
	n := startNode(t, dsn, nodeConfig{})
	// What the others do while it is cut off.
	_, err := testenv.SQL(t, dsn).Exec(`UPDATE id_ranges SET node = 0; UPDATE encryption SET revision = 1, in_use = '0badc0de none'`)
	require.NoError(t, err)
	require.ErrorAs(t, n.Receive(t.Context(), request(), nil), new(*store.MissingKeysError))
	require.ErrorAs(t, n.Pause(t.Context(), "a", true), new(*store.MissingKeysError))
	require.Zero(t, n.count(`requests`))
	relaytest.Until(t, "the node to be unready", func() bool { return n.Ready() != nil })

	_, err = testenv.SQL(t, dsn).Exec(`UPDATE encryption SET revision = 2, in_use = 'none'`) // so that it can leave cleanly
	require.NoError(t, err)
	n.receive()
}
