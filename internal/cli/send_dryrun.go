package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"relay/internal/payload"
	"relay/internal/provider"
	"relay/internal/rules"
	"relay/internal/terminal"
	"relay/internal/webhook"
)

// rehearsal is what the relay would make of a request. A handshake has no plans.
type rehearsal struct {
	set   *rules.Set
	req   *webhook.Request
	body  *payload.Payload
	plans []webhook.Plan
}

// rehearse takes req through the steps of its arrival, all but the signature.
func rehearse(ctx context.Context, set *rules.Set, unsigned *provider.Provider, req webhook.Request) (rehearsal, error) {
	req.Header = req.Header.Clone()
	body, err := payload.Of(&req)
	if err != nil {
		return rehearsal{}, fmt.Errorf("read the payload: %w", err)
	}
	result := rehearsal{set: set, req: &req, body: body}
	set.Sources[req.Source].Provider.RemoveCredentials(&req)
	// With nothing to verify, only a handshake can fail.
	if reply, err := unsigned.Admit(&req, body, ""); reply == nil && err == nil {
		result.plans = set.Plan(ctx, &req, body)
	}
	return result, nil
}

// unmatched says why each rule that made no delivery did not. A when that fails makes a failed one.
func unmatched(ctx context.Context, explainer *rules.Explainer, plan webhook.Plan) (missed []unmatchedRule, err error) {
	verdicts, err := explainer.Explain(ctx, plan.Event)
	for _, v := range verdicts {
		if !v.Matched && !slices.ContainsFunc(plan.Deliveries, func(d webhook.Planned) bool { return d.Rule == v.Rule }) {
			missed = append(missed, unmatchedRule{v.Rule, v.Reason})
		}
	}
	return missed, err
}

type unmatchedRule struct {
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

type plannedEvent struct {
	EventID    string            `json:"event_id"`
	Type       string            `json:"type"`
	Note       string            `json:"note,omitempty"`
	Deliveries []plannedDelivery `json:"deliveries"`
	Unmatched  []unmatchedRule   `json:"unmatched,omitempty"`
}

type plannedDelivery struct {
	Rule        string                 `json:"rule"`
	Destination string                 `json:"destination"`
	Status      webhook.DeliveryStatus `json:"status"`
	Reason      string                 `json:"reason,omitempty"`
	Method      string                 `json:"method,omitempty"`
	URL         string                 `json:"url,omitempty"`
	Header      map[string][]string    `json:"headers,omitempty"`
	// Unchanged says that the body is the payload itself, and so is left out.
	Unchanged bool   `json:"unchanged"`
	Body      string `json:"body,omitempty"`
}

func (r rehearsal) describe(plan webhook.Plan) plannedEvent {
	event := plannedEvent{EventID: plan.Event.EventID, Type: plan.Event.Type, Note: plan.Event.Note, Deliveries: []plannedDelivery{}}
	for _, planned := range plan.Deliveries {
		d := plannedDelivery{Rule: planned.Rule, Destination: planned.Destination, Status: planned.Status, Reason: planned.Reason}
		if planned.Status == webhook.Pending {
			to := r.set.Destinations[planned.Destination]
			override := to.Kind().Carried(planned.Override, r.req.Method)
			d.Method, d.Header, d.Unchanged, d.Body = override.Method, override.Header, !override.Replaced, string(override.Body)
			d.URL = to.Target(override)
		}
		event.Deliveries = append(event.Deliveries, d)
	}
	return event
}

// print writes each event with its deliveries. A delivery that would fail is an error too.
func (r rehearsal) print(ctx context.Context, out io.Writer, asJSON bool) error {
	explainer, err := rules.NewExplainer(ctx, r.set.Conditions(), r.req, r.body)
	if err != nil {
		return err
	}
	var text terminal.Outline
	var verdict error
	if r.plans == nil && !asJSON {
		text.Line(0, "This is a handshake: the relay answers it, and delivers nothing.")
	}
	for _, plan := range r.plans {
		event := r.describe(plan)
		if event.Unmatched, err = unmatched(ctx, explainer, plan); err != nil {
			return err
		}
		if slices.ContainsFunc(event.Deliveries, func(d plannedDelivery) bool { return d.Status == webhook.Failed }) {
			verdict = errReported
		}
		if !asJSON {
			event.outline(&text)
		} else if err := terminal.JSON(out, event); err != nil {
			return err
		}
	}
	_, err = io.WriteString(out, text.String())
	return cmp.Or(err, verdict)
}

func (e plannedEvent) outline(text *terminal.Outline) {
	text.Line(0, "event %s, type %s", e.EventID, cmp.Or(e.Type, "unknown (see --type)"))
	if e.Note != "" {
		text.Line(1, "note: %s", e.Note)
	}
	if len(e.Deliveries) == 0 {
		text.Line(1, "no rule matches")
	}
	for _, rule := range e.Unmatched {
		text.Line(1, "rule %s does not match: %s", rule.Rule, rule.Reason)
	}
	for _, d := range e.Deliveries {
		if d.Status != webhook.Pending {
			text.Line(1, "rule %s to %s: %s: %s", d.Rule, d.Destination, d.Status, d.Reason)
			continue
		}
		text.Line(1, "rule %s to %s: %s", d.Rule, d.Destination, strings.TrimSpace(d.Method+" "+d.URL))
		for _, name := range slices.Sorted(maps.Keys(d.Header)) {
			text.Line(2, "%s: %s", name, strings.Join(d.Header[name], ", "))
		}
		if d.Unchanged {
			text.Line(2, "(the body, unchanged)")
		}
		text.Block(2, d.Body)
	}
}
