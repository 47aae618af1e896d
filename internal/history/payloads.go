package history

import (
	"fmt"
	"math"
	"net/http"
	"strings"

	"relay/internal/db"
	"relay/internal/payload"
	"relay/internal/rules"
	"relay/internal/transform"
	"relay/internal/webhook"
)

// opened is a request whose body has been read, and what must be hidden of it.
type opened struct {
	request *webhook.Request
	payload *payload.Payload
	// set knows the request's source, if any rules ever did.
	set  *rules.Set
	mask *transform.Mask

	// These are made when first needed, for all the events of a batch, which met the same rules.
	explainer *rules.Explainer
	redacted  *payload.Payload
}

func (q *inquiry) open(r *record) (*opened, error) {
	if q.opened != nil && q.opened.request.ID == r.request.ID {
		return q.opened, nil
	}
	set, err := q.rulesOf(r.request.Source)
	if err != nil {
		return nil, err
	}
	request, err := q.wholeRequest(r)
	if err != nil {
		return nil, err
	}
	p, err := payload.Of(request)
	if err != nil {
		// A body that was rejected as broken is shown as it came.
		if p, err = payload.New(nil, request.Body, math.MaxInt32); err != nil {
			return nil, err
		}
	}
	q.opened = &opened{request: request, payload: p, set: set, mask: set.Mask(q.ctx, request, p)}
	return q.opened, nil
}

// openEvent also returns the record's whole event, which is empty for a request.
func (q *inquiry) openEvent(r *record) (*opened, webhook.Event, error) {
	o, err := q.open(r)
	if err != nil {
		return nil, webhook.Event{}, err
	}
	event, err := q.wholeEvent(r)
	return o, event, err
}

// mask is for IDs, types and reasons. It opens a request only if its source has paths to redact.
func (q *inquiry) mask(r *record) (*transform.Mask, error) {
	set, err := q.rulesOf(r.request.Source)
	if err != nil {
		return nil, err
	}
	if source := set.Sources[r.request.Source]; source == nil || source.Redactor == nil {
		return set.SecretMask(r.request.Source), nil
	}
	o, err := q.open(r)
	if err != nil {
		return nil, err
	}
	return o.mask, nil
}

// rulesOf returns today's rules or, for a source that has left them, those that its last event met.
func (q *inquiry) rulesOf(source string) (*rules.Set, error) {
	if q.set.Sources[source] != nil {
		return q.set, nil
	}
	if set := q.recalled[source]; set != nil {
		return set, nil
	}
	var recorded []byte
	err := db.Each(q.ctx, q.db, db.Into(&recorded), `SELECT conditions FROM rulesets WHERE id =
		(SELECT ruleset FROM events WHERE source IN ($1, $1) ORDER BY source DESC, id DESC LIMIT 1)`, source)
	set := q.set
	if err == nil && recorded != nil {
		set, err = q.set.Recall(recorded, source)
	}
	q.recalled[source] = set
	return set, err
}

// subject returns what jq sees of a record, after redaction.
func (q *inquiry) subject(r *record) (*transform.Input, error) {
	o, event, err := q.openEvent(r)
	if err != nil {
		return nil, err
	}
	return o.subject(event), nil
}

func (o *opened) subject(event webhook.Event) *transform.Input {
	return o.mask.Input(o.set.Subject(o.request, o.payload, event))
}

// body returns an event's own part of a batch, or else the whole body.
func (o *opened) body(event webhook.Event) Body {
	body := Body{ContentType: transform.JSONType, Redacted: o.mask != nil}
	if event.Item != nil {
		body.Data = o.mask.Bytes(event.Item)
		return body
	}
	if body.Data = o.mask.Body(o.payload); o.mask == nil {
		body.ContentType = o.request.Header.Get("Content-Type")
	}
	if body.Data == nil {
		body.Data = []byte{}
	}
	return body
}

// shownRequest returns the request without its body, and with the redacted values hidden.
func (o *opened) shownRequest() *webhook.Request {
	shown := *o.request
	shown.Body, shown.Header = nil, http.Header{}
	shown.Path, shown.Query = o.mask.Text(shown.Path), o.mask.Text(shown.Query)
	for name, values := range o.request.Header {
		for _, value := range values {
			shown.Header[name] = append(shown.Header[name], hide(o.mask, value))
		}
	}
	return &shown
}

// explain returns the verdicts of the rules that an event met, or why there are none.
func (q *inquiry) explain(o *opened, event webhook.Event) (verdicts []Verdict, unexplained string, err error) {
	verdicts = []Verdict{}
	if o.request.Erased {
		return verdicts, "the payload was erased", nil
	}
	recorded, known := q.conditions[event.Ruleset]
	if !known {
		if err := db.Each(q.ctx, q.db, db.Into(&recorded), `SELECT conditions FROM rulesets WHERE id = $1`, event.Ruleset); err != nil {
			return nil, "", err
		}
		q.conditions[event.Ruleset] = recorded
	}
	if recorded == nil {
		return verdicts, "the rules of that time are not stored", nil
	}
	if o.explainer == nil {
		if o.explainer, err = rules.NewExplainer(q.ctx, recorded, o.request, o.payload); err != nil {
			return verdicts, fmt.Sprint(err), q.ctx.Err()
		}
	}
	given, err := o.explainer.Explain(q.ctx, event)
	if err != nil {
		return verdicts, fmt.Sprint(err), q.ctx.Err()
	}
	for _, verdict := range given {
		verdict.Reason = hideInReason(o.mask, verdict.Reason)
		if condition, message, failed := strings.Cut(verdict.Reason, " failed: "); failed {
			verdict.Reason = condition + " failed: " + o.hideInError(event, message)
		}
		verdicts = append(verdicts, Verdict(verdict))
	}
	return verdicts, "", nil
}
