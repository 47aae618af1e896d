package query

import (
	"context"

	"relay/internal/db"
	"relay/internal/webhook"
)

// Owed counts the deliveries of some sources that a destination has yet to get.
type Owed struct {
	Pending, Running, Failed    int64
	OldestPending, OldestFailed webhook.ID
}

// fromSources holds for a row of a table whose event is from one of the sources $2.
func fromSources(table string) string {
	return `(SELECT source FROM events WHERE id = ` + table + `.event) = ANY($2)`
}

// OwedFrom reads every pending and failed delivery of a destination, since nothing counts them by source.
func (r *Reader) OwedFrom(ctx context.Context, destination string, sources []string) (owed Owed, err error) {
	const pendingID = `CASE WHEN ` + stillPending + ` THEN id END`
	if err := db.Each(ctx, r.db, db.Into(&owed.Pending, &owed.Running, &owed.OldestPending),
		`SELECT count(`+pendingID+`), count(CASE WHEN stage = $3 THEN 1 END), coalesce(min(`+pendingID+`), 0) FROM pending
		WHERE destination = $1 AND stage > 0 AND `+fromSources("pending"), destination, sources, int64(webhook.Running)); err != nil {
		return owed, err
	}
	err = db.Each(ctx, r.db, db.Into(&owed.Failed, &owed.OldestFailed), `SELECT count(*), coalesce(min(id + 0), 0) FROM deliveries
		WHERE ending = 'failed' AND unevaluated IN (false, true) AND destination = $1 AND `+fromSources("deliveries"), destination, sources)
	return owed, err
}
