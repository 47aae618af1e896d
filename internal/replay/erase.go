package replay

import (
	"context"
	"slices"

	"relay/internal/db"
	"relay/internal/history"
	"relay/internal/store"
	"relay/internal/webhook"
)

// erasureRows is how many events or requests one step erases. Each frees pages, which SQLite overwrites.
const erasureRows = 50

type erasureWork struct {
	*store.Erasure
	read db.Querier
	// intact are the events and requests that had not been erased before.
	intactEvents, intactRequests []int64
}

func (s *Service) prepareErasure(ctx context.Context, kind history.Kind, ids []webhook.ID) (work, int, error) {
	ids = ids[:min(len(ids), erasureRows)]
	var events, requests []int64
	var err error
	if kind == history.KindEvents {
		events = int64s(ids)
	} else if err = db.Each(ctx, s.read, db.Collect(&requests),
		`SELECT id FROM requests WHERE id = ANY($1) AND status <> 'accepted' AND head IS NOT NULL`, int64s(ids)); err != nil {
		return nil, 0, err
	}
	w := &erasureWork{read: s.read}
	if w.Erasure, err = s.store.PlanErasure(ctx, events, requests); err != nil {
		return nil, 0, err
	}
	hasPayload := map[webhook.ID]bool{}
	if err := db.Each(ctx, s.read, store.NotePayloads(hasPayload), store.SelectPayloads, events); err != nil {
		return nil, 0, err
	}
	w.intactEvents = slices.DeleteFunc(slices.Clone(events), func(event int64) bool { return !hasPayload[webhook.ID(event)] })
	err = db.Each(ctx, s.read, db.Collect(&w.intactRequests), `SELECT id FROM requests WHERE id = ANY($1) AND head IS NOT NULL`, w.Requests)
	return w, len(ids), err
}

func (w *erasureWork) counts() Counts {
	return Counts{
		ErasedEvents: int64(len(w.intactEvents)), ErasedRequests: int64(len(w.intactRequests)), ErasedParts: int64(w.Batches),
		LeftErased: int64(len(w.Events) - len(w.intactEvents)),
	}
}

func (w *erasureWork) preview(ctx context.Context, p *Preview) error {
	// A duplicate comes up twice: with its event, and among the requests.
	w.intactRequests = slices.DeleteFunc(w.intactRequests, func(id int64) bool { return p.copies[id] })
	var copies []int64
	err := db.Each(ctx, w.read, db.Collect(&copies), `SELECT request FROM duplicates WHERE event = ANY($1)`, w.Events)
	for _, id := range copies {
		p.copies[id] = slices.Contains(w.Requests, id)
	}
	p.Counts.add(w.counts())
	return err
}

func (w *erasureWork) apply(tx *store.Tx, result *result) (bool, error) {
	if holds, err := w.Holds(tx); err != nil || !holds {
		return false, err
	}
	running, err := tx.Erase(w.Erasure)
	for _, d := range running {
		result.items = append(result.items, item{delivery: d.ID})
	}
	// Another action's items hold reasons to restore.
	tx.Exec(`UPDATE replay_items SET reason = $2 WHERE replay IN (SELECT id FROM replays WHERE finished_at = 0)
		AND delivery IN (SELECT id FROM deliveries WHERE event = ANY($1))`, w.Events, store.ErasedReason)
	result.counts.add(w.counts())
	return true, err
}
