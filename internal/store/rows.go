package store

import (
	"cmp"
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

// A reader of a table has the columns to SELECT, the Fields to Scan them
// into, and a Decode that finishes the row. Readers can be joined in one query.

// Columns of requests AS r, for a RequestRow. A query may put NULL for the body.
const (
	RequestSummaryColumns = `r.id, r.source, r.status, r.reason, r.received_at, r.method, r.size, r.proof, r.head`
	RequestColumns        = RequestSummaryColumns + `, r.body`
)

// RequestRow reads RequestColumns.
type RequestRow struct {
	request    webhook.Request
	head, body []byte
}

// Fields returns the destinations for Scan.
func (r *RequestRow) Fields() []any {
	q := &r.request
	return []any{(*int64)(&q.ID), &q.Source, (*string)(&q.Status), &q.Reason, TimeInto(&q.ReceivedAt), &q.Method, &q.Size, &q.Proof, &r.head, &r.body}
}

// Decode returns the request that was scanned.
// With [ErrDamaged], it still has all that could be read.
func (r *RequestRow) Decode(codec *Codec) (*webhook.Request, error) {
	request := r.request
	var err error
	request.Reason, request.Proof = codec.openText(request.Reason), codec.contentOrStored(request.Proof)
	request.Body, err = codec.Decompress(r.body)
	return &request, cmp.Or(codec.decodeHead(r.head, &request), err)
}

// Columns of events AS e, for an EventRow. A query may put NULL for the item.
const (
	EventSummaryColumns = `e.id, e.request, e.source, e.type, e.received_at, e.ruleset, e.note, e.event_id`
	EventColumns        = EventSummaryColumns + `, e.item`
)

// EventRow reads EventColumns.
type EventRow struct {
	event         webhook.Event
	eventID, item []byte
}

// Fields returns the destinations for Scan.
func (r *EventRow) Fields() []any {
	e := &r.event
	return []any{(*int64)(&e.ID), (*int64)(&e.Request), &e.Source, &e.Type, TimeInto(&e.ReceivedAt), &e.Ruleset, &e.Note, &r.eventID, &r.item}
}

// Decode returns the event that was scanned.
func (r *EventRow) Decode(codec *Codec) (webhook.Event, error) {
	event := r.event
	event.EventID, event.Note = string(r.eventID), codec.openText(event.Note)
	var err error
	event.Item, err = codec.Decompress(r.item)
	return event, err
}

type durationColumn struct{ into *time.Duration }

func (c durationColumn) Scan(value any) error {
	micros, _ := value.(int64)
	*c.into = time.Duration(micros) * time.Microsecond
	return nil
}

// OverrideColumns are the columns of overrides AS s, for an OverrideRow. They may come from a LEFT JOIN.
const OverrideColumns = `s.head, s.body`

// OverrideRow reads OverrideColumns.
type OverrideRow struct{ head, body []byte }

// Fields returns the destinations for Scan.
func (r *OverrideRow) Fields() []any { return []any{&r.head, &r.body} }

// Decode returns the override that was scanned, or nil if there was none.
func (r *OverrideRow) Decode(codec *Codec) (*webhook.Override, error) {
	if r.head == nil {
		return nil, nil
	}
	body, err := codec.Decompress(r.body)
	if err != nil {
		return nil, err
	}
	override := &webhook.Override{Body: body}
	if err := codec.decodeOverrideHead(r.head, override); err != nil {
		return nil, err
	}
	return override, nil
}

// AttemptColumns are the columns of attempts AS a, for AttemptFields.
var AttemptColumns = db.ColumnNames("a.", attemptColumns)

// AttemptFields returns the destinations that Scan AttemptColumns into a.
func (c *Codec) AttemptFields(a *webhook.Attempt) []any {
	return []any{(*int64)(&a.Delivery), &a.Number, TimeInto(&a.StartedAt), durationColumn{&a.Duration}, &a.StatusCode, c.TextInto(&a.Problem), (*string)(&a.Code), answerColumn{c, &a.Answer}}
}
