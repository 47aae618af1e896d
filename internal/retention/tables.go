package retention

import (
	"context"
	"fmt"
	"math"
	"time"

	"relay/internal/db"
	"relay/internal/store"
	"relay/internal/webhook"
)

// talliesKept is how long the counts for charts stay, by their span.
var talliesKept = map[time.Duration]time.Duration{time.Minute: 26 * time.Hour, time.Hour: 35 * 24 * time.Hour}

// replaysKept is the least time that a finished bulk action stays, for the command that follows it to read the result.
const replaysKept = time.Hour

// incidentsKept is how long an incident that is over stays after its last alert. It outlasts every pause between alerts.
const incidentsKept = 7 * 24 * time.Hour

// expiring walks a table whose rows go once a condition on the time $2 holds.
// The committer's own clock has the last word.
func expiring[Key any](table, key, condition string, now time.Time) walk[Key] {
	remove := fmt.Sprintf(`DELETE FROM %[1]s WHERE %[2]s > $1 AND %[2]s <= $3 AND %[3]s`, table, key, condition)
	return walk[Key]{
		find: fmt.Sprintf(`SELECT %[2]s, CASE WHEN %[3]s THEN 0 ELSE -1 END FROM %[1]s WHERE %[2]s > $1 ORDER BY %[2]s`, table, key, condition),
		rows: 2000,
		args: []any{store.Micros(now)},
		remove: func(tx *store.Tx, found window[Key]) error {
			tx.Exec(remove, found.after, store.Micros(tx.Now), found.last)
			return nil
		},
	}
}

// An expired claim stays while its event does, to find it by the provider's ID.
func (s *Sweeper) sweepClaims(ctx context.Context, now time.Time) (int, error) {
	return expiring[[]byte]("claims", "hash",
		`expires_at <= $2 AND (SELECT 1 FROM events WHERE id = claims.event) IS NULL`, now).run(ctx, s.Store, []byte{0})
}

// A key's version mark outlasts all its events, not just the last: an older one may have failed, and be replayed.
func (s *Sweeper) sweepOrderKeys(ctx context.Context, now time.Time) (int, error) {
	return expiring[string]("order_keys", "key", `head = 0 AND (mark_version = '' OR keep_until <= $2)
		AND (SELECT 1 FROM events WHERE id = order_keys.last_event) IS NULL
		AND (SELECT 1 FROM deliveries WHERE order_key = order_keys.key AND version <> '' LIMIT 1) IS NULL`, now).run(ctx, s.Store, "")
}

// Rules that went out of use behind the front can only be named by events that it kept.
func (s *Sweeper) sweepRulesets(ctx context.Context, front webhook.ID) (int, error) {
	unusedSince := store.Micros(front.Time().Add(-2 * store.RulesetRefresh))
	return walk[int64]{
		find: `SELECT id, CASE WHEN (SELECT 1 FROM events WHERE id <= $3 AND ruleset = rulesets.id LIMIT 1) IS NULL THEN length(conditions) ELSE -1 END
			FROM rulesets WHERE id > $1 AND used_at < $2 ORDER BY id`,
		rows: 16,
		args: []any{unusedSince, int64(front)},
		remove: func(tx *store.Tx, found window[int64]) error {
			tx.Exec(`DELETE FROM rulesets WHERE id = ANY($1) AND used_at < $2`, found.removable, unusedSince)
			return nil
		},
	}.run(ctx, s.Store, math.MinInt64)
}

func (s *Sweeper) sweepTallies(ctx context.Context, now time.Time) error {
	for span, kept := range talliesKept {
		seconds := int64(span.Seconds())
		if _, err := (walk[int64]{
			find: `SELECT start, 0 FROM tallies WHERE span = $2 AND start > $1 AND start < $3 ORDER BY start`,
			rows: 1000,
			args: []any{seconds, store.Micros(now.Add(-kept))},
			remove: func(tx *store.Tx, found window[int64]) error {
				tx.Exec(`DELETE FROM tallies WHERE span = $1 AND start > $2 AND start <= $3`, seconds, found.after, found.last)
				return nil
			},
		}).run(ctx, s.Store, 0); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sweeper) sweepReplays(ctx context.Context, now time.Time) (int, error) {
	return walk[int64]{
		find: `SELECT id, CASE WHEN finished_at BETWEEN 1 AND $2 THEN 4096 ELSE -1 END FROM replays WHERE id > $1 ORDER BY id`,
		rows: 1000,
		args: []any{store.Micros(now.Add(-max(s.Keep, replaysKept)))},
		remove: func(tx *store.Tx, found window[int64]) error {
			tx.Exec(`DELETE FROM replay_items WHERE replay = ANY($1)`, found.removable)
			tx.Exec(`DELETE FROM replays WHERE id = ANY($1)`, found.removable)
			return nil
		},
	}.run(ctx, s.Store, 0)
}

// sweepLeftovers covers the small tables.
func (s *Sweeper) sweepLeftovers(ctx context.Context, now time.Time) error {
	set := s.Rules()
	sources, err := s.unused(ctx, `sources`, `requests WHERE source`, func(name string) bool { return set.Sources[name] != nil })
	if err != nil {
		return err
	}
	destinations, err := s.unused(ctx, `destinations`, `deliveries WHERE destination`, func(name string) bool { return set.Destinations[name] != nil })
	if err != nil {
		return err
	}
	return s.Store.Write(ctx, func(tx *store.Tx) error {
		tx.Exec(`DELETE FROM sources WHERE name = ANY($1) AND rejected = 0`, sources)
		tx.ForgetDestinations(destinations)
		tx.RemoveExpiredCatches()
		tx.Exec(`DELETE FROM incidents WHERE untold = 0 AND since = 0 AND alerted_at < $1`, store.Micros(now.Add(-incidentsKept)))
		return nil
	})
}

// unused returns the names in table that neither the rules nor any of users mention.
func (s *Sweeper) unused(ctx context.Context, table, users string, inRules func(string) bool) ([]string, error) {
	var all, names []string
	if err := read(ctx, s.Store, db.Collect(&all), `SELECT name FROM `+table); err != nil {
		return nil, err
	}
	for _, name := range all {
		if inRules(name) {
			continue
		}
		var used int64
		if err := read(ctx, s.Store, db.Into(&used), `SELECT 1 FROM `+users+` = $1 LIMIT 1`, name); err != nil {
			return nil, err
		}
		if used == 0 {
			names = append(names, name)
		}
	}
	return names, nil
}
