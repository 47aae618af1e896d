package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"relay/internal/db"
	"relay/internal/store"
	"relay/internal/webhook"
)

// A Record is a row of a list with the rows that it belongs to: a request
// alone, an event with its request, or a delivery with both.
type Record struct {
	ID webhook.ID
	// Request has no body, and Event no item, if the request is over [LargeBody].
	Request  *webhook.Request
	Event    webhook.Event
	Delivery webhook.Delivery
	// MayDiffer says of a request or an event that [Reader.Differs] is worth asking.
	MayDiffer bool
}

// PublicID spells the record's ID as users see it.
func (r *Record) PublicID() string {
	switch r.ID {
	case r.Delivery.ID:
		return r.Delivery.Key()
	case r.Event.ID:
		return r.ID.Event()
	default:
		return r.ID.Request()
	}
}

// HasKey reports whether text is the key of the record's delivery, and not just a UUID with the same time in it.
func (r *Record) HasKey(text string) bool { return strings.EqualFold(r.Delivery.Key(), text) }

const (
	// LargeBody is the size above which a body is read only when it is needed, and alone.
	LargeBody = 64 << 10
	// LoadStep is how many records are held at once.
	LoadStep = 256
)

var (
	requestColumns = store.RequestSummaryColumns + ", " + smallBody
	eventColumns   = fmt.Sprintf("%s, %s, CASE WHEN r.size <= %d THEN e.item END", requestColumns, store.EventSummaryColumns, LargeBody)

	selectRecords = map[string]string{
		"requests": `SELECT r.id, (SELECT 1 ` + mayDiffer + ` AND u.request = r.id LIMIT 1) IS NOT NULL,
			` + requestColumns + ` FROM requests r WHERE r.id = ANY($1)`,
		"events": `SELECT e.id, (SELECT 1 ` + mayDiffer + ` AND u.event = e.id LIMIT 1) IS NOT NULL,
			` + eventColumns + ` FROM events e JOIN requests r ON r.id = e.request WHERE e.id = ANY($1)`,
		"deliveries": `SELECT d.id, false, ` + eventColumns + `, ` + store.DeliveryColumns + `
			FROM deliveries d JOIN events e ON e.id = d.event JOIN requests r ON r.id = e.request` + store.JoinPending + `WHERE d.id = ANY($1)`,
	}
)

// Load returns the records of those ids that are stored, in that order.
func (r *Reader) Load(ctx context.Context, l *List, ids ...webhook.ID) ([]*Record, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	var row Record
	var request store.RequestRow
	var event store.EventRow
	fields := append([]any{(*int64)(&row.ID), &row.MayDiffer}, request.Fields()...)
	if l != Requests {
		fields = append(fields, event.Fields()...)
	}
	if l == Deliveries {
		fields = append(fields, r.codec.DeliveryFields(&row.Delivery)...)
	}
	keys, places := make([]int64, len(ids)), make(map[webhook.ID]int, len(ids))
	for i, id := range ids {
		keys[i], places[id] = int64(id), i
	}
	records := make([]*Record, len(ids))
	err := db.Each(ctx, r.db, func(from db.Row) (err error) {
		if err = from.Scan(fields...); err != nil {
			return err
		}
		var itemErr error
		row.Request, err = request.Decode(r.codec)
		if row.Event, itemErr = event.Decode(r.codec); err != nil || itemErr != nil {
			withoutPayload(row.Request, cmp.Or(err, itemErr))
		}
		records[places[row.ID]] = new(row)
		return nil
	}, selectRecords[l.Table], keys)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", l.Table, err)
	}
	return slices.DeleteFunc(records, func(r *Record) bool { return r == nil }), nil
}

// withoutPayload makes a request that cannot be read look erased, so that it fails no list or search.
func withoutPayload(req *webhook.Request, cause error) *webhook.Request {
	if !errors.Is(cause, store.ErrKeyMissing) {
		cause = store.ErrDamaged
	}
	req.Body, req.Erased, req.Reason = nil, true, cause.Error()+", and is shown as erased"
	return req
}

// WholeRequest returns a record's request with its body, however large.
func (r *Reader) WholeRequest(ctx context.Context, record *Record) (*webhook.Request, error) {
	if record.Request.Size <= LargeBody {
		return record.Request, nil
	}
	var row store.RequestRow
	if err := db.Each(ctx, r.db, db.Into(row.Fields()...), `SELECT `+store.RequestColumns+` FROM requests r WHERE r.id = $1`, int64(record.Request.ID)); err != nil {
		return nil, err
	}
	req, err := row.Decode(r.codec)
	if err != nil {
		return withoutPayload(req, err), nil
	}
	return req, nil
}

// WholeEvent returns a record's event with its item, however large.
func (r *Reader) WholeEvent(ctx context.Context, record *Record) (webhook.Event, error) {
	if record.Request.Size <= LargeBody || record.Event.ID == 0 {
		return record.Event, nil
	}
	var row store.EventRow
	if err := db.Each(ctx, r.db, db.Into(row.Fields()...), `SELECT `+store.EventColumns+` FROM events e WHERE e.id = $1`, int64(record.Event.ID)); err != nil {
		return webhook.Event{}, err
	}
	return row.Decode(r.codec)
}

// Override returns what a rule changed of a delivery, or nil.
func (r *Reader) Override(ctx context.Context, delivery webhook.ID) (*webhook.Override, error) {
	var row store.OverrideRow
	if err := db.Each(ctx, r.db, db.Into(row.Fields()...), `SELECT `+store.OverrideColumns+` FROM overrides s WHERE s.delivery = $1`, int64(delivery)); err != nil {
		return nil, err
	}
	return row.Decode(r.codec)
}
