package service

import (
	"cmp"
	"context"

	"relay/internal/audit"
	"relay/internal/auth"
	"relay/internal/health"
	"relay/internal/history"
	"relay/internal/store"
)

// Status returns what needs attention, and the state of the destinations, the sources and the nodes.
func (s *Service) Status(ctx context.Context) (health.Status, error) {
	actor, err := s.Authorize(ctx, auth.Read, "status")
	if err != nil {
		return health.Status{}, err
	}
	return throttled(ctx, s.throttles.reads, actor, func(ctx context.Context) (health.Status, error) {
		status, err := s.health.Status(ctx)
		if err == nil && actor.Limited() {
			share := accessOf(actor).ShareOf(s.rules.Current())
			sendsTo := func(name string) bool { return share.Destinations[name] != nil }
			status, err = s.health.Within(ctx, status, health.Limit{Sources: actor.Sources, SendsTo: sendsTo, Owns: share.OwnsDestination})
		}
		return status, err
	})
}

// Destination returns the state of one of the destinations that [Service.Status] lists.
func (s *Service) Destination(ctx context.Context, name string) (health.Destination, error) {
	status, err := s.Status(ctx)
	if err != nil {
		return health.Destination{}, err
	}
	found, err := status.Destination(name)
	if err != nil && !status.Incomplete {
		err = history.NotFound("%w", err)
	}
	return found, err
}

// Traffic counts requests, attempts and latency over a period, which is the last hour if it is "".
func (s *Service) Traffic(ctx context.Context, period string) (history.Traffic, error) {
	return read(ctx, s, func(ctx context.Context, r *history.Reader) (history.Traffic, error) {
		return r.Traffic(ctx, orDefault(period))
	})
}

// SourceTraffic is [Service.Traffic] of one source.
func (s *Service) SourceTraffic(ctx context.Context, period, name string) (history.Traffic, error) {
	if _, err := s.authorizeSource(ctx, auth.Read, name); err != nil {
		return history.Traffic{}, err
	}
	return read(ctx, s, func(ctx context.Context, r *history.Reader) (history.Traffic, error) {
		return r.SourceTraffic(ctx, orDefault(period), name)
	})
}

// DestinationTraffic is [Service.Traffic] of one destination.
func (s *Service) DestinationTraffic(ctx context.Context, period, name string) (history.Traffic, error) {
	return read(ctx, s, func(ctx context.Context, r *history.Reader) (history.Traffic, error) {
		return r.DestinationTraffic(ctx, orDefault(period), name)
	})
}

func orDefault(period string) string { return cmp.Or(period, history.Periods[0].Name) }

// Answers returns how a destination answered its recent deliveries, newest first.
func (s *Service) Answers(ctx context.Context, destination string) ([]history.Answer, error) {
	return read(ctx, s, func(ctx context.Context, r *history.Reader) ([]history.Answer, error) {
		return r.Answers(ctx, destination)
	})
}

func (s *Service) permissionToPause(ctx context.Context, name string) auth.Permission {
	if actor := auth.ActorOf(ctx); actor.Limited() && actor.May(auth.Pause) && !accessOf(actor).ShareOf(s.rules.Current()).OwnsDestination(name) {
		return auth.PauseShared
	}
	return auth.Pause
}

// MayPause reports whether [Service.Pause] would let the actor pause or resume a destination.
func (s *Service) MayPause(ctx context.Context, name string) bool {
	return auth.ActorOf(ctx).May(s.permissionToPause(ctx, name))
}

// Pause stops or resumes the attempts on a destination, on every node.
func (s *Service) Pause(ctx context.Context, name string, paused bool) (health.Destination, error) {
	actor, err := s.Authorize(ctx, s.permissionToPause(ctx, name), name)
	if err != nil {
		return health.Destination{}, err
	}
	before, err := s.Destination(ctx, name)
	if err != nil {
		return before, err
	}
	entry := actor.Did(audit.Resume, name)
	if entry.Counts = map[string]int64{"pending": before.Pending}; paused {
		entry.Action = audit.Pause
	}
	if err := s.store.Pause(store.WithAudit(ctx, entry), name, paused); err != nil {
		return before, err
	}
	s.logger.Info("set a destination's pause", "destination", name, "paused", paused, "actor", actor.Name)
	if before.State == health.StateMissing {
		return before, nil // with its pause gone, it may be listed no longer
	}
	return s.Destination(ctx, name)
}
