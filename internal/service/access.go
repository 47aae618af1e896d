package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"relay/internal/auth"
	"relay/internal/history"
	"relay/internal/throttle"
)

// ForbiddenError says that an actor lacks a permission.
type ForbiddenError struct {
	Actor      auth.Actor
	Permission auth.Permission
}

func (e ForbiddenError) Error() string {
	a, p := e.Actor, e.Permission
	switch {
	case p.Role == "":
		return "this names no role, so nobody may use it"
	case !a.Role.Includes(p.Role):
		return fmt.Sprintf("it takes at least the role %s to %s, and %s has the role %s", p.Role, p.To, a.Name, a.Role)
	}
	return fmt.Sprintf("a key that is limited to some sources, as %s is, may not %s", a.Name, p.To)
}

// Authorize is the one check, which every route and every operation makes first. It returns the context's actor,
// or else records a refusal. target is what the audit trail then names, so it must hold no text of a search.
func (s *Service) Authorize(ctx context.Context, needs auth.Permission, target string) (auth.Actor, error) {
	switch actor := auth.ActorOf(ctx); {
	case actor.May(needs):
		return actor, nil
	case actor.Name == "":
		return auth.Actor{}, ErrCredentials
	default:
		refusal := ForbiddenError{actor, needs}
		s.RecordRefusal(ctx, actor, target, refusal.Error())
		return auth.Actor{}, refusal
	}
}

// authorizeSource also refuses a source outside the actor's limit, whether or not there is one of that name. "" names none.
func (s *Service) authorizeSource(ctx context.Context, needs auth.Permission, source string) (auth.Actor, error) {
	actor, err := s.Authorize(ctx, needs, source)
	if err == nil && source != "" && !actor.Sees(source) {
		return s.Authorize(ctx, auth.ReachOtherSources, source)
	}
	return actor, err
}

// authorizeFilter checks all that a filter asks for.
func (s *Service) authorizeFilter(ctx context.Context, needs auth.Permission, filter history.Filter) (auth.Actor, error) {
	actor, err := s.authorizeSource(ctx, needs, filter.Source)
	if err == nil && filter.Unredacted {
		return s.Authorize(ctx, auth.MatchRedacted, cmp.Or(filter.Source, allSources))
	}
	return actor, err
}

const allSources = "all sources"

func accessOf(actor auth.Actor) history.Access {
	return history.Access{Sources: actor.Sources, Guarded: !actor.May(auth.MatchRedacted), NoCatchTokens: !actor.May(auth.Catch)}
}

// throttles bound the work of everyone but admins without a source limit. Searches have
// slots of their own, so that a slow one keeps nobody from the other pages.
type throttles struct{ reads, searches *throttle.Throttle }

func newThrottles() throttles {
	quarter := max(runtime.GOMAXPROCS(0)/4, 1)
	// Deliveries read from the same small pool of connections.
	return throttles{reads: throttle.New(2), searches: throttle.New(min(quarter, 2))}
}

// throttled runs work within one of the [throttles], unless the actor is exempt.
func throttled[Out any](ctx context.Context, within *throttle.Throttle, actor auth.Actor, work func(context.Context) (Out, error)) (out Out, err error) {
	if actor.Role == auth.Admin && !actor.Limited() {
		return work(ctx)
	}
	err = within.Do(ctx, actor.Name, func(ctx context.Context) (err error) {
		out, err = work(ctx)
		return err
	})
	return out, err
}

// read runs a question that any role may ask, on what the actor may see.
func read[Out any](ctx context.Context, s *Service, ask func(context.Context, *history.Reader) (Out, error)) (out Out, err error) {
	actor, err := s.Authorize(ctx, auth.Read, "history")
	if err != nil {
		return out, err
	}
	return throttled(ctx, s.throttles.reads, actor, func(ctx context.Context) (Out, error) { return ask(ctx, s.history.For(accessOf(actor))) })
}

// maxSearchTime ends a page of a search, or a trial, whose jq is slow many times over.
const maxSearchTime = 15 * time.Second

var errSearchTooSlow = history.Invalid("the jq has run for %v without an answer: make it cheaper", maxSearchTime)

// search is [read] for a question that runs the actor's own jq, or looks through payloads.
func search[Out any](ctx context.Context, s *Service, actor auth.Actor, ask func(context.Context, *history.Reader) (Out, error)) (Out, error) {
	return throttled(ctx, s.throttles.searches, actor, func(ctx context.Context) (Out, error) {
		ctx, cancel := context.WithTimeoutCause(ctx, maxSearchTime, errSearchTooSlow)
		defer cancel()
		out, err := ask(ctx, s.history.For(accessOf(actor)))
		if err != nil && errors.Is(context.Cause(ctx), errSearchTooSlow) {
			err = errSearchTooSlow
		}
		return out, err
	})
}
