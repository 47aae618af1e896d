package history

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"relay/internal/rules"
	"relay/internal/sink/httpsink"
	"relay/internal/store/query"
	"relay/internal/webhook"
)

// Copy is an event as a request for a developer's own service: what a rule with
// no transform would send. The provider's signature may expire, so send it at once.
type Copy struct {
	Event
	Method string `json:"method"`
	// Query is the whole query: the URL's own, then the provider's.
	Query   string      `json:"query"`
	Headers http.Header `json:"headers"`
	Body    []byte      `json:"body"`
	// Redacted says that values are hidden, so that the provider's headers are left out.
	Redacted bool `json:"redacted"`
}

// Copies returns a page of a source's events, as requests to target. It holds one at most, since bodies may be large.
func (r *Reader) Copies(ctx context.Context, asked Query, target string) (Page[Copy], error) {
	address, err := url.Parse(target)
	if err != nil {
		return Page[Copy]{}, Invalid("url is not a URL")
	}
	// A cursor shows that the source was there at the start, so a slip in the rules ends no one's listening.
	sources := r.access.ShareOf(r.rules.Current()).Sources
	if sources[asked.Source] == nil && (asked.Cursor == "" || asked.Cursor == CursorNow) {
		return Page[Copy]{}, NotFound("the rules have no source %q. They have: %s", asked.Source, strings.Join(slices.Sorted(maps.Keys(sources)), ", "))
	}
	asked.Limit = 1
	copies, err := page(ctx, r, query.Events, asked, func(s *search, r *query.Record) (Copy, error) { return s.copy(r, address) })
	copies.Items = slices.DeleteFunc(copies.Items, func(c Copy) bool { return c.ID == "" })
	return copies, err
}

// copy returns the zero Copy for an event that was erased.
func (s *snapshot) copy(r *query.Record, target *url.URL) (Copy, error) {
	o, event, err := s.openEvent(r)
	if err != nil || o.Stored.Erased {
		return Copy{}, err
	}
	view, err := s.eventView(r)
	if err != nil {
		return Copy{}, err
	}
	// The key comes from the event's ID, so it is the same each time and no delivery's.
	message := &webhook.Message{Delivery: webhook.Delivery{ID: event.ID}, Event: event, Request: o.Stored}
	message.Event.EventID, message.Event.Type = view.EventID, view.Type
	body, from := o.Stored.Body, s.set.Sources[event.Source]
	if event.Item != nil || o.Mask != nil {
		shown := o.Body(event)
		body, message.Override = shown.Data, &webhook.Override{Replaced: true, ContentType: shown.ContentType}
	}
	if from != nil && from.Provider == nil {
		from = nil
	}
	request, err := httpsink.NewRequest(s.ctx, message, &rules.Destination{URL: target}, from)
	if err != nil {
		return Copy{}, err
	}
	return Copy{
		Event: view, Method: request.Method, Query: request.URL.RawQuery, Headers: request.Header,
		Body: append([]byte{}, body...), Redacted: o.Mask != nil,
	}, nil
}
