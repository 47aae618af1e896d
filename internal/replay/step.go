package replay

import (
	"context"
	"time"

	"relay/internal/history"
	"relay/internal/store"
	"relay/internal/webhook"
)

// A step ends at the first of these limits, so that live traffic never waits long for it.
const (
	stepRows  = 250
	stepBytes = 1 << 20
	stepTime  = 250 * time.Millisecond
)

type step struct {
	rows []webhook.ID
	work work
	end  position
}

// work is what was prepared for one transaction, before it began.
type work interface {
	// preview adds to p what apply would do.
	preview(ctx context.Context, p *Preview) error
	// apply reports false, having changed nothing, if the work is out of date.
	apply(tx *store.Tx, result *result) (bool, error)
}

// result is what a transaction did.
type result struct {
	counts Counts
	items  []store.ActionItem
	// accepted are the requests that it gave events to.
	accepted []webhook.ID
}

// prepare works out a step for the first of ids, at least one, and returns how many it took.
func (s *Service) prepare(ctx context.Context, t *task, confirmed *confirmation, kind history.Kind, ids []webhook.ID) (work, int, error) {
	switch {
	case t.Verb == Erase:
		return s.prepareErasure(ctx, kind, ids)
	case t.Rejected:
		return s.prepareLate(ctx, confirmed, ids, s.planRejected)
	case t.AsNew:
		return s.prepareLate(ctx, confirmed, ids, s.planAsNew)
	case kind == history.KindRequests:
		return tally{LeftNoEvent: int64(len(ids))}, len(ids), nil
	}
	return s.prepareDeliveries(ctx, t, confirmed, kind, ids)
}

// A budget says when a step is full.
type budget struct {
	began       time.Time
	rows, bytes int
}

func (b *budget) spent() bool {
	return b.rows >= stepRows || b.bytes >= stepBytes || b.rows > 0 && time.Since(b.began) > stepTime
}

// tally is work that only counts.
type tally Counts

func (t tally) preview(_ context.Context, p *Preview) error {
	p.Counts.add(Counts(t))
	return nil
}

func (t tally) apply(_ *store.Tx, result *result) (bool, error) {
	result.counts.add(Counts(t))
	return true, nil
}

func (c Counts) add(more Counts) {
	for effect, n := range more {
		if n > 0 {
			c[effect] += n
		}
	}
}
