package history

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"relay/internal/backoff"
	"relay/internal/redact"
	"relay/internal/rules"
	"relay/internal/transform"
	"relay/internal/webhook"
)

const maxTrialOutputs = 20

// Trial is a rule to try on a stored event. Nothing is stored or sent.
type Trial struct {
	// ID names an event, or a request or delivery of one. Of a batch's request, the first event is taken.
	ID string `json:"id"`
	// Rule, if set, names the rule to start from. Its keys that are not given here stay as they are.
	Rule      string `json:"rule,omitempty"`
	When      string `json:"when,omitempty"`
	Transform string `json:"transform,omitempty"`
	// Events replaces the rule's events. An empty list takes every type.
	Events []string `json:"events,omitzero"`
	// Request replaces the rule's request. An empty text removes it.
	Request *string `json:"request,omitempty"`
	// SourceID is the id of the source that is made for a catch URL's capture. The default suits the payload.
	SourceID *string `json:"source_id,omitempty"`
	// SourceType is that source's type.
	SourceType *string `json:"source_type,omitempty"`
}

// TrialResult is what a [Trial] gives on the redacted payload.
type TrialResult struct {
	// Tried is the trial with its defaults filled in.
	Tried Trial `json:"tried"`
	// EventID and Type are those that the rule saw.
	EventID string `json:"event_id"`
	Type    string `json:"type"`
	// Redacted says that the rule saw [hidden] in place of some values.
	Redacted bool `json:"redacted"`

	// Matched says that the rule would make a delivery, which is a failed one if there is a Problem.
	Matched bool `json:"matched"`
	// Passed says that the rule's source or events pass over this event, whatever when gives.
	Passed bool `json:"passed"`
	// Gave says what when gave, and is "" without one.
	Gave string `json:"gave"`
	// FalsePart is the first part of a when "A and B and …" that does not hold.
	FalsePart string `json:"false_part,omitempty"`
	// Problem is a fault in one of the programs, or in running it.
	Problem string `json:"problem"`
	// Outputs are the first bodies that the transform gives. Without a match, they are those that a match would give.
	Outputs     []Content `json:"outputs"`
	MoreOutputs int       `json:"more_outputs"`
	// Request is JSON with the method, path, query and headers that the rule's request gave.
	Request string `json:"request,omitempty"`
	// OrderKey is JSON with what the rule's order.key gave.
	OrderKey string `json:"order_key,omitempty"`

	// Rule is the whole rule as YAML, to paste under "rules:".
	Rule string `json:"rule"`
	// Source is YAML to paste under "sources:", for a capture that has no source yet.
	Source string `json:"source,omitempty"`
	// Test is a file for `relay test`, which passes once the rules have Rule. Untested says why there is none.
	Test     string `json:"test"`
	Untested string `json:"untested"`
}

// A sample is what a rule is tried on.
type sample struct {
	request *redact.Request
	source  *rules.Source
	event   webhook.Event
}

// Try runs a trial with the evaluator that arrivals meet. A fault in its jq is part of the result, and no error.
func (r *Reader) Try(ctx context.Context, trial Trial) (TrialResult, error) {
	s, result := r.snapshot(ctx), TrialResult{Tried: trial, Outputs: []Content{}}
	found, err := s.findWhole(trial.ID)
	if err != nil {
		return result, err
	}
	var on sample
	if on.request, on.event, err = s.openEvent(found); err != nil {
		return result, err
	}
	result.Redacted = on.request.Mask != nil
	if on.event.ID == 0 {
		if err := r.identify(s, &on, &result); err != nil || result.Problem != "" {
			return result, err
		}
	}
	name, mask := on.request.Stored.Source, on.request.Mask
	on.source = cmp.Or(on.request.Rules.Sources[name], &rules.Source{Name: name})
	result.EventID, result.Type = redact.Name(mask, on.event.EventID), redact.Name(mask, on.event.Type)

	rule, err := s.ruleToTry(trial.Rule, name, result.Type)
	if err != nil {
		return result, err
	}
	if err := result.Tried.edit(rule); err != nil {
		result.Problem = err.Error()
		return result, nil
	}
	if result.run(ctx, rule, on); ctx.Err() != nil {
		return result, ctx.Err()
	}
	return result, s.export(&result, rule, on)
}

// ruleToTry returns a copy of the named rule, or else a new rule for events of one type.
func (s *snapshot) ruleToTry(name, source, eventType string) (*rules.Rule, error) {
	if name != "" {
		if rule := s.share().Rule(name); rule != nil {
			return new(*rule), nil
		}
		return nil, NotFound("the rules have no rule %q", name)
	}
	name = unusedName("new-rule", func(name string) bool { return s.set.Rule(name) != nil || s.set.Destinations[name] != nil })
	rule := &rules.Rule{Name: name, Sources: []string{source}, IDField: rules.DefaultIDField, To: []string{name}, ToURL: true, Retry: backoff.Default}
	if eventType != "" && !strings.Contains(eventType, webhook.Hidden) {
		rule.Events = []string{eventType}
	}
	if i := slices.IndexFunc(s.set.Rules, func(r *rules.Rule) bool { return slices.Contains(r.Sources, source) && !r.ToURL }); i >= 0 {
		rule.To, rule.ToURL = s.set.Rules[i].To[:1], false
	}
	return rule, nil
}

func unusedName(wanted string, taken func(string) bool) string {
	name := wanted
	for n := 2; taken(name); n++ {
		name = fmt.Sprintf("%s-%d", wanted, n)
	}
	return name
}

// edit puts the trial's keys into the rule, and takes from it those that the trial leaves out.
func (t *Trial) edit(rule *rules.Rule) error {
	if t.Events == nil {
		t.Events = append([]string{}, rule.Events...)
	}
	t.Request = cmp.Or(t.Request, new(rule.Request.String()))
	rule.Events = t.Events
	err := cmp.Or(compileInto(&rule.When, "when", t.When), compileInto(&rule.Transform, "transform", t.Transform), compileInto(&rule.Request, "request", *t.Request))
	if rule.Transform == nil {
		rule.ContentType = "" // a rules file may not have it alone
	}
	return err
}

func compileInto(program **transform.Program, key, text string) (err error) {
	*program = nil
	if text = strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n")); text == "" {
		return nil
	}
	if *program, err = transform.Compile(text); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

func (t *TrialResult) run(ctx context.Context, rule *rules.Rule, on sample) {
	in, event := on.request.Subject(on.event), on.event
	event.EventID, event.Item = t.EventID, on.request.Mask.Bytes(event.Item)

	var planned []webhook.Planned
	if t.Passed = !rule.Takes(on.source, on.event.Type); !t.Passed {
		planned = rule.Try(ctx, in, event)
	}
	t.Matched = len(planned) > 0
	if rule.When != nil && !t.Passed {
		if _, gave, err := rule.When.Judge(ctx, in); err == nil {
			t.Gave = gave
		}
		if !t.Matched {
			t.FalsePart = rule.When.FalsePart(ctx, in)
		}
	}
	if !t.Matched {
		// A transform is often written before its condition fits, so its outputs are still of use.
		unconditional := *rule
		unconditional.When = nil
		planned = unconditional.Try(ctx, in, event)
	}
	switch first := planned[0]; {
	case first.Status == webhook.Failed && t.Matched:
		t.Problem = first.Reason
	case first.Status == webhook.Pending:
		t.describe(rule, planned)
	}
}

func (t *TrialResult) describe(rule *rules.Rule, planned []webhook.Planned) {
	if order := planned[0].Order; order != nil {
		t.OrderKey = order.Key
	}
	if first := planned[0].Override; rule.Request != nil {
		head, _ := json.Marshal(webhook.Override{Method: first.Method, Path: first.Path, Query: first.Query, Header: first.Header}) // strings only
		t.Request = string(head)
	}
	if rule.Transform == nil {
		return
	}
	t.MoreOutputs = max(0, len(planned)-maxTrialOutputs)
	for _, delivery := range planned[:len(planned)-t.MoreOutputs] {
		t.Outputs = append(t.Outputs, preview(Body{Data: delivery.Override.Body, ContentType: delivery.Override.ContentType}))
	}
}
