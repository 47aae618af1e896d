package server

import (
	"context"
	"fmt"
	"time"

	"relay/internal/rules"
	"relay/internal/store"
)

const applyRulesTimeout = 10 * time.Second

// followRules puts the rules in force, and does so again whenever they change.
func (s *Server) followRules(ctx context.Context) error {
	if err := s.applyRules(ctx, s.rules.Current()); err != nil {
		return fmt.Errorf("record the rules: %w", err)
	}
	s.rules.Subscribe(func(state rules.State) {
		if state.Err != nil {
			s.config.Logger.Error("the rules file is not valid, so the old rules stay in force", "error", state.Err)
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), applyRulesTimeout)
		defer cancel()
		if err := s.applyRules(ctx, state.Set); err != nil {
			s.config.Logger.Warn("the new rules are in force, but not yet recorded", "error", err)
		}
		s.config.Logger.Info("rules reloaded", "hash", state.Set.Hash)
	})
	s.adoptCatches()
	s.background(func(ctx context.Context) { s.rules.Watch(ctx, rules.PollInterval, s.config.Reload) })
	return nil
}

func (s *Server) applyRules(ctx context.Context, set *rules.Set) error {
	for _, warning := range set.Warnings {
		s.config.Logger.Warn(fmt.Sprint(warning))
	}
	return s.store.UseRules(ctx, store.Ruleset{ID: set.Ruleset, Hash: set.Hash, Conditions: set.Conditions()})
}
