package rules

import (
	"context"
	"errors"
	"iter"
	"math"
	"slices"
	"time"

	"relay/internal/payload"
	"relay/internal/transform"
	"relay/internal/webhook"
)

// These limit the planning while a sender waits. Events past a limit are deferred, so no limit fails a delivery.
const (
	// MaxPlanDeliveries counts skipped and failed deliveries too.
	MaxPlanDeliveries = 1000
	// MaxPlanBytes is the size of the bodies and requests that rules make, once for each destination.
	MaxPlanBytes = 4 << 20
	maxPlanTime  = 500 * time.Millisecond
	maxPlanWait  = 100 * time.Millisecond
)

// maxIdentityWait is how long split, type and id may wait for slots. Some providers never retry, so it beats refusing at once.
const maxIdentityWait = 2 * time.Second

// ErrBusy says that other jq programs kept a request's events from being identified in time.
var ErrBusy = transform.ErrBusy

// Plan returns the events of a verified request, at least one, and all that the rules make of each,
// however long that takes. It cannot fail: a fault becomes a note or a failed delivery.
// It does no I/O, and the end of ctx does not stop it.
func (s *Set) Plan(ctx context.Context, req *webhook.Request, p *payload.Payload) []webhook.Plan {
	arrival := s.source(req.Source).receive(req, p)
	plans, _ := s.plan(ctx, arrival, &transform.Budget{Wait: forever}, &planner{deliveries: unlimited, bytes: unlimited})
	return plans
}

// Identify is [Set.Plan] without the deliveries, for a caller that takes those an event at a time from [Set.Replan].
func (s *Set) Identify(ctx context.Context, req *webhook.Request, p *payload.Payload) []webhook.Plan {
	plans, _, _ := s.source(req.Source).receive(req, p).identifyAll(context.WithoutCancel(ctx), &transform.Budget{Wait: forever})
	return plans
}

// PlanArrival is [Set.Plan] within a small budget, for a request that is about to be stored. The first event that
// passes the budget and all after it are Deferred, for [Set.Expand]. The only error is [ErrBusy].
func (s *Set) PlanArrival(ctx context.Context, req *webhook.Request, p *payload.Payload) ([]webhook.Plan, error) {
	return s.plan(ctx, s.source(req.Source).receive(req, p), &transform.Budget{Wait: maxIdentityWait}, arrivalPlanner())
}

// PlanLate is [Set.PlanArrival] where no sender waits, so it is never too busy.
func (s *Set) PlanLate(ctx context.Context, req *webhook.Request, p *payload.Payload) []webhook.Plan {
	plans, _ := s.plan(ctx, s.source(req.Source).receive(req, p), &transform.Budget{Wait: forever}, arrivalPlanner())
	return plans
}

const (
	forever   = 100 * 365 * day
	unlimited = math.MaxInt
)

func arrivalPlanner() *planner {
	return &planner{deliveries: MaxPlanDeliveries, bytes: MaxPlanBytes, time: &transform.Budget{Deadline: time.Now().Add(maxPlanTime), Wait: maxPlanWait}}
}

func (s *Set) plan(ctx context.Context, a *arrival, identity *transform.Budget, planner *planner) ([]webhook.Plan, error) {
	ctx = context.WithoutCancel(ctx)
	plans, first, err := a.identifyAll(ctx, identity)
	if err != nil {
		return nil, err
	}
	var deferred *webhook.Deferral
	for i := range plans {
		plan := &plans[i]
		plan.Event.Ruleset = s.Ruleset
		rules := s.candidates(a.source, plan.Event.Type)
		if deferred == nil {
			in := first
			if i > 0 {
				in = a.input(&plan.Event)
			}
			var fits bool
			if plan.Deliveries, fits = planner.take(ctx, rules, in, &plan.Event); fits {
				continue
			}
			deferred = &webhook.Deferral{Rules: s.conditions}
		}
		plan.Deferred, plan.Deferral = true, deferred
		if i == 0 || !plans[i-1].Deferred || plans[i-1].Event.Type != plan.Event.Type {
			deferred.Ordered = addOrdered(deferred.Ordered, rules)
		}
	}
	return plans, nil
}

// addOrdered adds the destinations of the rules that keep an order.
func addOrdered(destinations []string, rules iter.Seq[*Rule]) []string {
	for rule := range rules {
		if rule.Order == nil {
			continue
		}
		for _, name := range rule.To {
			if i, found := slices.BinarySearch(destinations, name); !found {
				destinations = slices.Insert(destinations, i, name)
			}
		}
	}
	return destinations
}

// planner keeps count of what is left for one request.
type planner struct {
	time              *transform.Budget
	deliveries, bytes int
}

// take returns all of an event's deliveries, or none if they do not fit.
func (p *planner) take(ctx context.Context, rules iter.Seq[*Rule], in *transform.Input, event *webhook.Event) (planned []webhook.Planned, fits bool) {
	if in.Budget = p.time; p.time.Spent() {
		return nil, false
	}
	for rule := range rules {
		if p.time != nil && p.time.Overrun && rule.usesJQ() {
			return nil, false
		}
		result := rule.apply(ctx, in, event)
		if !result.matched {
			continue
		}
		if errors.Is(result.err, transform.ErrBusy) || errors.Is(result.err, transform.ErrDeadline) {
			return nil, false
		}
		for _, delivery := range result.deliveries(rule, webhook.Position{}) {
			if p.deliveries, p.bytes = p.deliveries-1, p.bytes-delivery.Size(); p.deliveries < 0 || p.bytes < 0 {
				return nil, false
			}
			planned = append(planned, delivery)
		}
	}
	return planned, true
}

// Replan runs these rules on a stored event, which keeps its ID and type. Only
// the limits of each program apply, and the end of ctx does not stop it.
func (s *Set) Replan(ctx context.Context, req *webhook.Request, p *payload.Payload, event webhook.Event) (planned []webhook.Planned) {
	for _, delivery := range s.Expand(context.WithoutCancel(ctx), req, p, event, webhook.Position{}) {
		planned = append(planned, delivery)
	}
	return planned
}

// Expand gives a stored event's deliveries from a position on, each with its own position. It evaluates a rule only when
// it gets there, and waits for slots as long as it takes. If ctx ends, it stops early, so check that afterwards.
func (s *Set) Expand(ctx context.Context, req *webhook.Request, p *payload.Payload, event webhook.Event, from webhook.Position) iter.Seq2[webhook.Position, webhook.Planned] {
	in := s.Subject(req, p, event)
	return s.expand(req.Source, event.Type, from, func(rule *Rule) (outcome, bool) {
		result := rule.apply(ctx, in, &event)
		return result, ctx.Err() == nil
	})
}

// SetAside is [Set.Expand] for an event that cannot be evaluated. It runs no jq, and fails a delivery on each route that takes the event's type.
func (s *Set) SetAside(event webhook.Event, from webhook.Position, cause error) iter.Seq2[webhook.Position, webhook.Planned] {
	return s.expand(event.Source, event.Type, from, func(*Rule) (outcome, bool) { return outcome{matched: true, err: cause}, true })
}

func (s *Set) expand(source, eventType string, from webhook.Position, apply func(*Rule) (result outcome, goOn bool)) iter.Seq2[webhook.Position, webhook.Planned] {
	return func(yield func(webhook.Position, webhook.Planned) bool) {
		at := from
		for place, rule := range slices.Collect(s.candidates(s.source(source), eventType)) {
			if place < from.Rule {
				continue
			} else if place > from.Rule {
				at = webhook.Position{Rule: place}
			}
			result, goOn := apply(rule)
			if !goOn {
				return
			}
			for position, delivery := range result.deliveries(rule, at) {
				if !yield(position, delivery) {
					return
				}
			}
		}
	}
}
