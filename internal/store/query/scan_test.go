package query

import (
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/db"
	"relay/internal/testenv"
	"relay/internal/testenv/nodetest"
)

// A step is quick only while it reads its index in order.
func TestEachIndexIsWalkedInOrder(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		n := nodetest.Open(t, dsn, nodetest.SeedRules)
		n.Seed(10*BatchSize, n.Post("a", `{"id":1}`))
		for name, c := range map[string]struct {
			list   *List
			filter Filter
		}{
			"requests_by_source": {Requests, Filter{Source: "a"}}, "requests_by_status": {Requests, Filter{Status: "duplicate"}},
			"events_by_source": {Events, Filter{Source: "a"}}, "events_by_type": {Events, Filter{Type: "order.paid"}},
			"deliveries_by_rule": {Deliveries, Filter{Rule: "odd"}}, "deliveries_by_destination": {Deliveries, Filter{Destination: "main"}},
			"events_unmatched":                                {Events, Filter{Status: Unmatched}},
			"deliveries_not_delivered":                        {Deliveries, Filter{Status: "failed"}},
			"pending_pkey|SEARCH p USING INTEGER PRIMARY KEY": {Deliveries, Filter{Status: "pending"}},
		} {
			s := New(n.Store).Scan(c.list, c.filter, false)
			text, args := s.bind("SELECT t.id " + s.index.walk(false) + " LIMIT 10")
			var plan, line string
			explain, fields := "EXPLAIN ", []any{&line}
			if n.Store.DB().Dialect == db.SQLite {
				explain, fields = "EXPLAIN QUERY PLAN ", []any{new(int), new(int), new(int), &line}
			}
			require.NoError(t, db.Each(t.Context(), s.db, func(row db.Row) error {
				err := row.Scan(fields...)
				plan += line + "\n"
				return err
			}, explain+text, args...))
			require.Regexp(t, name, plan)
			require.NotRegexp(t, "Sort|B-TREE", plan)
		}
	})
}
