package query

import (
	"context"
	"fmt"
	"slices"

	"relay/internal/db"
	"relay/internal/store"
	"relay/internal/webhook"
)

// Namesake is one of the events that share an ID from their provider.
type Namesake struct {
	Event  webhook.ID
	Source string
	// Stored is false once retention has removed all but its claim.
	Stored bool
}

// EventsWithID returns the events that a provider's ID names, newest first.
func (r *Reader) EventsWithID(ctx context.Context, eventID string) (found []Namesake, err error) {
	first, beyond := store.HashEventID(eventID).Range()
	err = db.Each(ctx, r.db, func(row db.Row) error {
		var next Namesake
		err := row.Scan(&next.Event, &next.Source, &next.Stored)
		found = append(found, next)
		return err
	}, `SELECT event, source, (SELECT 1 FROM events WHERE id = claims.event) IS NOT NULL FROM claims
		WHERE hash >= $1 AND hash < $2 AND event > 0 ORDER BY event DESC`, first, beyond)
	return found, err
}

// EventsOf returns the first events that a request carried, new or repeated, and counts the rest.
func (r *Reader) EventsOf(ctx context.Context, request webhook.ID, limit int) (first []*Record, more int, err error) {
	return r.related(ctx, Events, `SELECT id FROM events WHERE request = $1 UNION SELECT event FROM duplicates WHERE request = $1 ORDER BY 1`, request, limit)
}

// FirstEventOf returns an event that a request carried, without its item: the first new one, if any was new.
func (r *Reader) FirstEventOf(ctx context.Context, request webhook.ID) (webhook.Event, error) {
	var row store.EventRow
	if err := db.Each(ctx, r.db, db.Into(row.Fields()...), `SELECT `+store.EventSummaryColumns+`, NULL FROM events e WHERE e.id = coalesce(
		(SELECT min(id + 0) FROM events WHERE request = $1), (SELECT min(event + 0) FROM duplicates WHERE request = $1))`, int64(request)); err != nil {
		return webhook.Event{}, err
	}
	return row.Decode(r.codec)
}

// DeliveriesOf returns the first deliveries of an event, and counts the rest.
func (r *Reader) DeliveriesOf(ctx context.Context, event webhook.ID, limit int) (first []*Record, more int, err error) {
	return r.related(ctx, Deliveries, `SELECT id FROM deliveries WHERE event = $1 ORDER BY id + 0`, event, limit)
}

// DuplicatesOf returns the newest requests that carried an event again, and counts the rest.
func (r *Reader) DuplicatesOf(ctx context.Context, event webhook.ID, limit int) (newest []*Record, more int, err error) {
	return r.related(ctx, Requests, `SELECT request FROM duplicates WHERE event = $1 ORDER BY request DESC`, event, limit)
}

func (r *Reader) related(ctx context.Context, l *List, query string, id webhook.ID, limit int) (records []*Record, more int, err error) {
	ids, err := r.ids(ctx, fmt.Sprintf("%s LIMIT %d", query, limit), int64(id))
	if err == nil && len(ids) == limit {
		more, err = one[int](ctx, r, fmt.Sprintf("SELECT count(*) - %d FROM (%s) everything", limit, query), int64(id))
	}
	if err != nil {
		return nil, 0, err
	}
	records, err = r.Load(ctx, l, ids...)
	return records, more, err
}

// Attempts returns a delivery's attempts with a number above after, oldest first.
func (r *Reader) Attempts(ctx context.Context, delivery webhook.ID, after int) ([]webhook.Attempt, error) {
	return r.attempts(ctx, `attempts a WHERE a.delivery = $1 AND a.number > $2 ORDER BY a.number`, int64(delivery), int64(after))
}

// RecentAttempts returns the latest attempts of a destination's recent deliveries, newest first. Attempts have no index by
// time, so it looks at the newest deliveries, at those just ahead of the queue, and at those that have just failed.
func (r *Reader) RecentAttempts(ctx context.Context, destination string, limit int) ([]webhook.Attempt, error) {
	const newest = `SELECT id FROM deliveries WHERE destination IN ($1, $1) %s ORDER BY destination DESC, id DESC LIMIT 200`
	const queued = `SELECT id FROM pending WHERE destination = $1 AND stage = %d ORDER BY due_at %s LIMIT %d`
	var ids []webhook.ID
	for _, candidates := range []string{
		fmt.Sprintf(newest, ""),
		fmt.Sprintf(newest, "AND id < ("+fmt.Sprintf(queued, webhook.Ready, "", 1)+")"),
		fmt.Sprintf(queued, webhook.Retrying, "DESC", limit),
	} {
		found, err := r.ids(ctx, candidates, destination)
		if err != nil {
			return nil, err
		}
		ids = append(ids, found...)
	}
	return r.attempts(ctx, `deliveries d JOIN attempts a ON a.delivery = d.id
		AND a.number = coalesce((SELECT attempts FROM pending WHERE id = d.id), d.attempts)
		WHERE d.id = ANY($1) ORDER BY a.started_at DESC LIMIT $2`, numbers(ids), int64(limit))
}

func (r *Reader) attempts(ctx context.Context, from string, args ...any) (attempts []webhook.Attempt, err error) {
	err = db.Each(ctx, r.db, func(row db.Row) error {
		var a webhook.Attempt
		err := row.Scan(r.codec.AttemptFields(&a)...)
		attempts = append(attempts, a)
		return err
	}, `SELECT `+store.AttemptColumns+` FROM `+from, args...)
	return attempts, err
}

// Steps returns a delivery's newest steps, oldest first, and counts the rest.
func (r *Reader) Steps(ctx context.Context, delivery webhook.ID, limit int) (steps []webhook.Step, more int, err error) {
	var total int
	err = db.Each(ctx, r.db, func(row db.Row) error {
		var step webhook.Step
		err := row.Scan(&step.Kind, &step.Actor, store.TimeInto(&step.At), &total)
		steps = append(steps, step)
		return err
	}, `SELECT kind, actor, taken_at, count(*) OVER () FROM steps WHERE delivery = $1 ORDER BY taken_at DESC LIMIT $2`, int64(delivery), int64(limit))
	slices.Reverse(steps)
	return steps, total - len(steps), err
}

// OrderHead returns the ID and nonce of the delivery that is first in line for an order key, or zeros.
func (r *Reader) OrderHead(ctx context.Context, orderKey string) (head webhook.Delivery, err error) {
	err = db.Each(ctx, r.db, db.Into((*int64)(&head.ID), &head.Nonce),
		`SELECT d.id, d.nonce FROM order_keys k JOIN deliveries d ON d.id = k.head WHERE k.key = ANY($1)`, r.codec.OrderKeySpellings(orderKey))
	return head, err
}

// Conditions returns what was recorded of a set of rules, or nil.
func (r *Reader) Conditions(ctx context.Context, ruleset int64) ([]byte, error) {
	return one[[]byte](ctx, r, `SELECT conditions FROM rulesets WHERE id = $1`, ruleset)
}

// LastConditions is [Reader.Conditions] of the rules that a source's newest event met.
func (r *Reader) LastConditions(ctx context.Context, source string) ([]byte, error) {
	return one[[]byte](ctx, r, `SELECT conditions FROM rulesets WHERE id =
		(SELECT ruleset FROM events WHERE source IN ($1, $1) ORDER BY source DESC, id DESC LIMIT 1)`, source)
}

// HasSource reports whether a stored request or a catch URL has this name.
func (r *Reader) HasSource(ctx context.Context, name string) (bool, error) {
	return one[bool](ctx, r, `SELECT true FROM requests WHERE source = $1 UNION ALL SELECT true FROM catches WHERE name = $1 LIMIT 1`, name)
}

// HasRule reports whether a stored delivery has this rule.
func (r *Reader) HasRule(ctx context.Context, name string) (bool, error) {
	return one[bool](ctx, r, `SELECT true FROM deliveries WHERE rule = $1 LIMIT 1`, name)
}

// HasDestination reports whether a stored delivery has this destination.
func (r *Reader) HasDestination(ctx context.Context, name string) (bool, error) {
	return one[bool](ctx, r, `SELECT true FROM deliveries WHERE destination = $1 LIMIT 1`, name)
}
