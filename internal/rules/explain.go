package rules

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"relay/internal/payload"
	"relay/internal/transform"
	"relay/internal/webhook"
)

// Verdict says why a rule did or did not match an event.
type Verdict struct {
	Rule    string `json:"rule"`
	Matched bool   `json:"matched"`
	// Reason names the condition that decided, and what it gave. Only a jq
	// error in it can quote the payload, with the redacted values hidden.
	Reason string `json:"reason"`
}

// conditions is as much of a Set as explains its matches. It is stored, so it holds no secret.
type conditions struct {
	Sources map[string]sourceConditions `json:"sources"`
	Rules   []ruleConditions            `json:"rules"`
}

type sourceConditions struct {
	TypeParents bool     `json:"type_parents,omitempty"`
	Unwrap      string   `json:"unwrap,omitempty"`
	Split       string   `json:"split,omitempty"`
	Redact      []string `json:"redact,omitempty"`
}

type ruleConditions struct {
	Name    string   `json:"name"`
	Sources []string `json:"sources"`
	Events  []string `json:"events,omitempty"`
	When    string   `json:"when,omitempty"`
}

// Conditions returns what [Explain] needs of these rules, to be stored under [Set.Ruleset].
func (s *Set) Conditions() []byte { return s.conditions }

func recordConditions(s *Set) (text []byte, ruleset int64) {
	record := conditions{Sources: map[string]sourceConditions{}}
	for name, source := range s.Sources {
		record.Sources[name] = sourceConditions{source.TypeParents, source.Unwrap, source.Split.String(), source.Redactor.Paths()}
	}
	for _, rule := range s.Rules {
		record.Rules = append(record.Rules, ruleConditions{rule.Name, rule.Sources, rule.Events, rule.When.String()})
	}
	text, _ = json.Marshal(record) // Strings and booleans always have a spelling.
	sum := sha256.Sum256(text)
	return text, int64(binary.BigEndian.Uint64(sum[:])>>1 | 1)
}

// Explain returns a verdict for each rule that took events from the event's
// source, under the conditions that [Set.Conditions] once gave.
func Explain(ctx context.Context, recorded []byte, req *webhook.Request, p *payload.Payload, event webhook.Event) ([]Verdict, error) {
	explainer, err := NewExplainer(ctx, recorded, req, p)
	if err != nil {
		return nil, err
	}
	return explainer.Explain(ctx, event)
}

// Explainer is [Explain] for the events of one request, which it splits and masks only once.
type Explainer struct {
	arrival *arrival
	rules   []ruleConditions
	mask    *transform.Mask
}

// NewExplainer takes what [Set.Conditions] gave when the request arrived.
func NewExplainer(ctx context.Context, recorded []byte, req *webhook.Request, p *payload.Payload) (*Explainer, error) {
	source, rules, err := restore(recorded, req.Source)
	if err != nil {
		return nil, err
	}
	arrival := source.receive(req, p)
	return &Explainer{arrival, rules, arrival.mask(ctx)}, nil
}

// Explain gives the verdict of each rule of the request's source on one of its events.
func (e *Explainer) Explain(ctx context.Context, event webhook.Event) ([]Verdict, error) {
	source, in := e.arrival.source, e.arrival.input(&event)
	in.Budget = &transform.Budget{Left: MaxPlanTime}

	verdicts := []Verdict{}
	for _, rule := range e.rules {
		if slices.Contains(rule.Sources, source.Name) {
			matched, reason := rule.judge(ctx, in, e.mask, event.Type, source.TypeParents)
			verdicts = append(verdicts, Verdict{rule.Name, matched, reason})
		}
	}
	return verdicts, ctx.Err()
}

// restore returns one recorded source, and all the recorded rules.
func restore(recorded []byte, name string) (*Source, []ruleConditions, error) {
	var record conditions
	if err := json.Unmarshal(recorded, &record); err != nil {
		return nil, nil, fmt.Errorf("read the stored rules: %w", err)
	}
	c := record.Sources[name]
	source := &Source{Name: name, TypeParents: c.TypeParents, Unwrap: c.Unwrap}
	var splitErr, redactErr error
	if c.Split != "" {
		source.Split, splitErr = transform.Compile(c.Split)
	}
	source.Redactor, redactErr = transform.NewRedactor(c.Redact...)
	if err := errors.Join(splitErr, redactErr); err != nil {
		return nil, nil, fmt.Errorf("compile the stored source %s: %w", name, err)
	}
	return source, record.Rules, nil
}

func (c ruleConditions) judge(ctx context.Context, in *transform.Input, mask *transform.Mask, eventType string, parents bool) (matched bool, reason string) {
	patterns := strings.Join(c.Events, ", ")
	switch {
	case !takes(c.Events, eventType, parents):
		return false, fmt.Sprintf("the type %q is not among its events: %s", eventType, patterns)
	case c.When == "" && patterns == "":
		return true, "it takes every event"
	case c.When == "":
		return true, fmt.Sprintf("the type %q is among its events: %s", eventType, patterns)
	}
	var gave string
	when, err := transform.Compile(c.When)
	if err == nil {
		matched, gave, err = when.Judge(ctx, in)
	}
	if err != nil {
		return false, fmt.Sprintf("when: %s failed: %s", strings.TrimSpace(c.When), mask.Text(err.Error()))
	}
	return matched, fmt.Sprintf("when: %s gave %s", strings.TrimSpace(c.When), gave)
}
