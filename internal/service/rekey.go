package service

import (
	"context"

	"relay/internal/audit"
	"relay/internal/auth"
	"relay/internal/rekey"
	"relay/internal/store"
)

// Rekey starts to bring all stored content under the newest encryption key, which goes on without the caller.
func (s *Service) Rekey(ctx context.Context) (rekey.Progress, error) {
	const target = "database"
	actor, err := s.Authorize(ctx, auth.Rekey, target)
	if err != nil {
		return rekey.Progress{}, err
	}
	return s.rekey.Start(store.WithAudit(ctx, actor.Did(audit.Rekey, target)))
}

// RekeyProgress tells which encryption keys are needed, and how far the latest rekey has come.
func (s *Service) RekeyProgress(ctx context.Context) (rekey.Progress, error) {
	if _, err := s.Authorize(ctx, auth.Rekey, ""); err != nil {
		return rekey.Progress{}, err
	}
	return s.rekey.Progress(ctx)
}
