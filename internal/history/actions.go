package history

import (
	"context"
	"encoding/json"
	"math"

	"relay/internal/payload"
	"relay/internal/redact"
	"relay/internal/rules"
	"relay/internal/store/query"
	"relay/internal/transform"
	"relay/internal/webhook"
)

// Match is a stored row that an ID names. Event is 0 for a request, and Delivery for all but a delivery.
type Match struct {
	Source                   string
	Request, Event, Delivery webhook.ID
	// ID is the relay's own for the row.
	ID string
}

// Find returns what an ID names: one row, unless events share a provider's ID.
func (r *Reader) Find(ctx context.Context, id string) ([]Match, error) {
	records, more, err := r.snapshot(ctx).find(id)
	if more > 0 {
		return nil, Invalid("%d events have the ID %q: name them by their own IDs, or pick them with --text", len(records)+more, id)
	}
	matches := make([]Match, len(records))
	for i, found := range records {
		matches[i] = Match{found.Request.Source, found.Request.ID, found.Event.ID, found.Delivery.ID, found.PublicID()}
	}
	return matches, err
}

// Reshaping is how what a delivery sends would change, after redaction.
type Reshaping struct {
	// Event is the relay's ID for the event, and EventID the provider's.
	Event       string `json:"event"`
	EventID     string `json:"event_id"`
	Rule        string `json:"rule"`
	Destination string `json:"destination"`
	// Changes have paths into {body, content_type, method, path, query, headers}.
	// There are none if only redacted values, or only the spelling, would change.
	Changes []Change `json:"changes"`
}

// Reshape compares a stored delivery with a planned one of the same event, whose override it may change.
func (r *Reader) Reshape(ctx context.Context, delivery webhook.ID, planned webhook.Planned) (Reshaping, error) {
	s := r.snapshot(ctx)
	records, err := s.rows.Load(s.ctx, query.Deliveries, delivery)
	if err != nil {
		return Reshaping{}, err
	}
	if len(records) == 0 {
		return Reshaping{}, NotFound("retention has just removed the delivery")
	}
	before, err := s.outgoing(records[0])
	if err != nil {
		return Reshaping{}, err
	}
	after, err := s.outgoingAs(records[0], planned.Override)
	if err != nil {
		return Reshaping{}, err
	}
	event, err := s.eventView(records[0])
	return Reshaping{
		Event: event.ID, EventID: event.EventID, Rule: planned.Rule, Destination: planned.Destination,
		Changes: compare([]Change{}, "", overrideValue(&before.Override, before.Body.Data), overrideValue(&after.Override, after.Body.Data)),
	}, err
}

// CompareOverrides compares two overrides made of a redacted request. Either may be nil, for its body as it came.
func CompareOverrides(a, b *webhook.Override, body []byte) []Change {
	return compare([]Change{}, "", overrideValue(a, body), overrideValue(b, body))
}

func overrideValue(override *webhook.Override, body []byte) any {
	value := map[string]any{}
	if override != nil {
		head, _ := json.Marshal(override) // strings only, so it cannot fail
		value, _ = redact.Decode(head).(map[string]any)
		delete(value, "replaced")
		if override.Replaced {
			body = override.Body
		}
	}
	value["body"] = redact.Decode(body)
	return value
}

// Redacted is a request as it may be shown, on which rules can run without revealing anything.
type Redacted struct {
	Request *webhook.Request
	Payload *payload.Payload
	// Hidden says that the source has values to hide.
	Hidden bool
}

// Redact applies the redact paths of the rules in force to a stored request, and then those of the edited rules. For a guarded
// reader it skips the edited rules: a path is jq that runs on the real payload, so it could test a redacted value.
func (r *Reader) Redact(ctx context.Context, req *webhook.Request, edited *rules.Set) (Redacted, error) {
	o, err := r.snapshot(ctx).open(&query.Record{Request: req})
	if err != nil {
		return Redacted{}, err
	}
	shown := Redacted{Request: req, Payload: o.Payload}
	masks := []*transform.Mask{o.Mask}
	if !r.access.Guarded {
		masks = append(masks, edited.Mask(ctx, req, o.Payload))
	}
	for _, mask := range masks {
		if mask == nil {
			continue
		}
		shown.Request, shown.Hidden = redact.Head(mask, shown.Request), true
		if shown.Payload, err = payload.New(nil, mask.Body(shown.Payload), math.MaxInt32); err != nil {
			return Redacted{}, err
		}
	}
	return shown, nil
}
