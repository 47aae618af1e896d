package server

import (
	"context"
	"time"

	"relay/internal/rules"
	"relay/internal/webhook"
)

const adoptAgainAfter = 5 * time.Second

// adoptCatches hands catch URLs to the sources that have their tokens, now and
// after each reload. There may be many captures, so nothing waits for it.
func (s *Server) adoptCatches() {
	reloaded := make(chan struct{}, 1)
	s.rules.Subscribe(func(rules.State) {
		select {
		case reloaded <- struct{}{}:
		default:
		}
	})
	s.background(func(ctx context.Context) {
		for {
			tokens := map[string]webhook.Secret{}
			for name, source := range s.rules.Current().Sources {
				if source.Token != "" {
					tokens[name] = source.Token
				}
			}
			var again <-chan time.Time
			if err := s.store.AdoptCatches(ctx, tokens); err != nil && ctx.Err() == nil {
				s.config.Logger.Warn("cannot hand catch URLs to their sources yet", "error", err)
				again = time.After(adoptAgainAfter)
			}
			select {
			case <-ctx.Done():
				return
			case <-reloaded:
			case <-again:
			}
		}
	})
}
