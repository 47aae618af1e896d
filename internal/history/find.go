package history

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"relay/internal/redact"
	"relay/internal/store/query"
	"relay/internal/webhook"
)

// find returns the records that an ID names. A provider's ID may name many events: it returns the newest, and counts the rest.
func (s *snapshot) find(text string) (found []*query.Record, more int, err error) {
	if text == "" {
		return nil, 0, Invalid("the ID is empty")
	}
	trimmed := strings.TrimSpace(text)
	for l, parse := range ownIDs {
		if id, ok := parse(trimmed); ok {
			found, err := s.rows.Load(s.ctx, l, id)
			if found = s.access.visible(found); err != nil || len(found) > 0 && (l != query.Deliveries || found[0].HasKey(trimmed)) {
				return found, 0, err
			}
		}
	}
	for _, eventID := range slices.Compact([]string{text, trimmed}) {
		if found, more, err := s.findEvents(eventID); err != nil || len(found) > 0 {
			return found, more, err
		}
	}
	return nil, 0, NotFound("%w %q. To search payloads: relay events --text TEXT. A rejected request has no event: see 'relay requests --status rejected'", errUnknownID, text)
}

// findEvents returns the newest events that have a provider's ID, and counts the rest.
func (s *snapshot) findEvents(eventID string) (found []*query.Record, more int, err error) {
	namesakes, err := s.rows.EventsWithID(s.ctx, eventID)
	if err != nil {
		return nil, 0, err
	}
	var stored []webhook.ID
	var removed webhook.ID
	for _, event := range namesakes {
		switch source := s.set.Sources[event.Source]; {
		case !s.access.sees(event.Source):
		case event.Stored:
			stored = append(stored, event.Event)
		case !s.access.Guarded || source != nil && source.Redactor == nil:
			removed = max(removed, event.Event)
		}
	}
	more = max(0, len(stored)-maxListed)
	if found, err = s.rows.Load(s.ctx, query.Events, stored[:len(stored)-more]...); err == nil && s.access.Guarded {
		// To find an event by an ID that is shown as hidden would confirm a guess.
		found = slices.DeleteFunc(found, func(r *query.Record) bool {
			mask, unread := s.mask(r)
			err = cmp.Or(err, unread)
			return redact.Name(mask, eventID) != eventID
		})
	}
	if err == nil && len(found) == 0 && removed != 0 {
		err = NotFound("the event %q arrived at %s, but retention has removed all except its dedupe claim", eventID, removed.Time().Format(time.RFC3339))
	}
	return found, more, err
}

var errUnknownID = errors.New("no request, event or delivery has the ID")

// findOrRejected is [snapshot.find] that falls back on the rejected requests.
func (s *snapshot) findOrRejected(text string) ([]*query.Record, int, error) {
	found, more, unknown := s.find(text)
	if !errors.Is(unknown, errUnknownID) {
		return found, more, unknown
	}
	rejected, err := s.findRejected(strings.TrimSpace(text))
	if rejected == nil || err != nil {
		return nil, 0, cmp.Or(err, unknown)
	}
	return []*query.Record{rejected}, 0, nil
}

var ownIDs = map[*query.List]func(string) (webhook.ID, bool){
	query.Requests: webhook.ParseRequestID, query.Events: webhook.ParseEventID, query.Deliveries: webhook.ParseDeliveryID,
}

// findWhole is [snapshot.find] for an ID that must name one record, which still has its payload.
func (s *snapshot) findWhole(id string) (*query.Record, error) {
	found, _, err := s.find(id)
	switch {
	case err != nil:
		return nil, err
	case len(found) > 1:
		var choices []string
		for _, r := range found[:min(len(found), 10)] {
			choices = append(choices, fmt.Sprintf("%s (%s)", r.PublicID(), r.Event.Source))
		}
		return nil, Invalid("several events have the ID %q: name one, such as %s", id, strings.Join(choices, ", "))
	case found[0].Request.Erased:
		return nil, NotFound("the payload of %s was erased", found[0].PublicID())
	}
	return found[0], nil
}

// IsUnknownID reports whether err says that nothing has, or ever had, the ID that was asked for.
func IsUnknownID(err error) bool { return errors.Is(err, errUnknownID) }
