package store

import (
	"context"
	"fmt"
	"math"
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

// expiring describes a table whose rows go once a condition on the time $2 holds.
// The removal checks it again, by the transaction's clock.
func expiring[Key any](table, key, condition string, now time.Time) sweepSpec[Key] {
	remove := fmt.Sprintf(`DELETE FROM %[1]s WHERE %[2]s > $1 AND %[2]s <= $3 AND %[3]s`, table, key, condition)
	return sweepSpec[Key]{
		find: fmt.Sprintf(`SELECT %[2]s, CASE WHEN %[3]s THEN 0 ELSE -1 END FROM %[1]s WHERE %[2]s > $1 ORDER BY %[2]s`, table, key, condition),
		rows: 2000,
		args: []any{Micros(now)},
		remove: func(tx *Tx, page keyRange[Key]) error {
			tx.sql.Exec(remove, page.after, Micros(tx.Now), page.last)
			return nil
		},
	}
}

// Claims sweeps the expired claims. One stays while its event does, to find it by the provider's ID.
func (s Sweeps) Claims(now time.Time) Sweep {
	return expiring[[]byte]("claims", "hash",
		`expires_at <= $2 AND (SELECT 1 FROM events WHERE id = claims.event) IS NULL`, now).from(s, []byte{0})
}

// OrderKeys sweeps the idle order keys. A key's newest version stays as long as
// any of its events, since an older one may have failed, and be replayed.
func (s Sweeps) OrderKeys(now time.Time) Sweep {
	return expiring[string]("order_keys", "key", `head = 0 AND (mark_version = '' OR keep_until <= $2)
		AND (SELECT 1 FROM events WHERE id = order_keys.last_event) IS NULL
		AND (SELECT 1 FROM deliveries WHERE order_key = order_keys.key AND version <> '' LIMIT 1) IS NULL
		AND (mark_version = '' OR `+noVersionSpelledOtherwise+`)`, now).from(s, "")
}

// Rulesets sweeps the rules that went out of use before swept, and that none of the events kept from that time names.
func (s Sweeps) Rulesets(swept webhook.ID) Sweep {
	unusedSince := Micros(swept.Time().Add(-2 * RulesetRefresh))
	return sweepSpec[int64]{
		find: `SELECT id, CASE WHEN (SELECT 1 FROM events WHERE id <= $3 AND ruleset = rulesets.id LIMIT 1) IS NULL THEN length(conditions) ELSE -1 END
			FROM rulesets WHERE id > $1 AND used_at < $2 ORDER BY id`,
		rows: 16,
		args: []any{unusedSince, int64(swept)},
		remove: func(tx *Tx, page keyRange[int64]) error {
			tx.sql.Exec(`DELETE FROM rulesets WHERE id = ANY($1) AND used_at < $2`, page.removable, unusedSince)
			return nil
		},
	}.from(s, math.MinInt64)
}

// Tallies sweeps the counts of one span that start before a time.
func (s Sweeps) Tallies(span time.Duration, before time.Time) Sweep {
	seconds := int64(span.Seconds())
	return sweepSpec[int64]{
		find: `SELECT start, 0 FROM tallies WHERE span = $2 AND start > $1 AND start < $3 ORDER BY start`,
		rows: 1000,
		args: []any{seconds, Micros(before)},
		remove: func(tx *Tx, page keyRange[int64]) error {
			tx.sql.Exec(`DELETE FROM tallies WHERE span = $1 AND start > $2 AND start <= $3`, seconds, page.after, page.last)
			return nil
		},
	}.from(s, 0)
}

// Actions sweeps the actions that finished before a time.
func (s Sweeps) Actions(before time.Time) Sweep {
	return sweepSpec[int64]{
		find: `SELECT id, CASE WHEN finished_at BETWEEN 1 AND $2 THEN 4096 ELSE -1 END FROM replays WHERE id > $1 ORDER BY id`,
		rows: 1000,
		args: []any{Micros(before)},
		remove: func(tx *Tx, page keyRange[int64]) error {
			tx.sql.Exec(`DELETE FROM replay_items WHERE replay = ANY($1)`, page.removable)
			tx.sql.Exec(`DELETE FROM replays WHERE id = ANY($1)`, page.removable)
			return nil
		},
	}.from(s, 0)
}

// RemoveUnusedNames deletes the state of the sources and destinations that neither the rules nor any stored row mention.
func (s Sweeps) RemoveUnusedNames(ctx context.Context, isSource, isDestination func(name string) bool) error {
	sources, err := s.unusedNames(ctx, `sources`, `requests WHERE source`, isSource)
	if err != nil {
		return err
	}
	destinations, err := s.unusedNames(ctx, `destinations`, `deliveries WHERE destination`, isDestination)
	if err != nil {
		return err
	}
	return s.store.Write(ctx, func(tx *Tx) error {
		tx.sql.Exec(`DELETE FROM sources WHERE name = ANY($1) AND rejected = 0`, sources)
		ForgetDestinations(tx, destinations)
		return nil
	})
}

func (s Sweeps) unusedNames(ctx context.Context, table, users string, inRules func(string) bool) ([]string, error) {
	var all, names []string
	if err := s.read(ctx, db.Collect(&all), `SELECT name FROM `+table); err != nil {
		return nil, err
	}
	for _, name := range all {
		if inRules(name) {
			continue
		}
		var used int64
		if err := s.read(ctx, db.Into(&used), `SELECT 1 FROM `+users+` = $1 LIMIT 1`, name); err != nil {
			return nil, err
		}
		if used == 0 {
			names = append(names, name)
		}
	}
	return names, nil
}

// ForgetDestinations deletes the state of those of names that are not paused,
// and have no pending, running or failed delivery.
func ForgetDestinations(tx *Tx, names []string) {
	for _, name := range names {
		if d := tx.tryHold(name); d != nil && !tx.changed[d] && !d.Paused && d.Pending+d.Running+d.Failed == 0 {
			tx.sql.Exec(`DELETE FROM destinations WHERE name = $1 AND (SELECT 1 `+fromIncoming+` LIMIT 1) IS NULL`, name)
		}
	}
}

// RemoveExpired deletes the expired catch URLs and previews, and the incidents that are over and last alerted before a time.
func (s Sweeps) RemoveExpired(ctx context.Context, alertedBefore time.Time) error {
	return s.store.Write(ctx, func(tx *Tx) error {
		removeExpiredCatches(tx)
		tx.sql.Exec(`DELETE FROM incidents WHERE unreported = 0 AND since = 0 AND alerted_at < $1`, Micros(alertedBefore))
		return removeOldSelections(tx)
	})
}

// removeExpiredCatches keeps a catch URL while it has captures.
func removeExpiredCatches(tx *Tx) {
	tx.sql.Exec(`DELETE FROM catches WHERE expires_at BETWEEN 1 AND $1
		AND (SELECT 1 FROM requests WHERE source = catches.name LIMIT 1) IS NULL`, Micros(tx.Now))
}
