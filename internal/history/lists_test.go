package history

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/db"
	"relay/internal/testenv"
	"relay/internal/webhook"
)

// world holds every row, so that a filter's meaning can be stated in Go.
type world struct {
	requests   []Request
	events     []Event
	deliveries []Delivery
	byEvent    map[string][]Delivery
	carried    map[string][]Event
	again      map[string]bool
}

func readWorld(f *fixture) *world {
	everything := Query{Limit: MaxLimit}
	w := &world{
		all(f.t, f.Requests, everything), all(f.t, f.Events, everything), all(f.t, f.Deliveries, everything),
		map[string][]Delivery{}, map[string][]Event{}, map[string]bool{},
	}
	for _, d := range w.deliveries {
		w.byEvent[d.Event] = append(w.byEvent[d.Event], d)
	}
	events := map[string]Event{}
	for _, e := range w.events {
		events[e.ID], w.carried[e.Request] = e, append(w.carried[e.Request], e)
	}
	require.NoError(f.t, db.Each(f.t.Context(), f.store.DB().Read, func(row db.Row) error {
		var event, request webhook.ID
		err := row.Scan(&event, &request)
		w.again[event.Event()], w.carried[request.Request()] = true, append(w.carried[request.Request()], events[event.Event()])
		return err
	}, `SELECT event, request FROM duplicates`))
	return w
}

func is(wanted, value string) bool {
	start, open := strings.CutSuffix(wanted, "*")
	return wanted == "" || wanted == value || open && strings.HasPrefix(value, start)
}

func (w *world) hasDelivery(f Filter, d Delivery) bool {
	return is(f.Source, d.Source) && is(f.Type, d.Type) && is(f.Rule, d.Rule) && is(f.Destination, d.Destination) && is(f.Status, string(d.Status))
}

func (w *world) hasEvent(f Filter, e Event) bool {
	holds := is(f.Source, e.Source) && is(f.Type, e.Type)
	switch f.Status {
	case "duplicate":
		holds, f.Status = holds && w.again[e.ID], ""
	case unmatched:
		holds, f.Status = holds && len(w.byEvent[e.ID]) == 0, ""
	}
	return holds && (f.Rule+f.Destination+f.Status == "" || slices.ContainsFunc(w.byEvent[e.ID], func(d Delivery) bool { return w.hasDelivery(f, d) }))
}

func (w *world) hasRequest(f Filter, r Request) bool {
	ofEvent := Filter{Type: f.Type, Rule: f.Rule, Destination: f.Destination}
	return is(f.Source, r.Source) && is(f.Status, string(r.Status)) &&
		(ofEvent == Filter{} || slices.ContainsFunc(w.carried[r.ID], func(e Event) bool { return w.hasEvent(ofEvent, e) }))
}

func drawFilter(random *rand.Rand, l *list, rows int) Filter {
	draw := func(values ...string) string {
		if random.IntN(5) < 3 {
			return ""
		}
		return values[random.IntN(len(values))]
	}
	f := Filter{
		Source: draw("a", "b", "rare"), Type: draw("order.paid", "user.made", "Order.rare", "order.*", "Order.*", "none"),
		Rule: draw("even", "odd", "late"), Destination: draw("main", "old", "other"), Status: draw(l.statuses...),
	}
	if draw("since") != "" {
		f.Since = (seedStart + webhook.ID(random.IntN(5*rows))).Time()
	}
	if draw("until") != "" {
		f.Until = (seedStart + webhook.ID(5*rows+random.IntN(7*rows))).Time()
	}
	return f
}

func picked[Row any](rows []Row, l *list, f Filter, id func(Row) string, has func(Filter, Row) bool) (ids []webhook.ID) {
	for _, row := range rows {
		key, _ := ownIDs[l](id(row))
		if at := key.Time(); has(f, row) && !at.Before(f.Since) && at.Before(cmp.Or(f.Until, at.Add(1))) {
			ids = append(ids, key)
		}
	}
	return ids
}

// With no patience and more rows than a stride, every way of paging and of choosing an index is met.
func TestFiltersMeanWhatTheySay(t *testing.T) {
	each(t, seedRules, func(t *testing.T, f *fixture) {
		const rows = 5 * stride / 2
		f.seed(rows, f.post("a", `{"id":1}`))
		f.patience = 0
		w, random := readWorld(f), rand.New(rand.NewPCG(1, 2))
		require.Len(t, w.requests, rows+1)
		requestID, ownID, key := func(r Request) string { return r.ID }, func(e Event) string { return e.ID }, func(d Delivery) string { return d.ID }
		nonEmpty := 0
		for range 60 {
			for _, kind := range []Kind{KindRequests, KindEvents, KindDeliveries} {
				l := lists[kind]
				query := Query{Filter: drawFilter(random, l, rows), Limit: 100 + random.IntN(900), Oldest: random.IntN(3) == 0}
				var want, got []webhook.ID
				switch kind {
				case KindRequests:
					want = picked(w.requests, l, query.Filter, requestID, w.hasRequest)
					got = picked(all(t, f.Requests, query), l, Filter{}, requestID, w.hasRequest)
				case KindEvents:
					want = picked(w.events, l, query.Filter, ownID, w.hasEvent)
					got = picked(all(t, f.Events, query), l, Filter{}, ownID, w.hasEvent)
				case KindDeliveries:
					want = picked(w.deliveries, l, query.Filter, key, w.hasDelivery)
					got = picked(all(t, f.Deliveries, query), l, Filter{}, key, w.hasDelivery)
				}
				if query.Oldest {
					slices.Reverse(want)
					require.Equal(t, want, walk(f, kind, query.Filter, 0), "%s %+v", kind, query)
				}
				require.Equal(t, want, got, "%s %+v", kind, query)
				nonEmpty += min(len(want), 1)
			}
		}
		require.Greater(t, nonEmpty, 60)
	})
}

func walk(f *fixture, kind Kind, filter Filter, after webhook.ID) (ids []webhook.ID) {
	for step, err := range f.Walk(f.t.Context(), kind, filter, after) {
		require.NoError(f.t, err)
		ids = append(ids, step.IDs...)
	}
	return ids
}

// A step is quick only while it reads its index in order.
func TestEachIndexIsWalkedInOrder(t *testing.T) {
	each(t, seedRules, func(t *testing.T, f *fixture) {
		f.seed(10*stride, f.post("a", `{"id":1}`))
		for name, c := range map[string]struct {
			list   *list
			filter Filter
		}{
			"requests_by_source": {requestList, Filter{Source: "a"}}, "requests_by_status": {requestList, Filter{Status: "duplicate"}},
			"events_by_source": {eventList, Filter{Source: "a"}}, "events_by_type": {eventList, Filter{Type: "order.paid"}},
			"deliveries_by_rule": {deliveryList, Filter{Rule: "odd"}}, "deliveries_by_destination": {deliveryList, Filter{Destination: "main"}},
			"deliveries_not_delivered": {deliveryList, Filter{Status: "failed"}},
		} {
			s := newScan(f.store.DB().Read, c.list, c.filter, false)
			text, args := s.bind("SELECT t.id " + s.index.walk(false) + " LIMIT 10")
			var plan, line string
			explain, fields := "EXPLAIN ", []any{&line}
			if f.store.DB().Dialect == db.SQLite {
				explain, fields = "EXPLAIN QUERY PLAN ", []any{new(int), new(int), new(int), &line}
			}
			require.NoError(t, db.Each(t.Context(), s.db, func(row db.Row) error {
				err := row.Scan(fields...)
				plan += line + "\n"
				return err
			}, explain+text, args...))
			require.Contains(t, plan, name)
			require.NotRegexp(t, "Sort|B-TREE", plan)
		}
	})
}

func TestFollowingMissesNothing(t *testing.T) {
	each(t, seedRules, func(t *testing.T, f *fixture) {
		f.post("a", `{"id":"before"}`)
		query := Query{Filter: Filter{Source: "a"}, Oldest: true, Cursor: CursorNow}
		var seen []string
		for _, arrivals := range [][]string{{}, {"1", "2"}, {}, {"3"}, {}} {
			for _, id := range arrivals {
				f.post("a", `{"id":`+id+`}`)
				f.post("b", `{"id":`+id+`}`)
			}
			page, err := f.Events(t.Context(), query)
			require.NoError(t, err)
			seen, query.Cursor = append(seen, pluck(page.Items, eventID)...), page.Next
		}
		require.Equal(t, []string{"1", "2", "3"}, seen)
	})
}

func TestAWalkResumesAndIgnoresWhatItCauses(t *testing.T) {
	each(t, seedRules, func(t *testing.T, f *fixture) {
		f.seed(2*MaxLimit, f.post("a", `{"id":1}`))
		want := walk(f, KindRequests, Filter{}, 0)
		var got []webhook.ID
		for step, err := range f.Walk(t.Context(), KindRequests, Filter{}, want[9]) {
			require.NoError(t, err)
			got = append(got, step.IDs...)
			f.post("a", `{"id":2}`)
		}
		require.Equal(t, want[10:], got)
	})
}

func TestWhere(t *testing.T) {
	each(t, seedRules, func(t *testing.T, f *fixture) {
		f.post("a", `{"id":9007199254740993}`)
		f.post("a", `{"id":9007199254740992}`, "X-Shop", "north")
		f.post("a", `{"id":"a\u0000b","pad":"`+strings.Repeat("x", 2*largeBody)+`"}`)
		f.post("b", `just text`)
		f.receive(webhook.Rejected, "a", "\x1f\x8bbroken", "Content-Encoding", "gzip")
		f.patience = 0
		for where, want := range map[string][]string{
			`.id == 9007199254740993`:             {"9007199254740993"},
			`$event.headers["x-shop"] == "north"`: {"9007199254740992"},
			`.pad | length > 100`:                 {"a\x00b"},
			`.none`:                               {},
		} {
			require.Equal(t, want, pluck(all(t, f.Events, Query{Filter: Filter{Where: where}}), eventID), where)
			require.Len(t, all(t, f.Requests, Query{Filter: Filter{Where: where}}), len(want), where)
		}
		page, err := f.Events(t.Context(), Query{Filter: Filter{Where: ".id"}})
		require.NoError(t, err)
		require.Contains(t, page.WhereError, "just text")
	})
}

func TestAnUnknownNameGetsAHint(t *testing.T) {
	const shop = "sources: {shop: {verify: none, id: .id}}\n"
	each(t, shop+"rules: [{name: former, source: shop, to: 'http://127.0.0.1/'}]", func(t *testing.T, f *fixture) {
		f.post("shop", `{"id":1}`)
		f.receive(webhook.Rejected, "gone", `{}`)
		f.useRules(shop + "rules: [{name: billing, source: shop, to: 'http://127.0.0.1/'}]")
		for filter, want := range map[Filter]string{
			{Source: "shpo"}:        `No source in the rules or the history is named "shpo"; did you mean "shop"?`,
			{Rule: "biling"}:        `No rule in the rules or the history is named "biling"; did you mean "billing"?`,
			{Destination: "search"}: `No destination in the rules or the history is named "search"; use one of: billing`,

			{Source: "shop", Rule: "billing", Destination: "billing"}: "",
			{Source: "gone", Rule: "former", Destination: "former"}:   "",
		} {
			page, err := f.Deliveries(t.Context(), Query{Filter: filter})
			require.NoError(t, err)
			require.Empty(t, page.Items)
			require.Equal(t, want, page.Hint)
		}
	})
}

func TestBadQueries(t *testing.T) {
	t.Parallel()
	f := setup(t, testenv.SQLite(t), seedRules)
	for want, query := range map[string]Query{
		`deliveries have no status "rejected"`: {Filter: Filter{Status: "rejected"}},
		"where: ":                              {Filter: Filter{Where: ".a |"}},
		"cursor: ":                             {Cursor: "-1"},
	} {
		_, err := f.Deliveries(t.Context(), query)
		require.ErrorAs(t, err, new(InvalidError), fmt.Sprint(query))
		require.ErrorContains(t, err, want)
	}
	for _, err := range f.Walk(t.Context(), KindEvents, Filter{Since: time.Now(), Until: time.Unix(1, 0)}, 0) {
		require.ErrorAs(t, err, new(InvalidError))
	}
}
