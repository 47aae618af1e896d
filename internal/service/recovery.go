package service

import (
	"context"
	"time"

	"relay/internal/audit"
	"relay/internal/auth"
	"relay/internal/recovery"
	"relay/internal/store"
)

// Recover says how to check a source for webhooks that never arrived.
type Recover struct {
	// Since reaches back behind the last check, and to before recover was turned on.
	Since time.Time `json:"since,omitzero"`
	// DryRun counts what is missing within the call, and fetches nothing.
	DryRun bool `json:"dry_run,omitempty"`
}

// Recover starts a recovery of a source, which goes on without the caller.
func (s *Service) Recover(ctx context.Context, source string, how Recover) (recovery.Progress, error) {
	actor, err := s.authorizeSource(ctx, auth.Recover, source)
	if err != nil {
		return recovery.Progress{}, err
	}
	if how.DryRun {
		return s.recovery.Preview(ctx, source, how.Since)
	}
	entry := actor.Did(audit.Recover, source)
	if !how.Since.IsZero() {
		entry.Detail = "since " + how.Since.UTC().Format(time.RFC3339)
	}
	return s.recovery.Start(store.WithAudit(ctx, entry), source, how.Since)
}

// Recovery returns how far the recovery of a source has come.
func (s *Service) Recovery(ctx context.Context, source string) (recovery.Progress, error) {
	if _, err := s.authorizeSource(ctx, auth.Read, source); err != nil {
		return recovery.Progress{}, err
	}
	return s.recovery.Progress(ctx, source)
}
