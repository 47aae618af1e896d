package history

import (
	"fmt"
	"strings"

	"relay/internal/redact"
	"relay/internal/rules"
	"relay/internal/store/query"
	"relay/internal/transform"
	"relay/internal/webhook"
)

// open reads a record's whole request, and finds what to hide of it.
func (s *snapshot) open(r *query.Record) (*redact.Request, error) {
	if s.opened != nil && s.opened.Stored.ID == r.Request.ID {
		return s.opened, nil
	}
	set, err := s.rulesOf(r.Request.Source)
	if err != nil {
		return nil, err
	}
	request, err := s.rows.WholeRequest(s.ctx, r)
	if err != nil {
		return nil, err
	}
	s.opened, err = redact.Open(s.ctx, set, request)
	if s.explainer = nil; err == nil && s.access.Guarded {
		err = s.opened.Guard(s.ctx)
	}
	return s.opened, err
}

// openEvent also returns the record's whole event, which is empty for a request.
func (s *snapshot) openEvent(r *query.Record) (*redact.Request, webhook.Event, error) {
	o, err := s.open(r)
	if err != nil {
		return nil, webhook.Event{}, err
	}
	event, err := s.rows.WholeEvent(s.ctx, r)
	return o, event, err
}

// mask is for IDs, types and reasons. It opens a request only if its source has paths to redact.
func (s *snapshot) mask(r *query.Record) (*transform.Mask, error) {
	set, err := s.rulesOf(r.Request.Source)
	if err != nil {
		return nil, err
	}
	if source := set.Sources[r.Request.Source]; source == nil || source.Redactor == nil {
		return set.SecretMask(r.Request.Source), nil
	}
	o, err := s.open(r)
	if err != nil {
		return nil, err
	}
	return o.Mask, nil
}

// rulesOf returns today's rules or, for a source that has left them, those that its last event met.
func (s *snapshot) rulesOf(source string) (*rules.Set, error) {
	if s.set.Sources[source] != nil {
		return s.set, nil
	}
	if set := s.recalled[source]; set != nil {
		return set, nil
	}
	recorded, err := s.rows.LastConditions(s.ctx, source)
	set := s.set
	if err == nil && recorded != nil {
		set, err = s.set.Recall(recorded, source)
	}
	s.recalled[source] = set
	return set, err
}

// subject returns what the search's jq sees of a record.
func (s *search) subject(r *query.Record) (*transform.Input, error) {
	o, event, err := s.openEvent(r)
	if err != nil {
		return nil, err
	}
	return s.input(o, event), nil
}

func (s *search) input(o *redact.Request, event webhook.Event) *transform.Input {
	if s.asked.Unredacted {
		return o.UnredactedSubject(event)
	}
	return o.Subject(event)
}

// explain returns the verdicts of the rules that an event met, or why there are none.
func (s *snapshot) explain(o *redact.Request, event webhook.Event) (verdicts []Verdict, unexplained string, err error) {
	verdicts = []Verdict{}
	if o.Stored.Erased {
		return verdicts, "the payload was erased", nil
	}
	recorded, known := s.conditions[event.Ruleset]
	if !known {
		if recorded, err = s.rows.Conditions(s.ctx, event.Ruleset); err != nil {
			return nil, "", err
		}
		s.conditions[event.Ruleset] = recorded
	}
	if recorded == nil {
		return verdicts, "the rules of that time are not stored", nil
	}
	if s.explainer == nil {
		if s.explainer, err = rules.NewExplainer(s.ctx, recorded, o.Stored, o.Payload); err != nil {
			return verdicts, fmt.Sprint(err), s.ctx.Err()
		}
	}
	given, err := s.explainer.Explain(s.ctx, event)
	if err != nil {
		return verdicts, fmt.Sprint(err), s.ctx.Err()
	}
	for _, verdict := range given {
		verdict.Reason = redact.Reason(o.Mask, verdict.Reason)
		if condition, message, failed := strings.Cut(verdict.Reason, " failed: "); failed {
			verdict.Reason = condition + " failed: " + o.JQError(event, message)
		}
		verdicts = append(verdicts, Verdict(verdict))
	}
	return verdicts, "", nil
}

// jqMessage masks an event's note, or the reason of a delivery that its rule could not make.
func (s *snapshot) jqMessage(r *query.Record, message string) (string, error) {
	if mask, err := s.mask(r); mask == nil || message == "" {
		return message, err
	}
	o, event, err := s.openEvent(r)
	if err != nil {
		return "", err
	}
	return o.JQError(event, message), nil
}

// outgoing returns what a record's delivery sends.
func (s *snapshot) outgoing(r *query.Record) (redact.Outgoing, error) {
	override, err := s.rows.Override(s.ctx, r.Delivery.ID)
	if err != nil {
		return redact.Outgoing{}, err
	}
	return s.outgoingAs(r, override)
}

// outgoingAs returns what a record's event would send with an override.
func (s *snapshot) outgoingAs(r *query.Record, override *webhook.Override) (redact.Outgoing, error) {
	o, event, err := s.openEvent(r)
	if err != nil {
		return redact.Outgoing{}, err
	}
	return o.Outgoing(s.ctx, s.set, event, override)
}
