package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"relay/internal/db"
)

// stalledAfter is how long a transaction may take before the database counts as frozen.
// It outlasts the time that it takes to break another node's stalled turn.
const stalledAfter = 4 * time.Second

var errStalled = errors.New("the database does not answer")

// health is what the committer last saw of the database.
type health struct {
	mu        sync.Mutex
	busySince time.Time
	trouble   error
	// wellSince is when the latest unbroken run of commits began.
	wellSince, lastCommit time.Time
}

func (h *health) begin() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.busySince = time.Now()
}

func (h *health) end(err error, logger *slog.Logger) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	switch {
	case err == nil:
		if h.trouble != nil {
			logger.Info("the database takes writes again")
		}
		if h.trouble != nil || now.Sub(h.lastCommit) > stalledAfter {
			h.wellSince = now
		}
		h.trouble, h.lastCommit = nil, now
	case db.Unavailable(err):
		if h.trouble == nil {
			logger.Error("the database takes no writes: webhooks get 503 until it does", "error", err)
		}
		if h.trouble = fmt.Errorf("the database takes no writes: %w", err); now.Sub(h.busySince) > stalledAfter {
			h.trouble = errStalled
		}
	default:
		logger.Error("a transaction failed", "error", err)
	}
	h.busySince = time.Time{}
}

// busyFor returns how long the open transaction has taken.
func (h *health) busyFor() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.busySince.IsZero() {
		return 0
	}
	return time.Since(h.busySince)
}

// wellFor returns how long this node has been writing without a break.
func (h *health) wellFor() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.trouble != nil || time.Since(h.lastCommit) > stalledAfter {
		return 0
	}
	return time.Since(h.wellSince)
}

// Ready returns why webhooks cannot be stored now, or nil.
func (s *Store) Ready() error {
	if s.health.busyFor() > stalledAfter {
		return errStalled
	}
	s.health.mu.Lock()
	defer s.health.mu.Unlock()
	return s.health.trouble
}

// watchTurn frees the committer when it waits behind a node that froze in mid-transaction.
func (s *Store) watchTurn() {
	const interval = 500 * time.Millisecond
	s.every(interval, func(ctx context.Context) {
		if s.health.busyFor() < interval {
			return
		}
		// An error here is the database's own trouble, which the committer reports.
		if broken, _ := s.config.DB.BreakStalledTurn(ctx); broken {
			s.config.Logger.Warn("disconnected a node that went silent in a transaction")
		}
	})
}

// every runs step at intervals until the store closes.
func (s *Store) every(interval time.Duration, step func(context.Context)) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			ctx, cancel := context.WithTimeout(context.Background(), stalledAfter)
			step(ctx)
			cancel()
		case <-s.closed:
			return
		}
	}
}
