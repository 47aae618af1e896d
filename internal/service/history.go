package service

import (
	"cmp"
	"context"

	"relay/internal/audit"
	"relay/internal/auth"
	"relay/internal/history"
)

// list checks a query, and reads its page.
func list[Row any](ctx context.Context, s *Service, needs auth.Permission, query history.Query,
	page func(*history.Reader, context.Context, history.Query) (history.Page[Row], error),
) (history.Page[Row], error) {
	actor, err := s.authorizeFilter(ctx, needs, query.Filter)
	if err != nil {
		return history.Page[Row]{}, err
	}
	s.recordUnredacted(ctx, actor, query.Filter)
	ask := func(ctx context.Context, r *history.Reader) (history.Page[Row], error) { return page(r, ctx, query) }
	if query.ReadsPayloads() {
		return search(ctx, s, actor, ask)
	}
	return read(ctx, s, ask)
}

func (s *Service) recordUnredacted(ctx context.Context, actor auth.Actor, filter history.Filter) {
	if filter.Unredacted {
		s.recordOnce(ctx, actor.Did(audit.Unredacted, cmp.Or(filter.Source, allSources)), filter.Where)
	}
}

// Requests returns a page of requests.
func (s *Service) Requests(ctx context.Context, query history.Query) (history.Page[history.Request], error) {
	return list(ctx, s, auth.Read, query, (*history.Reader).Requests)
}

// Events returns a page of events.
func (s *Service) Events(ctx context.Context, query history.Query) (history.Page[history.Event], error) {
	return list(ctx, s, auth.Read, query, (*history.Reader).Events)
}

// Deliveries returns a page of deliveries.
func (s *Service) Deliveries(ctx context.Context, query history.Query) (history.Page[history.Delivery], error) {
	return list(ctx, s, auth.Read, query, (*history.Reader).Deliveries)
}

// Copies returns a page of events as requests to a developer's own service at target.
func (s *Service) Copies(ctx context.Context, query history.Query, target string) (history.Page[history.Copy], error) {
	page, err := list(ctx, s, auth.Sign, query, func(r *history.Reader, ctx context.Context, query history.Query) (history.Page[history.Copy], error) {
		return r.Copies(ctx, query, target)
	})
	if err == nil {
		s.recordOnce(ctx, auth.ActorOf(ctx).Did(audit.Listen, cmp.Or(query.Source, allSources)), "")
	}
	return page, err
}

// LookUpDeliveries leaves out the IDs that are not stored.
func (s *Service) LookUpDeliveries(ctx context.Context, ids []string) ([]history.Delivery, error) {
	return read(ctx, s, func(ctx context.Context, r *history.Reader) ([]history.Delivery, error) {
		return r.LookUpDeliveries(ctx, ids)
	})
}

// Outcomes says what became of the deliveries of events that a list gave, by the event's ID.
func (s *Service) Outcomes(ctx context.Context, events []history.Event) (map[string][]history.Outcome, error) {
	return read(ctx, s, func(ctx context.Context, r *history.Reader) (map[string][]history.Outcome, error) {
		return r.Outcomes(ctx, events)
	})
}

// Story tells all that is known about an ID.
func (s *Service) Story(ctx context.Context, id string) (history.Story, error) {
	return read(ctx, s, func(ctx context.Context, r *history.Reader) (history.Story, error) { return r.Story(ctx, id) })
}

// Body returns the whole body of a request, an event or a delivery.
func (s *Service) Body(ctx context.Context, id string) (history.Body, error) {
	return read(ctx, s, func(ctx context.Context, r *history.Reader) (history.Body, error) { return r.Body(ctx, id) })
}

// Command returns a shell command that sends a delivery, or posts a request to the relay again.
func (s *Service) Command(ctx context.Context, id string) (string, error) {
	actor, err := s.Authorize(ctx, auth.Sign, "command")
	if err != nil {
		return "", err
	}
	command, err := read(ctx, s, func(ctx context.Context, r *history.Reader) (history.Command, error) {
		return r.Command(ctx, id, s.publicURL)
	})
	if err == nil {
		s.record(ctx, actor.Did(audit.CopyCommand, command.Of))
	}
	return command.Text, err
}

// Diff compares two requests.
func (s *Service) Diff(ctx context.Context, idA, idB string) (history.Diff, error) {
	return read(ctx, s, func(ctx context.Context, r *history.Reader) (history.Diff, error) { return r.Diff(ctx, idA, idB) })
}

// Causes groups the failed deliveries by cause.
func (s *Service) Causes(ctx context.Context) (history.Causes, error) {
	return read(ctx, s, func(ctx context.Context, r *history.Reader) (history.Causes, error) { return r.Causes(ctx) })
}

// CauseOf returns a failed delivery, and the stored reason that picks the others of its group.
// That reason may hold redacted values, so it must not be shown.
func (s *Service) CauseOf(ctx context.Context, id string) (history.Delivery, string, error) {
	actor, err := s.Authorize(ctx, auth.Replay, "failures")
	if err != nil {
		return history.Delivery{}, "", err
	}
	return s.history.For(accessOf(actor)).CauseOf(ctx, id)
}

// Try runs a rule on a stored event. Nothing is stored or sent.
func (s *Service) Try(ctx context.Context, trial history.Trial) (history.TrialResult, error) {
	actor, err := s.Authorize(ctx, auth.Read, "playground")
	if err != nil {
		return history.TrialResult{}, err
	}
	return search(ctx, s, actor, func(ctx context.Context, r *history.Reader) (history.TrialResult, error) { return r.Try(ctx, trial) })
}
