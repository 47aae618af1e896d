package server

import (
	"context"
	"fmt"
	"sync"

	"relay/internal/delivery"
	"relay/internal/expansion"
	"relay/internal/retention"
	"relay/internal/sink/kinds"
)

// startWork starts what happens to a webhook after it is stored: deliveries, retries, replays and retention.
func (s *Server) startWork(ctx context.Context) error {
	s.background(expansion.New(s.store, s.rules.Current, s.trafficLog).Run)

	s.worker = &delivery.Worker{
		Store: s.store, Rules: s.rules.Current, Sinks: kinds.NewPool(),
		Logger: s.trafficLog, Attempted: s.metrics.Attempted, Tracer: s.tracer,
	}
	s.onStop(func() error { s.worker.Sinks.Close(); return nil })
	if err := s.worker.Start(ctx); err != nil {
		return fmt.Errorf("start deliveries: %w", err)
	}
	s.onStop(s.stopAttemptsAndJobs)

	sweeper := &retention.Sweeper{Store: s.store, Rules: s.rules.Current, Keep: s.config.Retention}
	sweeper.Schedule()
	s.onStop(func() error { sweeper.Stop(); return nil })

	// Every kind of job must have its worker by now.
	river := s.store.Jobs()
	if err := river.Start(context.WithoutCancel(ctx)); err != nil {
		return fmt.Errorf("start River: %w", err)
	}
	s.background(func(ctx context.Context) { river.WorkWhile(ctx, func() bool { return !s.store.Slow() }) })
	s.background(s.replay.Run)
	s.background(s.rekey.Run)
	s.background(s.worker.ExpireLeases)
	return nil
}

// stopAttemptsAndJobs stops the worker and River side by side, so that they share one grace period.
func (s *Server) stopAttemptsAndJobs() error {
	var attempts sync.WaitGroup
	defer attempts.Wait()
	attempts.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), attemptGrace)
		defer cancel()
		s.worker.Stop(ctx)
	})
	return within(attemptGrace+closingGrace, s.store.Jobs().Stop)()
}
