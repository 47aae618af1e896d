package recovery

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"relay/internal/backoff"
)

const (
	maxExamples = 20
	// maxPreviewWait is the longest that a dry run waits for a rate limit.
	maxPreviewWait = 10 * time.Second
)

// Preview runs the check that [Service.Start] would, but stores and fetches nothing. It can take a long time.
func (s *Service) Preview(ctx context.Context, name string, since time.Time) (Progress, error) {
	source, err := s.source(name, since)
	if err != nil {
		return Progress{}, err
	}
	r, err := s.load(ctx, source)
	if err != nil {
		return Progress{}, err
	}
	r.restartCheck()
	r.addRequest(checkRequest{Since: since, Manual: true})
	known, err := s.stored.Due(ctx, name, time.UnixMicro(math.MaxInt64), math.MaxInt32)
	if err != nil {
		return Progress{}, err
	}
	for (r.Requested != nil || r.Check != nil) && !r.Stuck {
		wait, err := r.step(ctx)
		if err != nil {
			return Progress{}, err
		}
		if wait > maxPreviewWait {
			return r.progress(), nil
		}
		backoff.Sleep(ctx, wait)
	}
	missing := map[string]time.Time{}
	for _, event := range r.change.Found {
		missing[event.EventID] = event.At
	}
	for _, event := range known {
		if arrived, err := s.stored.Arrived(ctx, name, event.EventID); err != nil {
			return Progress{}, err
		} else if !arrived && !r.change.Reset {
			missing[event.EventID] = event.At
		}
	}
	r.Busy, r.Counts.Missing = false, int64(len(missing))
	p := r.progress()
	p.Left = p.Missing
	oldest := slices.SortedFunc(maps.Keys(missing), func(a, b string) int { return cmp.Or(missing[a].Compare(missing[b]), cmp.Compare(a, b)) })
	for _, id := range oldest[:min(len(oldest), maxExamples)] {
		p.Examples = append(p.Examples, Example{id, missing[id]})
	}
	return p, nil
}
