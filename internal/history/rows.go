package history

import (
	"relay/internal/webhook"
)

func (q *inquiry) requestView(r *record) (Request, error) {
	request := r.request
	return Request{
		ID: request.ID.Request(), Source: request.Source, Status: request.Status, Reason: request.Reason,
		ReceivedAt: request.ReceivedAt, Method: request.Method, Size: request.Size,
	}, nil
}

func (q *inquiry) eventView(r *record) (Event, error) {
	mask, err := q.mask(r)
	if err != nil {
		return Event{}, err
	}
	event := &r.event
	note, err := q.jqMessage(r, event.Note)
	return Event{
		ID: event.ID.Event(), EventID: hide(mask, event.EventID), Source: event.Source, Type: hide(mask, event.Type),
		ReceivedAt: event.ReceivedAt, Request: event.Request.Request(), Note: note,
	}, err
}

func (q *inquiry) deliveryView(r *record) (Delivery, error) {
	event, err := q.eventView(r)
	if err != nil {
		return Delivery{}, err
	}
	d := &r.delivery
	view := Delivery{
		ID: d.Key(), EventID: event.EventID, Event: event.ID, Source: event.Source, Type: event.Type,
		Rule: d.Rule, Destination: d.Destination, Status: d.Status, Attempts: d.Attempts, CreatedAt: d.ID.Time(),
	}
	if view.Reason, err = q.reason(r); err != nil || d.Status != webhook.Pending {
		return view, err
	}
	wait, err := q.waitOf(d)
	if view.Reason != "" {
		wait.reason += "; last attempt: " + view.Reason
	}
	view.WaitingFor, view.Reason = wait.what, wait.reason
	if !wait.until.IsZero() {
		view.NextAttemptAt = &wait.until
	}
	return view, err
}

func (q *inquiry) reason(r *record) (string, error) {
	if r.delivery.Unevaluated && r.delivery.Status == webhook.Failed {
		return q.jqMessage(r, r.delivery.Reason)
	}
	mask, err := q.mask(r)
	return hideInReason(mask, r.delivery.Reason), err
}
