package replay

import (
	"context"
	"errors"
	"time"

	"relay/internal/payload"
	"relay/internal/rules"
	"relay/internal/store"
	"relay/internal/webhook"
)

// lateRows is what a late request weighs in a step, beside its deliveries: it takes several round trips.
const lateRows = 10

// lateWork gives stored requests the events that they did not get on arrival.
type lateWork struct {
	left     tally
	requests []lateRequest
}

type lateRequest struct {
	store.Late
	id     webhook.ID
	events int
	// effect is Verified, which counts requests, or MadeEvents.
	effect Effect
}

// A latePlanner plans the events of a stored request. If there are none, its effect says why, or is "" for a request to pass over.
type latePlanner func(context.Context, *rules.Set, *webhook.Request) (lateRequest, error)

func (s *Service) prepareLate(ctx context.Context, confirmed *confirmation, ids []webhook.ID, plan latePlanner) (work, int, error) {
	w, set, used := &lateWork{left: tally{}}, s.rules.Current(), budget{began: time.Now()}
	for taken, id := range ids {
		if used.spent() {
			return w, taken, nil
		}
		used.rows++
		var late lateRequest
		req, err := s.archive.Request(ctx, id)
		if req != nil {
			late, err = plan(ctx, set, req)
		}
		switch late.id = id; {
		case errors.Is(err, store.ErrDamaged):
			w.left[LeftDamaged]++
		case err != nil:
			return nil, 0, err
		case late.effect == "":
		case late.events == 0:
			w.left[late.effect]++
		case !confirmed.allows(late.entry(), set.Hash):
			w.left[LeftChanged]++
		default:
			w.requests = append(w.requests, late)
			used.rows, used.bytes = used.rows+lateRows+late.events, used.bytes+late.Size()
		}
	}
	return w, len(ids), nil
}

func (l lateRequest) entry() store.SelectionEntry {
	return store.SelectionEntry{Row: l.id, Change: shortHash(l.effect, l.events)}
}

func (l lateRequest) count(counts Counts) {
	if l.effect == MadeEvents {
		counts[MadeEvents] += int64(l.events)
	} else {
		counts[l.effect]++
	}
}

func (s *Service) planRejected(ctx context.Context, set *rules.Set, req *webhook.Request) (lateRequest, error) {
	if req.Status != webhook.Rejected {
		return lateRequest{}, nil
	}
	body, left := s.verify(set, req)
	if body == nil {
		return lateRequest{effect: left}, nil
	}
	req.Status, req.Reason = webhook.Accepted, "rejected on arrival, and verified by a replay"
	plans := set.PlanLate(ctx, req, body)
	return lateRequest{Late: store.PrepareLate(req, plans), events: len(plans), effect: Verified}, nil
}

// verify returns the payload of a request that holds events after all, or else why it stays rejected.
func (s *Service) verify(set *rules.Set, req *webhook.Request) (*payload.Payload, Effect) {
	source := set.Sources[req.Source]
	switch {
	case req.Erased:
		return nil, LeftErased
	case source == nil || source.Provider == nil:
		return nil, LeftNoSource
	case len(req.Proof) == 0 || webhook.Hops(req.Header) >= webhook.MaxHops:
		return nil, LeftRejected
	}
	// A body is not decompressed before its signature holds, so this one has yet to pass the limit.
	body, err := payload.New(req.Header, req.Body, s.maxBody)
	if err != nil {
		return nil, LeftRejected
	}
	if handshake, err := source.Provider.Readmit(req, body, source.Base()); err != nil || handshake != nil {
		return nil, LeftRejected
	}
	return body, ""
}

func (w *lateWork) preview(ctx context.Context, p *Preview) error {
	for _, late := range w.requests {
		p.entries = append(p.entries, late.entry())
		fresh, err := p.claims.Fresh(ctx, late.Late)
		if err != nil {
			return err
		}
		if fresh || late.effect == MadeEvents {
			late.count(p.Counts)
		} else {
			p.Counts[LeftDuplicate]++
		}
	}
	return w.left.preview(ctx, p)
}

func (w *lateWork) apply(tx *store.Tx, result *result) (bool, error) {
	for _, late := range w.requests {
		status, deliveries, err := store.Replay(tx).Accept(late.Late)
		switch {
		case err != nil:
			return false, err
		case status == webhook.Accepted:
			late.count(result.counts)
			result.accepted = append(result.accepted, late.id)
		case status == webhook.Duplicate:
			result.counts[LeftDuplicate]++
		case status == webhook.Rejected:
			result.counts[LeftRejected]++
		}
		for _, d := range deliveries {
			if d.Status == webhook.Pending {
				result.items = append(result.items, store.OwedItem(d.ID))
			}
		}
	}
	return w.left.apply(tx, result)
}
