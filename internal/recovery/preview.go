package recovery

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"relay/internal/backoff"
	"relay/internal/store"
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
	var known []store.MissingEvent
	if !r.change.Reset {
		if known, err = r.stillMissing(ctx); err != nil {
			return Progress{}, err
		}
	}
	missing := map[string]time.Time{}
	for _, event := range slices.Concat(r.change.Found, known) {
		missing[event.EventID] = event.At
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
