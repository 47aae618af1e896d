package store

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"relay/internal/db"
)

// stalledAfter is how long a transaction may take before the database counts as frozen.
// It is longer than the other nodes take to end the transaction of a frozen node.
const stalledAfter = 4 * time.Second

var errStalled = errors.New("the database does not answer")

// health is what the committer last saw of the database.
type health struct {
	mu            sync.Mutex
	busySince     time.Time
	trouble       error
	troubledSince time.Time
	// healthySince is when the latest unbroken run of commits began.
	healthySince, lastCommit time.Time
}

func (h *health) begin() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.busySince = time.Now()
}

// end records the result of a transaction, and returns how long the database has been refusing writes.
func (h *health) end(err error, logger *slog.Logger) (troubledFor time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	switch {
	case err == nil:
		if h.trouble != nil {
			logger.Info("the database takes writes again")
		}
		if h.trouble != nil || now.Sub(h.lastCommit) > stalledAfter {
			h.healthySince = now
		}
		h.trouble, h.lastCommit = nil, now
	case db.Unavailable(err), errors.As(err, new(*MissingKeysError)):
		if h.trouble == nil {
			h.troubledSince = h.busySince
			logger.Error("the database takes no writes: webhooks wait a few seconds, and then get 503", "error", err)
		}
		if h.trouble = fmt.Errorf("the database takes no writes: %w", err); now.Sub(h.busySince) > stalledAfter {
			h.trouble = errStalled
		}
	default:
		logger.Error("a transaction failed", "error", err)
	}
	if h.busySince = (time.Time{}); h.trouble == nil {
		return 0
	}
	return now.Sub(h.troubledSince)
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

// healthyFor returns how long this node has been writing without a break.
func (h *health) healthyFor() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.trouble != nil || time.Since(h.lastCommit) > stalledAfter {
		return 0
	}
	return time.Since(h.healthySince)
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

// TroubleSince returns since when [Store.Ready] has been failing, or zero.
func (s *Store) TroubleSince() time.Time {
	s.health.mu.Lock()
	defer s.health.mu.Unlock()
	switch h := &s.health; {
	case h.trouble != nil:
		return h.troubledSince
	case !h.busySince.IsZero() && time.Since(h.busySince) > stalledAfter:
		return h.busySince
	}
	return time.Time{}
}
