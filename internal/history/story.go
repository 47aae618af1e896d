package history

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"relay/internal/redact"
	"relay/internal/rules"
	"relay/internal/store/query"
	"relay/internal/webhook"
)

// maxListed is the most entries in each list of a story.
const maxListed = 100

// Story tells all that is known about the ID of a request, an event or a
// delivery, or about a provider's event ID, which may be that of a rejected request.
func (r *Reader) Story(ctx context.Context, id string) (Story, error) {
	s := r.snapshot(ctx)
	found, more, err := s.findOrRejected(id)
	if err != nil {
		return Story{}, err
	}
	asked, events := found[0], found
	story := Story{ID: asked.PublicID(), MoreEvents: more}
	if story.Request, err = s.requestDetail(asked); err != nil {
		return Story{}, err
	}
	if asked.Event.ID == 0 {
		events, story.MoreEvents, err = s.rows.EventsOf(s.ctx, asked.ID, maxListed)
		if err != nil {
			return Story{}, err
		}
	}
	story.Events, err = appendViews([]EventStory{}, s, events, (*snapshot).eventStory)
	return story, err
}

func (s *snapshot) requestDetail(r *query.Record) (RequestDetail, error) {
	o, err := s.open(r)
	if err != nil {
		return RequestDetail{}, err
	}
	shown := o.Head()
	detail := RequestDetail{
		RemoteIP: shown.RemoteIP, Path: shown.Path, Query: shown.Query, Headers: webhook.WithRemoved(shown.Header),
		Body: preview(o.Body(webhook.Event{})), Erased: shown.Erased,
	}
	if detail.Request, err = s.requestView(r); err != nil {
		return RequestDetail{}, err
	}
	detail.EventID = append(s.unstoredEventIDs(o), "")[0]
	switch {
	case shown.Erased:
	case detail.Differs:
		detail.Next = "it came as a duplicate, but with another payload. If it is another event: relay replay --as-new " + shown.ID.Request()
	case shown.Size > 0 && len(o.Stored.Body) == 0:
		detail.Next = "its body was not kept, so the provider must send it again"
	case shown.Status == webhook.Rejected && shown.Proof != nil:
		detail.Next = "if the provider did send it, correct the source's secret, then: relay replay --rejected " + shown.ID.Request()
	case shown.Status == webhook.Captured:
		detail.Next = "a source with the catch URL's token adopts it"
	}
	return detail, nil
}

// eventStory takes the record of an event, or of one of its deliveries.
func (s *snapshot) eventStory(r *query.Record) (story EventStory, err error) {
	if story.Event, err = s.eventView(r); err != nil {
		return story, err
	}
	if story.Deferred, err = s.isDeferred(r.Event.ID); err != nil {
		return story, err
	}
	o, event, err := s.openEvent(r)
	if err != nil {
		return story, err
	}
	story.Payload = preview(o.Body(event))
	if story.Rules, story.Unexplained, err = s.explain(o, event); err != nil {
		return story, err
	}

	deliveries, more, err := s.rows.DeliveriesOf(s.ctx, event.ID, maxListed)
	if err != nil {
		return story, err
	}
	if r.Delivery.ID != 0 && !slices.ContainsFunc(deliveries, func(d *query.Record) bool { return d.ID == r.ID }) {
		deliveries, more = append(deliveries, r), more-1
	}
	story.MoreDeliveries = more
	if story.Deliveries, err = appendViews([]DeliveryStory{}, s, deliveries, (*snapshot).deliveryStory); err != nil {
		return story, err
	}

	again, more, err := s.rows.DuplicatesOf(s.ctx, event.ID, maxListed)
	if err != nil {
		return story, err
	}
	// A batch may carry an event twice.
	again = slices.DeleteFunc(again, func(d *query.Record) bool { return d.ID == event.Request })
	slices.Reverse(again)
	story.MoreRequests = more
	story.Requests, err = appendViews(nil, s, append([]*query.Record{r}, again...), func(s *snapshot, carrier *query.Record) (Request, error) {
		view, err := s.requestView(carrier)
		// Of a batch, it may be another event that differs.
		if err == nil && view.Differs {
			view.Differs, err = s.rows.Differs(s.ctx, carrier.ID, event.ID)
		}
		story.Differs = story.Differs || view.Differs
		return view, err
	})
	return story, err
}

func (s *snapshot) deliveryStory(r *query.Record) (story DeliveryStory, err error) {
	if story.Delivery, err = s.deliveryView(r); err != nil {
		return story, err
	}
	story.Next = s.next(&r.Delivery, story.Delivery, r.Request.Erased)
	var out redact.Outgoing
	if !r.Delivery.Unevaluated && !r.Request.Erased {
		if out, err = s.outgoing(r); err != nil {
			return story, err
		}
		o, err := s.open(r)
		if err != nil {
			return story, err
		}
		story.Sent = s.sentView(r, out.Override, out.Body)
		story.Sent.Copyable = s.refuseCommand(r, o, out) == nil
	}
	if story.History, err = s.attempts(r, out); err != nil {
		return story, err
	}
	story.MoreAttempts = max(0, story.Attempts-len(story.History))
	story.Steps, story.MoreSteps, err = s.steps(r.Delivery.ID)
	return story, err
}

func (s *snapshot) sentView(r *query.Record, override webhook.Override, body Body) *Sent {
	to := cmp.Or(s.set.Destinations[r.Delivery.Destination], &rules.Destination{Address: r.Delivery.Destination})
	override = to.Kind().Carried(&override, r.Request.Method)
	sent := &Sent{
		Kind: to.Kind(), Method: override.Method, URL: redact.UnescapeHidden(to.Target(override)),
		Headers: override.Header, Unchanged: !override.Replaced, Body: preview(body),
	}
	return sent
}

func (s *snapshot) attempts(r *query.Record, out redact.Outgoing) ([]Attempt, error) {
	o, err := s.open(r)
	if err != nil {
		return nil, err
	}
	stored, err := s.rows.Attempts(s.ctx, r.Delivery.ID, r.Delivery.Attempts-maxListed)
	attempts := []Attempt{}
	for _, a := range stored {
		attempts = append(attempts, attemptView(o, out, a))
	}
	return attempts, err
}

func attemptView(o *redact.Request, out redact.Outgoing, a webhook.Attempt) Attempt {
	return Attempt{
		Number: a.Number, StartedAt: a.StartedAt, DurationMS: float64(a.Duration) / float64(time.Millisecond),
		StatusCode: a.StatusCode, Problem: o.Problem(out, a.Code, a.Problem), Answer: out.Answer(o.Mask, a.Answer),
	}
}

// Body returns the body of a request, the payload of an event, or the body that a delivery sends.
func (r *Reader) Body(ctx context.Context, id string) (Body, error) {
	s := r.snapshot(ctx)
	found, err := s.findWhole(id)
	switch {
	case err != nil:
		return Body{}, err
	case found.Delivery.Unevaluated:
		return Body{}, NotFound("delivery %s has no body, because its rule gave none. Its event is %s", found.PublicID(), found.Event.ID.Event())
	case found.Delivery.ID != 0:
		out, err := s.outgoing(found)
		return out.Body, err
	}
	o, event, err := s.openEvent(found)
	if err != nil {
		return Body{}, err
	}
	return o.Body(event), nil
}

// maxPreview is the most of a body that a story holds.
const maxPreview = 16 << 10

func preview(b Body) Content {
	text := string(b.Data[:min(len(b.Data), maxPreview)])
	return Content{
		Text: strings.ToValidUTF8(text, "\uFFFD"), ContentType: b.ContentType,
		Size: len(b.Data), Truncated: len(b.Data) > maxPreview, Redacted: b.Redacted,
	}
}
