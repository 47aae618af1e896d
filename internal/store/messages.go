package store

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"

	"relay/internal/db"
	"relay/internal/webhook"
)

// SmallBody is the size up to which a body is read with its message. A larger one needs room in the node's budget.
const SmallBody = 32 << 10

// Message is what one attempt sends.
type Message struct {
	*webhook.Message
	// Size is that of the body. Unread says that [Store.LoadBody] has yet to read it.
	Size   int64
	Unread bool
	// Damage says why the stored bytes cannot be read: [ErrDamaged] or [ErrKeyMissing]. Only Delivery is set then.
	Damage error
}

// BodyID is the same for the messages that send the same stored body.
type BodyID struct{ request, override webhook.ID }

// BodyID names m's body.
func (m *Message) BodyID() BodyID {
	if m.replaced() {
		return BodyID{override: m.Delivery.ID}
	}
	return BodyID{request: m.Event.Request}
}

// Body returns what m sends.
func (m *Message) Body() []byte {
	if m.replaced() {
		return m.Override.Body
	}
	return m.Request.Body
}

// SetBody leaves alone the request and the override that m may share with other messages.
func (m *Message) SetBody(body []byte) {
	if m.Request = new(*m.Request); m.replaced() {
		m.Override = new(*m.Override)
		m.Override.Body, m.Request.Body = body, nil
	} else {
		m.Request.Body = body
	}
}

func (m *Message) replaced() bool { return m.Override != nil && m.Override.Replaced }

// The request's body is not read when an override replaces it.
var selectMessages = fmt.Sprintf(`
	SELECT %[1]s, %[2]s, NULL,
		%[3]s, CASE WHEN s.body IS NULL AND r.size <= %[4]d THEN r.body END,
		s.head, CASE WHEN s.size <= %[4]d THEN s.body END, coalesce(s.size, 0)
	FROM deliveries d JOIN events e ON e.id = d.event JOIN requests r ON r.id = e.request
	LEFT JOIN overrides s ON s.delivery = d.id`+JoinPending+`
	WHERE d.id = ANY($1)`, DeliveryColumns, EventSummaryColumns, RequestSummaryColumns, SmallBody)

// Messages returns what to send for each of leases. The message of a lease that no longer holds is empty.
func (s *Store) Messages(ctx context.Context, leases []Lease) ([]Message, error) {
	messages := make([]Message, len(leases))
	var missing []int64
	places := map[webhook.ID]int{}
	for i, lease := range leases {
		if messages[i].Message = s.messages.take(lease); messages[i].Message != nil {
			messages[i].Size = int64(len(messages[i].Body()))
		} else {
			missing, places[lease.Delivery] = append(missing, int64(lease.Delivery)), i
		}
	}
	if len(missing) == 0 {
		return messages, nil
	}
	var row messageRow
	fields := row.fields(s.codec)
	err := db.Each(ctx, s.DB().Read, func(from db.Row) error {
		if err := from.Scan(fields...); err != nil {
			return err
		}
		if i := places[row.delivery.ID]; leases[i].covers(&row.delivery) {
			messages[i].Damage = row.decode(s.codec, &messages[i])
		}
		delete(places, row.delivery.ID)
		return nil
	}, selectMessages, missing)
	damage := errMissing
	switch {
	case db.Corrupt(err) && len(places) > 1:
		// Read each message by itself, so that only the damaged one fails.
		for _, i := range places {
			one, err := s.Messages(ctx, leases[i:i+1])
			if err != nil {
				return nil, err
			}
			messages[i] = one[0]
		}
		return messages, nil
	case db.Corrupt(err):
		damage = fmt.Errorf("%w: %w", ErrDamaged, err)
	case err != nil || len(places) == 0:
		return messages, err
	}
	unreadable, err := ReadArchive(s).Deliveries(ctx, slices.Collect(maps.Keys(places)))
	for _, d := range unreadable {
		if i := places[d.ID]; leases[i].covers(d) {
			messages[i] = Message{Message: &webhook.Message{Delivery: *d}, Damage: damage}
		}
	}
	return messages, err
}

var errMissing = fmt.Errorf("%w: a part of it is missing", ErrDamaged)

type messageRow struct {
	delivery     webhook.Delivery
	event        EventRow
	request      RequestRow
	override     OverrideRow
	overrideSize int64
}

func (r *messageRow) fields(codec *Codec) []any {
	return slices.Concat(codec.DeliveryFields(&r.delivery), r.event.Fields(), r.request.Fields(), r.override.Fields(), []any{&r.overrideSize})
}

func (r *messageRow) decode(codec *Codec, m *Message) (err error) {
	m.Message = &webhook.Message{Delivery: r.delivery}
	if m.Event, err = r.event.Decode(codec); err != nil {
		return err
	}
	if m.Request, err = r.request.Decode(codec); err != nil {
		return err
	}
	if m.Override, err = r.override.Decode(codec); err != nil {
		return err
	}
	if m.Size = m.Request.Size; m.replaced() {
		m.Size = r.overrideSize
	}
	m.Unread = m.Size > SmallBody
	// An incomplete message must not be sent, or it would count as delivered.
	if r.delivery.Overridden && m.Override == nil || !m.Unread && int64(len(m.Body())) != m.Size {
		return errMissing
	}
	return nil
}

// LoadBody reads a body. With [ErrDamaged], no second try will do better.
func (s *Store) LoadBody(ctx context.Context, id BodyID) ([]byte, error) {
	query, key := `SELECT body FROM requests WHERE id = $1`, id.request
	if id.override != 0 {
		query, key = `SELECT body FROM overrides WHERE delivery = $1`, id.override
	}
	var body []byte
	err := db.Each(ctx, s.DB().Read, func(row db.Row) (err error) {
		var stored sql.RawBytes // which spares a copy
		if err = row.Scan(&stored); err == nil {
			body, err = s.codec.Decompress(stored)
		}
		return err
	}, query, int64(key))
	switch {
	case db.Corrupt(err):
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	case err == nil && body == nil:
		return nil, errMissing
	}
	return body, err
}

// Holds reports whether a lease still allows its attempt, which is worth asking after a long wait.
func (s *Store) Holds(ctx context.Context, lease Lease) (bool, error) {
	found, err := ReadArchive(s).Deliveries(ctx, []webhook.ID{lease.Delivery})
	return len(found) == 1 && lease.covers(found[0]) && found[0].Status == webhook.Pending, err
}
