package store

import (
	"context"
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

// Archive reads stored requests, events and deliveries by their IDs, unredacted, for acting on them.
type Archive struct {
	read  db.Querier
	codec *Codec
}

// ReadArchive returns the archive of s.
func ReadArchive(s *Store) Archive { return Archive{s.DB().Read, s.codec} }

// Request returns nil for a request that is gone.
func (a Archive) Request(ctx context.Context, id webhook.ID) (*webhook.Request, error) {
	return a.request(ctx, RequestColumns, id)
}

func (a Archive) request(ctx context.Context, columns string, id webhook.ID) (*webhook.Request, error) {
	var row RequestRow
	if err := db.Each(ctx, a.read, db.Into(row.Fields()...), `SELECT `+columns+` FROM requests r WHERE r.id = $1`, int64(id)); err != nil {
		return nil, err
	}
	req, err := row.Decode(a.codec)
	if err != nil || req.ID == 0 {
		return nil, err
	}
	return req, nil
}

// Event returns an event with no ID if there is none.
func (a Archive) Event(ctx context.Context, id webhook.ID) (webhook.Event, error) {
	var row EventRow
	if err := db.Each(ctx, a.read, db.Into(row.Fields()...), `SELECT `+EventColumns+` FROM events e WHERE e.id = $1`, int64(id)); err != nil {
		return webhook.Event{}, err
	}
	return row.Decode(a.codec)
}

// EventSummaries returns those of ids that exist, without their items.
func (a Archive) EventSummaries(ctx context.Context, ids []webhook.ID) (events []webhook.Event, err error) {
	var row EventRow
	err = db.Each(ctx, a.read, func(from db.Row) error {
		if err := from.Scan(row.Fields()...); err != nil {
			return err
		}
		event, err := row.Decode(a.codec)
		events = append(events, event)
		return err
	}, `SELECT `+EventSummaryColumns+`, NULL FROM events e WHERE e.id = ANY($1)`, idArray(ids))
	return events, err
}

// EventsOf returns the events that a request carried, those that it was a duplicate of too.
func (a Archive) EventsOf(ctx context.Context, request webhook.ID) (events []webhook.ID, err error) {
	err = db.Each(ctx, a.read, db.Collect(&events),
		`SELECT id FROM events WHERE request = $1 UNION SELECT event FROM duplicates WHERE request = $1`, int64(request))
	return events, err
}

// DuplicatesOf returns the later requests that carried any of events again.
func (a Archive) DuplicatesOf(ctx context.Context, events []webhook.ID) (requests []webhook.ID, err error) {
	err = db.Each(ctx, a.read, db.Collect(&requests), `SELECT request FROM duplicates WHERE event = ANY($1)`, idArray(events))
	return requests, err
}

// Deliveries returns those of ids that exist, oldest first.
func (a Archive) Deliveries(ctx context.Context, ids []webhook.ID) ([]*webhook.Delivery, error) {
	return a.deliveriesBy(ctx, "id", ids)
}

// DeliveriesOf returns the deliveries of events, oldest first.
func (a Archive) DeliveriesOf(ctx context.Context, events []webhook.ID) ([]*webhook.Delivery, error) {
	return a.deliveriesBy(ctx, "event", events)
}

func (a Archive) deliveriesBy(ctx context.Context, column string, ids []webhook.ID) (found []*webhook.Delivery, err error) {
	var row webhook.Delivery
	fields := a.codec.DeliveryFields(&row)
	// "+ 0" keeps the planner from walking the primary key for the sake of the order.
	err = db.Each(ctx, a.read, func(from db.Row) error {
		err := from.Scan(fields...)
		found = append(found, new(row))
		return err
	}, selectDeliveries+`WHERE d.`+column+` = ANY($1) ORDER BY d.id + 0`, idArray(ids))
	return found, err
}

// EachOverride calls visit with the override of each of deliveries that has one.
func (a Archive) EachOverride(ctx context.Context, deliveries []webhook.ID, visit func(webhook.ID, *webhook.Override)) error {
	if len(deliveries) == 0 {
		return nil
	}
	return db.Each(ctx, a.read, func(from db.Row) error {
		var delivery webhook.ID
		var row OverrideRow
		if err := from.Scan(append(row.Fields(), (*int64)(&delivery))...); err != nil {
			return err
		}
		override, err := row.Decode(a.codec)
		if err == nil {
			visit(delivery, override)
		}
		return err
	}, `SELECT `+OverrideColumns+`, s.delivery FROM overrides s WHERE s.delivery = ANY($1)`, idArray(deliveries))
}

// ClaimedUntil returns when the last claim on a provider's event ID expires, or the zero time if none is stored.
func (a Archive) ClaimedUntil(ctx context.Context, source, eventID string) (until time.Time, err error) {
	first, beyond := HashEventID(eventID).Range()
	err = db.Each(ctx, a.read, db.Into(TimeInto(&until)), `SELECT max(expires_at) FROM claims WHERE hash >= $1 AND hash < $2 AND source = $3`, first, beyond, source)
	return until, err
}

// WithPayload returns those of events that still have their payload.
func (a Archive) WithPayload(ctx context.Context, events []webhook.ID) (map[webhook.ID]bool, error) {
	found := map[webhook.ID]bool{}
	return found, db.Each(ctx, a.read, collectIDSet(found), selectWithPayload, idArray(events))
}

const selectWithPayload = `SELECT e.id FROM events e WHERE e.id = ANY($1) AND (SELECT r.head IS NOT NULL FROM requests r WHERE r.id = e.request)`

func collectIDSet(set map[webhook.ID]bool) func(db.Row) error {
	return func(row db.Row) error {
		var id int64
		err := row.Scan(&id)
		set[webhook.ID(id)] = true
		return err
	}
}
