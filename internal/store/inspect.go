package store

import (
	"context"
	"time"

	"relay/internal/db"
)

// Activity is what a database shows of the nodes that use it.
type Activity struct {
	// RulesHashes has an entry for each node that is running.
	RulesHashes []string
	// LastSeen is the latest time that any node has recorded, and zero if none has.
	LastSeen time.Time
}

// ReadActivity only reads, needs no Store, and works on every format. now is the database's time.
func ReadActivity(ctx context.Context, from db.Querier, now time.Time) (a Activity, err error) {
	err = db.Each(ctx, from, func(row db.Row) error {
		var hash string
		err := row.Scan(&hash, TimeInto(&a.LastSeen))
		if now.Sub(a.LastSeen) < deadAfter {
			a.RulesHashes = append(a.RulesHashes, hash)
		}
		return err
	}, `SELECT rules_hash, seen_at FROM nodes ORDER BY seen_at`)
	return a, err
}
