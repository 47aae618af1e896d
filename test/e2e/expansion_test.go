package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/history"
	"relay/internal/rules"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

const batchSources = `
sources:
  batch: {verify: none, split: '.[]', id: .n}
  single: {verify: none, id: .n}
`

// repeated gives count lines of a template, in which %[1]d counts from 0.
func repeated(count int, template string) string {
	var lines strings.Builder
	for i := range count {
		fmt.Fprintf(&lines, template+"\n", i)
	}
	return lines.String()
}

// fanOutRules sends each item of a batch to that many destinations.
func fanOutRules(destinations int) string {
	return batchSources + "destinations:\n" + repeated(destinations, "  d%[1]d: {url: 'SERVICE/%[1]d'}") +
		"rules:\n  - {name: ordinary, source: single, to: 'SERVICE/ordinary'}\n  - name: all\n    source: batch\n    to:\n" + repeated(destinations, "      - d%d")
}

// skippingRules has that many rules whose transform gives nothing.
func skippingRules(count int) string {
	return batchSources + "destinations: {service: {url: SERVICE}}\nrules:\n  - {name: ordinary, source: single, to: 'SERVICE/ordinary'}\n" +
		repeated(count, "  - {name: skip%[1]d, source: batch, to: service, transform: 'select(.n == -%[1]d)'}")
}

// costlyRules take a few hundredths of a second each on an event that has "slow", and match none.
func costlyRules(count int) string {
	return repeated(count, "  - {name: slow%d, source: [batch, single], to: service, when: '.slow and last(range(300000)) < 0'}")
}

// batchOf has the items from 1 to count. The first is slow.
func batchOf(count int) string {
	items := []string{`{"n":1,"slow":true}`}
	for n := 2; n <= count; n++ {
		items = append(items, fmt.Sprintf(`{"n":%d}`, n))
	}
	return "[" + strings.Join(items, ",") + "]"
}

// countRows reads the relay's tables, for more rows than a list should be asked for.
func countRows(t testing.TB, dsn, from string) func() int {
	database := testenv.SQL(t, dsn)
	return func() (rows int) {
		require.NoError(t, database.QueryRowContext(t.Context(), "SELECT count(*) FROM "+from).Scan(&rows))
		return rows
	}
}

func (r relayed) awaitExpansions() {
	r.t.Helper()
	left := countRows(r.t, r.dsn, "expansions")
	relaytest.Until(r.t, "all events to be expanded", func() bool { return left() == 0 })
	require.Zero(r.t, countRows(r.t, r.dsn, "order_holds")())
}

func TestAWideBatchIsDeliveredWholeAndOnce(t *testing.T) {
	const destinations, items = 20, rules.MaxPlanDeliveries/20 + 30
	eachRelayed(t, relaytest.Options{Rules: fanOutRules(destinations)}, func(t *testing.T, r relayed) {
		r.accept("/hooks/batch", nil, `[{"n":70}]`)
		r.accept("/hooks/batch", nil, batchOf(items))
		require.Equal(t, "duplicate-ignored", r.Post("/hooks/batch", nil, []byte(batchOf(items))).Status)
		r.accept("/hooks/single", nil, `{"n":1}`)
		r.awaitExpansions()
		require.Equal(t, destinations*items+1, countRows(t, r.dsn, "deliveries")())
		hits := r.hitsBy(destinations*items + 1)
		for i := range destinations {
			require.Len(t, hits["/"+strconv.Itoa(i)], items)
		}
		require.Equal(t, fmt.Sprintf(`{"n":%d}`, items), string(hits["/19"][strconv.Itoa(items)].Body))
	})
}

func TestSkippedDeliveriesAreDeferredToo(t *testing.T) {
	const count, items = 60, 40
	eachRelayed(t, relaytest.Options{Rules: skippingRules(count)}, func(t *testing.T, r relayed) {
		r.accept("/hooks/batch", nil, batchOf(items))
		r.accept("/hooks/single", nil, `{"n":1}`)
		r.awaitExpansions()
		require.Equal(t, count*items, countRows(t, r.dsn, "deliveries WHERE ending = 'skipped'")())
		require.Len(t, r.service.Await(1), 1)
	})
}

func TestOneEventsManyOutputsAreStoredInSteps(t *testing.T) {
	const outputs = rules.MaxPlanDeliveries/2 + 100
	eachRelayed(t, relaytest.Options{Rules: batchSources + fmt.Sprintf(`
destinations: {a: {url: SERVICE/a}, b: {url: SERVICE/b}}
rules: [{name: many, source: single, to: [a, b], transform: 'range(%d)'}]`, outputs)}, func(t *testing.T, r relayed) {
		r.accept("/hooks/single", http.Header{"Content-Encoding": {"gzip"}}, gzipOf(`{"n":1}`))
		r.awaitExpansions()
		require.Equal(t, 2*outputs, countRows(t, r.dsn, "deliveries")())
		sent := map[string]bool{}
		for _, hit := range r.service.Await(2 * outputs) {
			sent[hit.URL.Path+string(hit.Body)] = true
		}
		require.Len(t, sent, 2*outputs)
	})
}

func TestManyPostsAtOnceToASlowTransformAreAllDelivered(t *testing.T) {
	const posts = 12
	eachRelayed(t, relaytest.Options{Rules: batchSources + `
rules: [{name: slow, source: single, to: SERVICE/slow, transform: '{n, last: last(range(300000))}'}]`}, func(t *testing.T, r relayed) {
		var senders sync.WaitGroup
		for n := range posts {
			senders.Go(func() {
				assert.Equal(t, "accepted", r.Post("/hooks/single", nil, fmt.Appendf(nil, `{"n":%d}`, n)).Status)
			})
		}
		senders.Wait()
		r.awaitExpansions()
		require.Empty(t, r.Deliveries("--status", "failed"))
		require.Len(t, r.hitsBy(posts)["/slow"], posts)
	})
}

func TestDeferredEventsKeepTheirRulesAndTheirOrderAcrossAKill(t *testing.T) {
	const items = 5
	withTag := func(tag string, slow int) string {
		return batchSources + "destinations: {service: {url: SERVICE}}\nrules:\n" + costlyRules(slow) +
			`  - {name: ordered, source: [batch, single], to: service, order: {key: '"all"'}, transform: '"` + tag + ` \(.n)"', content_type: text/plain}`
	}
	eachRelayed(t, relaytest.Options{Rules: withTag("old", 12)}, func(t *testing.T, r relayed) {
		r.accept("/hooks/batch", nil, batchOf(items))
		r.accept("/hooks/single", nil, `{"n":6}`)
		r.Kill()
		r.WriteRules(r.filled(withTag("new", 0)))
		r.Restart()
		r.accept("/hooks/single", nil, `{"n":7}`)

		r.awaitExpansions()
		r.AwaitDeliveries("delivered", items+2)
		var bodies []string
		for _, hit := range r.service.Hits() {
			bodies = append(bodies, string(hit.Body))
		}
		// The kill may repeat an attempt.
		require.Equal(t, []string{"old 1", "old 2", "old 3", "old 4", "old 5", "old 6", "new 7"}, slices.Compact(bodies))
	})
}

func TestAnotherNodeFinishesAnExpansion(t *testing.T) {
	t.Parallel()
	dsn, service := testenv.Postgres(t), relaytest.NewService(t)
	common := batchSources + "destinations: {service: {url: '" + service.URL + "'}}\n"
	first := relaytest.Start(t, relaytest.Options{DB: dsn, Rules: common + "rules:\n" + costlyRules(12) + "  - {name: all, source: batch, to: service}"})
	second := relaytest.Start(t, relaytest.Options{DB: dsn, Rules: common})
	require.Equal(t, "accepted", first.Post("/hooks/batch", nil, []byte(batchOf(3))).Status)
	first.Kill()
	second.AwaitDeliveries("delivered", 3)
	require.Len(t, second.Deliveries(), 3)
}

func TestAnEventThatKeepsKillingTheRelayIsSetAside(t *testing.T) {
	// The rules take about a minute on the first event, so each kill finds the relay at work on it.
	const all = "  - {name: all, source: batch, to: service}\n"
	common := batchSources + "destinations: {service: {url: SERVICE}}\nrules:\n"
	slow := repeated(400, "  - {name: slow%d, source: batch, to: service, when: '.slow and last(range(600000)) < 0'}")
	eachRelayed(t, relaytest.Options{Rules: common + slow + all}, func(t *testing.T, r relayed) {
		request := r.accept("/hooks/batch", nil, batchOf(3))

		waiting := relaytest.List[history.Event](r.Relay, "events")
		require.Len(t, waiting, 3)
		require.True(t, waiting[0].Deferred)
		require.Empty(t, relaytest.List[history.Event](r.Relay, "events", "--status", "unmatched"))
		shown := r.Run("show", "2")
		require.Contains(t, shown, "still being worked out")
		require.NotContains(t, shown, "No rule took")
		require.Contains(t, r.Run("replay", "--current-rules", "--yes", "2"), "still being worked out")
		require.Contains(t, r.Run("replay", "--as-new", "--yes", request), "still being worked out")
		r.Run("erase", "--yes", "3")
		require.NotContains(t, r.Run("show", "3"), "No rule took")

		for takeovers := 1; takeovers <= 4; takeovers++ {
			r.Kill()
			r.Restart()
			relaytest.Until(t, "the takeover", func() bool { return strings.Contains(r.Log(), fmt.Sprintf(`"takeovers":%d`, takeovers)) })
		}
		r.awaitExpansions()
		require.Equal(t, "2", r.AwaitDeliveries("delivered", 1)[0].EventID)
		failed := r.Deliveries("--status", "failed", "--rule", "all")
		require.Len(t, failed, 1)
		require.Equal(t, "1", failed[0].EventID)
		require.Contains(t, failed[0].Reason, "set aside: the relay died again and again")

		r.Reload(r.filled(common + all))
		r.Run("replay", "--yes", failed[0].ID)
		require.Equal(t, []int{2, 1}, numbersOf(r.service.Await(2)))
	})
}

func TestAWideBatchThatIsVerifiedLateIsExpanded(t *testing.T) {
	const count, items = 60, 20
	withSecret := func(secret string) string {
		return strings.Replace(skippingRules(count), "verify: none, split", "verify: bearer, secret: "+secret+", split", 1) + "  - {name: all, source: batch, to: service}"
	}
	eachRelayed(t, relaytest.Options{Rules: withSecret("the-wrong-secret")}, func(t *testing.T, r relayed) {
		require.Equal(t, http.StatusUnauthorized, r.Post("/hooks/batch", http.Header{"Authorization": {"Bearer the-right-secret"}}, []byte(batchOf(items))).Code)
		r.Reload(r.filled(withSecret("the-right-secret")))
		r.Run("replay", "--rejected", "--yes", "--source", "batch")
		r.awaitExpansions()
		r.Run("replay", "--current-rules", "--yes", "--source", "batch", "--status", "skipped")
		require.Len(t, r.AwaitDeliveries("delivered", items), items)
		require.Equal(t, (count+1)*items, countRows(t, r.dsn, "deliveries")())
	})
}
