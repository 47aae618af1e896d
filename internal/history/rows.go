package history

import (
	"relay/internal/redact"
	"relay/internal/store/query"
	"relay/internal/webhook"
)

func (s *snapshot) requestView(r *query.Record) (view Request, err error) {
	request := r.Request
	view = Request{
		ID: request.ID.Request(), Source: request.Source, Status: request.Status, Reason: request.Reason,
		ReceivedAt: request.ReceivedAt, Method: request.Method, Size: request.Size,
	}
	if r.MayDiffer && r.ID == request.ID {
		view.Differs, err = s.rows.Differs(s.ctx, r.ID, 0)
	}
	return view, err
}

func (s *snapshot) eventView(r *query.Record) (Event, error) {
	mask, err := s.mask(r)
	if err != nil {
		return Event{}, err
	}
	event := &r.Event
	view := Event{
		ID: event.ID.Event(), EventID: redact.Name(mask, event.EventID), Source: event.Source, Type: redact.Name(mask, event.Type),
		ReceivedAt: event.ReceivedAt, Request: event.Request.Request(),
	}
	if view.Note, err = s.jqMessage(r, event.Note); err == nil && r.MayDiffer {
		view.Differs, err = s.rows.Differs(s.ctx, 0, event.ID)
	}
	return view, err
}

func (s *snapshot) deliveryView(r *query.Record) (Delivery, error) {
	event, err := s.eventView(r)
	if err != nil {
		return Delivery{}, err
	}
	d := &r.Delivery
	view := Delivery{
		ID: d.Key(), EventID: event.EventID, Event: event.ID, Source: event.Source, Type: event.Type,
		Rule: d.Rule, Destination: d.Destination, Status: d.Status, Attempts: d.Attempts, CreatedAt: d.ID.Time(),
	}
	if view.Reason, err = s.reason(r); err != nil || d.Status != webhook.Pending {
		return view, err
	}
	wait, err := s.waitOf(d)
	if view.Reason != "" {
		wait.reason += "; last attempt: " + view.Reason
	}
	view.WaitingFor, view.Reason = wait.what, wait.reason
	if !wait.until.IsZero() {
		view.NextAttemptAt = &wait.until
	}
	return view, err
}

func (s *snapshot) reason(r *query.Record) (string, error) {
	if r.Delivery.Unevaluated && r.Delivery.Status == webhook.Failed {
		return s.jqMessage(r, r.Delivery.Reason)
	}
	mask, err := s.mask(r)
	quotes := r.Delivery.Code.MayQuote(r.Delivery.Reason) && !r.Request.Erased
	if mask == nil || r.Delivery.Reason == "" || !s.access.Guarded && !quotes {
		return redact.Reason(mask, r.Delivery.Reason), err
	}
	o, err := s.open(r)
	if err != nil {
		return "", err
	}
	var out redact.Outgoing
	if quotes && o.Mask != nil {
		if out, err = s.outgoing(r); err != nil {
			return "", err
		}
	}
	return o.Problem(out, r.Delivery.Code, r.Delivery.Reason), nil
}
