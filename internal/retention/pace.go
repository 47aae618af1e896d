package retention

import (
	"context"
	"time"

	"relay/internal/backoff"
	"relay/internal/store"
)

const (
	// maxScale is the largest page, as a multiple of the usual size. Pages grow while the sweep is falling behind.
	maxScale = 4
	// restFactor is the rest after a removal, as a multiple of the time that the removal took.
	restFactor = 9
)

// sweep runs each pass to its end, resting between pages, and returns how many rows had to be kept.
func (s *Sweeper) sweep(ctx context.Context, passes ...store.Sweep) (kept int, err error) {
	for _, next := range passes {
		for scale := 1; ; {
			began := time.Now()
			page, err := next(ctx, scale)
			if err != nil {
				return kept, err
			}
			if page.Kept+page.Removable == 0 {
				break
			}
			kept += page.Kept
			rest, err := s.remove(ctx, page, began)
			if err != nil {
				return kept, err
			}
			if rest < 0 {
				scale = min(2*scale, maxScale)
			} else {
				scale = max(scale/2, 1)
			}
			backoff.Sleep(ctx, rest)
		}
	}
	return kept, nil
}

// remove deletes a page's removable rows, and returns how long to rest. That is negative if the sweep is falling behind.
func (s *Sweeper) remove(ctx context.Context, page store.SweepPage, began time.Time) (time.Duration, error) {
	rest := time.Since(began)
	if page.Removable == 0 {
		return rest, nil
	}
	var worked time.Duration
	err := s.Store.Write(ctx, func(tx *store.Tx) error {
		defer func(start time.Time) { worked = time.Since(start) }(time.Now())
		return page.Remove(tx)
	})
	rest += restFactor * worked
	// Events and requests are swept in turn. To keep up, each must be removed in under half the time that it took to arrive.
	if page.ArrivedOver > 0 {
		rest = min(rest, page.ArrivedOver*2/5-time.Since(began))
	}
	return rest, err
}
