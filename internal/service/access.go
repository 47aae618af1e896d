package service

import (
	"context"
	"fmt"

	"relay/internal/auth"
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
		return fmt.Sprintf("%s has the role %s, and it takes the role %s to %s", a.Name, a.Role, p.Role, p.To)
	}
	return fmt.Sprintf("%s is limited to some sources, and so may not %s", a.Name, p.To)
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
