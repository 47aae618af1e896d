package query

import (
	"context"
	"time"

	"relay/internal/db"
	"relay/internal/store"
	"relay/internal/webhook"
)

// ManyDeliveries is the count from which it is quicker to find a destination's oldest or newest delivery of a status
// by walking all deliveries of that status in order than by reading all of the destination's.
const ManyDeliveries = 50_000

// stillPending holds for a row of pending whose delivery has that status. A discarded delivery keeps
// its row while it is running (stage 4), and a failed one has a row while it is incoming (stage 6).
const stillPending = `CASE WHEN stage IN (4, 6) THEN (SELECT ending FROM deliveries WHERE id = pending.id) = 'delivered' ELSE true END`

// OldestPending returns the oldest of a destination's count pending deliveries, or 0.
func (r *Reader) OldestPending(ctx context.Context, destination string, count int64) (webhook.ID, error) {
	if count >= ManyDeliveries {
		return one[webhook.ID](ctx, r, `SELECT id FROM pending WHERE destination || '' = $1 AND `+stillPending+` ORDER BY id LIMIT 1`, destination)
	}
	return one[webhook.ID](ctx, r, `SELECT coalesce(min(id + 0), 0) FROM pending WHERE destination = $1 AND stage > 0 AND `+stillPending, destination)
}

// FailedRange returns the oldest and the newest of a destination's count failed deliveries, or zeros.
func (r *Reader) FailedRange(ctx context.Context, destination string, count int64) (oldest, newest webhook.ID, err error) {
	if count < ManyDeliveries {
		err = db.Each(ctx, r.db, db.Into(&oldest, &newest), `SELECT coalesce(min(id + 0), 0), coalesce(max(id + 0), 0) FROM deliveries
			WHERE ending = 'failed' AND unevaluated IN (false, true) AND destination = $1`, destination)
		return oldest, newest, err
	}
	if oldest, err = r.firstFailed(ctx, destination, true); err == nil {
		newest, err = r.firstFailed(ctx, destination, false)
	}
	return oldest, newest, err
}

func (r *Reader) firstFailed(ctx context.Context, destination string, oldest bool) (webhook.ID, error) {
	return one[webhook.ID](ctx, r, `SELECT id FROM deliveries WHERE ending <> 'delivered' AND ending IN ($2, $2) AND destination || '' = $1
		ORDER BY ending`+direction(oldest)+`, id`+direction(oldest)+` LIMIT 1`, destination, string(webhook.Failed))
}

// DueSince returns since when the first in a destination's queue has been free to start, or will be.
// Bulk replays, which yield on purpose, are left out. An empty queue gives the zero time.
func (r *Reader) DueSince(ctx context.Context, destination string) (time.Time, error) {
	due, err := one[int64](ctx, r, `SELECT due_at FROM pending WHERE destination = $1 AND stage > 0 AND stage = $2 ORDER BY due_at LIMIT 1`,
		destination, int64(webhook.Ready))
	return store.Time(due), err
}

// NextRetry returns the delivery to a destination whose retry comes first, or 0.
func (r *Reader) NextRetry(ctx context.Context, destination string) (webhook.ID, error) {
	return one[webhook.ID](ctx, r, `SELECT id FROM pending WHERE destination = $1 AND tries > 0 AND stage IN (1, 2, 5) AND NOT hurried
		ORDER BY due_at LIMIT 1`, destination)
}

// LastAttempt returns a delivery with its latest attempt. Either is zero if there is none.
func (r *Reader) LastAttempt(ctx context.Context, id webhook.ID) (d webhook.Delivery, last webhook.Attempt, err error) {
	err = db.Each(ctx, r.db, db.Into(r.codec.DeliveryFields(&d)...), `SELECT `+store.DeliveryColumns+` FROM deliveries d`+store.JoinPending+`WHERE d.id = $1`, int64(id))
	if err != nil || d.Attempts == 0 {
		return d, last, err
	}
	attempts, err := r.Attempts(ctx, id, d.Attempts-1)
	if len(attempts) > 0 {
		last = attempts[0]
	}
	return d, last, err
}

// Rejections returns when the oldest of a source's rejected requests came, and the reason of the newest.
func (r *Reader) Rejections(ctx context.Context, source string) (since time.Time, reason string, err error) {
	const rejected = `FROM requests WHERE status <> 'accepted' AND status = 'rejected' AND head IS NOT NULL AND source IN ($1, $1)`
	err = db.Each(ctx, r.db, db.Into(store.TimeInto(&since), r.codec.TextInto(&reason)), `SELECT
		coalesce((SELECT received_at `+rejected+` ORDER BY source, id LIMIT 1), 0),
		coalesce((SELECT reason `+rejected+` ORDER BY source DESC, id DESC LIMIT 1), '')`, source)
	return since, reason, err
}

// Activity is what happened at a destination in one minute.
type Activity struct {
	Start time.Time
	// Successes and Failures count attempts.
	Successes, Failures int64
	// GivenUp counts the deliveries that ended as failed.
	GivenUp int64
}

// Activity returns each destination's minutes with attempts, from the one that holds since, newest first.
func (r *Reader) Activity(ctx context.Context, since time.Time) (map[string][]Activity, error) {
	all := map[string][]Activity{}
	const total = `CAST(sum(CASE WHEN metric = `
	return all, db.Each(ctx, r.db, func(row db.Row) error {
		var name string
		var a Activity
		err := row.Scan(&name, store.TimeInto(&a.Start), &a.Successes, &a.Failures, &a.GivenUp)
		all[name] = append(all[name], a)
		return err
	}, `SELECT name, start, `+total+`$2 THEN total ELSE 0 END) AS bigint), `+total+`$3 THEN total ELSE 0 END) AS bigint), `+total+`$4 THEN total ELSE 0 END) AS bigint)
		FROM tallies WHERE span = 60 AND start >= $1 AND metric IN ($2, $3, $4) GROUP BY name, start ORDER BY start DESC`,
		store.Micros(since.Truncate(time.Minute)), store.MetricAttemptSuccess, store.MetricAttemptFailed, store.MetricFailed)
}

// SourceOf returns the source of an event, or "" if the event is gone.
func (r *Reader) SourceOf(ctx context.Context, event webhook.ID) (string, error) {
	return one[string](ctx, r, `SELECT source FROM events WHERE id = $1`, int64(event))
}
