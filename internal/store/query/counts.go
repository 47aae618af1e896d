package query

import (
	"context"
	"time"

	"relay/internal/db"
	"relay/internal/store"
	"relay/internal/webhook"
)

// FailureGroup is the failed deliveries of one rule and destination that share a [webhook.Delivery.Cause].
type FailureGroup struct {
	Count          int64
	Oldest, Newest webhook.ID
}

// FailureGroups returns the largest groups first. All that a rule's jq failed on is one group.
// With any sources, it counts only their deliveries.
func (r *Reader) FailureGroups(ctx context.Context, sources []string, limit int) (groups []FailureGroup, err error) {
	// Without sources, all three parts read the index deliveries_by_cause, and nothing else.
	failed, args := `SELECT count(*), min(id), max(id) FROM deliveries WHERE ending = 'failed'`, []any{int64(limit)}
	if len(sources) > 0 {
		failed, args = failed+` AND `+fromSources("deliveries"), append(args, sources)
	}
	err = db.Each(ctx, r.db, func(row db.Row) error {
		var group FailureGroup
		err := row.Scan(&group.Count, &group.Oldest, &group.Newest)
		groups = append(groups, group)
		return err
	}, failed+` AND unevaluated = false AND substr(code, 1, 8) <> 'status_3'
		GROUP BY destination, rule, code, reason
		UNION ALL
		`+failed+` AND unevaluated = false AND substr(code, 1, 8) = 'status_3'
		GROUP BY destination, rule, code
		UNION ALL
		`+failed+` AND unevaluated = true GROUP BY destination, rule
		ORDER BY 1 DESC, 3 DESC LIMIT $1`, args...)
	return groups, err
}

// StatusCount counts the deliveries of an event that have one status.
type StatusCount struct {
	Status webhook.DeliveryStatus
	Count  int64
}

// StatusCounts says what became of events. One without deliveries is left out.
func (r *Reader) StatusCounts(ctx context.Context, events []webhook.ID) (map[webhook.ID][]StatusCount, error) {
	counts := map[webhook.ID][]StatusCount{}
	return counts, db.Each(ctx, r.db, func(row db.Row) error {
		var event webhook.ID
		var count StatusCount
		err := row.Scan(&event, &count.Status, &count.Count)
		counts[event] = append(counts[event], count)
		return err
	}, `SELECT event, `+statusOf("d")+`, count(*) FROM deliveries d WHERE event = ANY($1) GROUP BY 1, 2 ORDER BY 1, 2`, numbers(events))
}

// numbers turns IDs into an argument for "= ANY".
func numbers(ids []webhook.ID) []int64 {
	list := make([]int64, len(ids))
	for i, id := range ids {
		list[i] = int64(id)
	}
	return list
}

// TallyRange picks the tallies of one of [store.TallySpans] that start from From and before To.
type TallyRange struct {
	Span     time.Duration
	From, To time.Time
	// Names, unless nil, pick those of some sources, rules or destinations.
	Names []string
}

// TalliesByTime calls add with the total of each metric in each span.
func (r *Reader) TalliesByTime(ctx context.Context, in TallyRange, add func(start time.Time, metric string, total int64)) error {
	return sumTallies(ctx, r, in, "start", func(start int64, metric string, total int64) { add(store.Time(start), metric, total) })
}

// TalliesByName calls add with the total of each metric of each source, rule and destination.
func (r *Reader) TalliesByName(ctx context.Context, in TallyRange, add func(name, metric string, total int64)) error {
	return sumTallies(ctx, r, in, "name", add)
}

func sumTallies[Key any](ctx context.Context, r *Reader, in TallyRange, column string, add func(Key, string, int64)) error {
	var key Key
	var metric string
	var total int64
	return db.Each(ctx, r.db, func(row db.Row) error {
		err := row.Scan(&key, &metric, &total)
		if err == nil {
			add(key, metric, total)
		}
		return err
	}, `SELECT `+column+`, metric, CAST(sum(total) AS bigint) FROM tallies WHERE span = $1 AND start >= $2 AND start < $3
		AND ($5 OR name = ANY($4)) GROUP BY 1, 2`,
		int64(in.Span.Seconds()), store.Micros(in.From), store.Micros(in.To), append([]string{}, in.Names...), in.Names == nil)
}
