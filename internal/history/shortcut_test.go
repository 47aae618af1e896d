package history

import (
	"fmt"
	"testing"

	"relay/internal/store/query"
	"relay/internal/testenv/nodetest"

	"github.com/stretchr/testify/require"
)

func TestAQuietSourceIsFoundBelowABusyOne(t *testing.T) {
	each(t, nodetest.SeedRules, func(t *testing.T, f *fixture) {
		const rows = 6 * query.BatchSize
		f.Seed(rows, f.Post("a", `{"id":1}`))
		// The same again, ten seconds later, for another source and rule. Then some old events get a duplicate and a replay.
		copyDeliveries := `INSERT INTO deliveries (id, nonce, event, rule, destination, output, ending, reason, overridden, unevaluated,
			replays, claimed_until, attempts, tries, generation, bulk, hurried, order_key, version, debounce)
			SELECT id + %d, nonce, event + %d, %s, destination, output, ending, reason, overridden, unevaluated,
			replays, claimed_until, attempts, tries, generation, bulk, hurried, order_key, version, debounce FROM deliveries WHERE %s`
		seeded, some := fmt.Sprintf("id < %d", nodetest.SeedStart+1e6), fmt.Sprintf("id < %d AND (id - %d) %% 30000 < 5", nodetest.SeedStart+1e6, nodetest.SeedStart)
		copyRequests := `INSERT INTO requests (id, source, status, reason, received_at, method, size, proof, head, body)
			SELECT id + %d, %s, %s, reason, received_at, method, size, proof, head, body FROM requests WHERE %s`
		f.Exec(fmt.Sprintf(copyRequests, 10_000_000, "'busy'", "status", seeded))
		f.Exec(`INSERT INTO events (id, request, source, type, received_at, ruleset, note, event_id, item, unmatched)
			SELECT id + 10000000, request + 10000000, 'busy', type, received_at, ruleset, note, event_id, item, unmatched FROM events WHERE ` + seeded)
		f.Exec(fmt.Sprintf(copyDeliveries, 10_000_000, 10_000_000, "'busy'", seeded))
		f.Exec(fmt.Sprintf(copyRequests, 20_000_000, "source", "'duplicate'", some))
		f.Exec(`INSERT INTO duplicates (event, request) SELECT id, request + 20000000 FROM events WHERE ` + some)
		f.Exec(fmt.Sprintf(copyDeliveries, 20_000_000, 0, "'again'", some))
		f.searchTime = 0
		w := readWorld(f)
		byRule, bySource := Query{Filter: Filter{Rule: "even"}, Limit: 500}, Query{Filter: Filter{Source: "a"}, Limit: 500}
		requestID, eventID, key := func(r Request) string { return r.ID }, func(e Event) string { return e.ID }, func(d Delivery) string { return d.ID }
		require.Equal(t, picked(w.requests, query.Requests, byRule.Filter, requestID, w.hasRequest),
			picked(all(t, f.Requests, byRule), query.Requests, Filter{}, requestID, w.hasRequest))
		require.Equal(t, picked(w.events, query.Events, byRule.Filter, eventID, w.hasEvent),
			picked(all(t, f.Events, byRule), query.Events, Filter{}, eventID, w.hasEvent))
		require.Equal(t, picked(w.deliveries, query.Deliveries, bySource.Filter, key, w.hasDelivery),
			picked(all(t, f.Deliveries, bySource), query.Deliveries, Filter{}, key, w.hasDelivery))

		// With no time to search a page takes two steps, which without a shortcut would not get past the busy source.
		requests, err := f.Requests(t.Context(), byRule)
		require.NoError(t, err)
		require.Len(t, requests.Items, byRule.Limit)
		events, err := f.Events(t.Context(), byRule)
		require.NoError(t, err)
		require.Len(t, events.Items, byRule.Limit)
		deliveries, err := f.Deliveries(t.Context(), bySource)
		require.NoError(t, err)
		require.Len(t, deliveries.Items, len(picked(w.deliveries, query.Deliveries, Filter{Source: "a", Rule: "again"}, key, w.hasDelivery)))
		bySource.Cursor = deliveries.Next
		deliveries, err = f.Deliveries(t.Context(), bySource)
		require.NoError(t, err)
		require.Len(t, deliveries.Items, bySource.Limit)
	})
}

func TestRareTypesAndDuplicatesAreFoundByIndex(t *testing.T) {
	each(t, nodetest.SeedRules, func(t *testing.T, f *fixture) {
		f.Seed(6*query.BatchSize, f.Post("a", `{"id":1}`))
		f.searchTime = 0
		w := readWorld(f)
		eventID := func(e Event) string { return e.ID }
		// With no time to search a page takes two steps, which without an index would cover a sixth of the rows.
		for _, filter := range []Filter{{Type: "Order.*"}, {Status: "duplicate"}} {
			page, err := f.Events(t.Context(), Query{Filter: filter, Limit: MaxLimit})
			require.NoError(t, err)
			require.NotEmpty(t, page.Items)
			require.Equal(t, picked(w.events, query.Events, filter, eventID, w.hasEvent), picked(page.Items, query.Events, Filter{}, eventID, w.hasEvent))
		}
	})
}
