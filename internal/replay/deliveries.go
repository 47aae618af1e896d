package replay

import (
	"context"
	"errors"
	"slices"
	"time"

	"relay/internal/history"
	"relay/internal/rules"
	"relay/internal/store"
	"relay/internal/webhook"
)

// deliveryWork replays or discards the deliveries of some events.
type deliveryWork struct {
	*Service
	task      *task
	confirmed *confirmation
	set       *rules.Set
	// kind is that of the rows which the task walks through.
	kind     history.Kind
	subjects []*subject
	events   []webhook.ID
}

func (s *Service) prepareDeliveries(ctx context.Context, t *task, confirmed *confirmation, kind history.Kind, ids []webhook.ID) (work, int, error) {
	read := s.archive.DeliveriesOf
	if kind == history.KindDeliveries {
		read = s.archive.Deliveries
	}
	stored, err := read(ctx, ids)
	if err != nil {
		return nil, 0, err
	}
	byID := map[webhook.ID][]*webhook.Delivery{}
	for _, d := range stored {
		byID[d.ID], byID[d.Event] = []*webhook.Delivery{d}, append(byID[d.Event], d)
	}

	w, subjects := &deliveryWork{Service: s, task: t, confirmed: confirmed, set: s.rules.Current(), kind: kind}, map[webhook.ID]*subject{}
	unrelated, err := w.unrelated(ctx, ids, byID)
	if err != nil {
		return nil, 0, err
	}
	evaluator, used := &evaluator{archive: s.archive, set: w.set}, budget{began: time.Now()}
	for taken, id := range ids {
		if used.spent() {
			return w, taken, nil
		}
		if unrelated[id] {
			continue
		}
		olds, event, named := byID[id], id, t.Named[id]
		if kind == history.KindDeliveries {
			if olds == nil || !t.takesStatus(olds[0]) {
				continue
			}
			event, named = olds[0].Event, []webhook.ID{id}
		}
		if subjects[event] == nil {
			subjects[event] = &subject{event: event}
			w.subjects, w.events = append(w.subjects, subjects[event]), append(w.events, event)
		}
		next := subjects[event]
		next.named = append(next.named, named...)
		used.rows += max(len(olds), 1)
		unevaluated := slices.ContainsFunc(olds, func(d *webhook.Delivery) bool { return d.Unevaluated })
		if next.today != nil || next.damaged || t.Verb != Replay || !t.CurrentRules && !unevaluated {
			continue
		}
		if next.today, err = evaluator.evaluate(ctx, event, olds); errors.Is(err, store.ErrDamaged) {
			s.logger.Warn("a replay leaves an event out", "event", event.Event(), "error", err)
			next.today, next.damaged = nil, true
		} else if err != nil {
			return nil, 0, err
		} else if next.today != nil {
			used.rows, used.bytes = used.rows+len(next.today.plans), used.bytes+next.today.bytes
		}
	}
	return w, len(ids), nil
}

// unrelated returns the events that --current-rules walks through, but that neither went nor may go the way that --rule
// and --destination name. They must not be counted as left out, whatever has become of their payload or their source.
func (w *deliveryWork) unrelated(ctx context.Context, ids []webhook.ID, olds map[webhook.ID][]*webhook.Delivery) (map[webhook.ID]bool, error) {
	t := w.task
	if !t.CurrentRules || len(t.IDs) > 0 || t.Filter.Rule == "" && t.Filter.Destination == "" {
		return nil, nil
	}
	events, err := w.archive.EventSummaries(ctx, ids)
	found := map[webhook.ID]bool{}
	for _, event := range events {
		related := slices.ContainsFunc(olds[event.ID], func(d *webhook.Delivery) bool { return t.takesRoute(d.Rule, d.Destination) })
		// This gives each route that takes the event's source and type, without reading the payload.
		for _, planned := range w.set.SetAside(event, webhook.Position{}, store.ErrDamaged) {
			related = related || t.takesRoute(planned.Rule, planned.Destination)
		}
		found[event.ID] = !related
	}
	return found, err
}

// decide reports false if any subject is out of date.
func (w *deliveryWork) decide(olds map[webhook.ID][]*webhook.Delivery, hasPayload, deferred map[webhook.ID]bool) (moves [][]move, current bool) {
	current = true
	for _, s := range w.subjects {
		// Today's rules would add the deliveries that the expansion is about to add too.
		if deferred[s.event] && (w.task.CurrentRules || len(olds[s.event]) == 0) {
			moves = append(moves, []move{{effect: LeftDeferred}})
			continue
		}
		decided, ok := w.task.decide(s, olds[s.event], hasPayload[s.event])
		moves, current = append(moves, w.keepConfirmed(s, decided)), current && ok
	}
	return moves, current
}

// keepConfirmed drops the moves that the preview did not count, with all others made for the same delivery or event.
func (w *deliveryWork) keepConfirmed(s *subject, moves []move) []move {
	if w.confirmed == nil {
		return moves
	}
	changed := map[webhook.ID]bool{}
	for _, m := range moves {
		if m.writes() && !w.confirmed.allows(w.entry(s, m), w.set.Hash) {
			changed[m.picked] = true
		}
	}
	moves = slices.DeleteFunc(moves, func(m move) bool { return changed[m.picked] })
	return append(moves, slices.Repeat([]move{{effect: LeftChanged}}, len(changed))...)
}

// entry describes a move for a selection.
func (w *deliveryWork) entry(s *subject, m move) store.SelectionEntry {
	entry := store.SelectionEntry{Row: s.event}
	if w.kind == history.KindDeliveries {
		entry.Row = m.picked
	}
	change := []any{m.effect}
	if m.old != nil {
		change = append(change, int64(m.old.ID))
	}
	if m.plan != nil {
		change = append(change, m.plan.Rule, m.plan.Destination, m.plan.Output)
		entry.Content = shortHash(s.today.makes[m.plan])
	}
	entry.Change = shortHash(change...)
	return entry
}

// counted returns the effect under which a move is counted.
func (w *deliveryWork) counted(m move) Effect {
	if (m.effect == Resent || m.effect == Hurried || m.effect == Copied) && w.set.Destinations[m.old.Destination] == nil {
		return NoDestination
	}
	return m.effect
}

func (w *deliveryWork) preview(ctx context.Context, p *Preview) error {
	deferred, err := w.archive.Deferred(ctx, w.events)
	if err != nil {
		return err
	}
	stored, err := w.archive.DeliveriesOf(ctx, w.events)
	if err != nil {
		return err
	}
	olds := map[webhook.ID][]*webhook.Delivery{}
	for _, d := range stored {
		olds[d.Event] = append(olds[d.Event], d)
	}
	hasPayload, err := w.archive.WithPayload(ctx, w.events)
	if err != nil {
		return err
	}
	moves, _ := w.decide(olds, hasPayload, deferred) // what changes under a preview goes uncounted
	for i, s := range w.subjects {
		for _, m := range moves[i] {
			if m.writes() {
				p.entries = append(p.entries, w.entry(s, m))
			}
		}
	}
	for _, m := range slices.Concat(moves...) {
		if p.Counts[w.counted(m)]++; m.effect != Changed || len(p.Differences) == maxDifferences {
			continue
		}
		difference, err := w.history.For(w.task.Access).Reshape(ctx, m.old.ID, m.plan.Planned)
		if err != nil {
			return err
		}
		p.Differences = append(p.Differences, difference)
	}
	return nil
}

func (w *deliveryWork) apply(tx *store.Tx, result *result) (bool, error) {
	hasPayload, err := store.Replay(tx).WithPayload(w.events)
	if err != nil {
		return false, err
	}
	deferred, err := store.Replay(tx).Deferred(w.events)
	if err != nil {
		return false, err
	}
	stored, err := store.Replay(tx).DeliveriesOf(w.events)
	if err != nil {
		return false, err
	}
	olds, tracked := map[webhook.ID][]*webhook.Delivery{}, map[*webhook.Delivery]*store.Delivery{}
	for event, deliveries := range stored {
		for _, d := range deliveries {
			olds[event], tracked[&d.Delivery] = append(olds[event], &d.Delivery), d
		}
	}
	moves, current := w.decide(olds, hasPayload, deferred)
	if !current {
		return false, nil
	}
	steps := store.NewSteps(tx, w.task.Actor)
	defer steps.Write()
	for i, s := range w.subjects {
		for _, m := range moves[i] {
			result.counts[w.counted(m)]++
			queued, undo := w.carryOut(tx, s.event, m, tracked[m.old])
			if w.noteSteps(steps, m, tracked[m.old], queued); queued != nil && queued.Status == webhook.Pending {
				undo.Delivery, undo.Attempts = queued.ID, queued.Attempts
				result.items = append(result.items, undo)
			}
		}
	}
	return true, nil
}

// carryOut makes a move, and returns the delivery that it may have queued, with what a cancellation makes of that.
func (w *deliveryWork) carryOut(tx *store.Tx, event webhook.ID, m move, old *store.Delivery) (*store.Delivery, store.ActionItem) {
	bulk := len(w.task.IDs) == 0 || w.task.CurrentRules
	undo := neverSent(old != nil && unfinished(&old.Delivery))
	switch {
	case m.effect == Resent:
		undo = store.ActionItem{Status: old.Status, Code: old.Code, Reason: old.Reason}
		tx.Requeue(old, bulk)
	case m.effect == Hurried:
		undo = store.ActionItem{Status: webhook.Pending, DueAt: old.DueAt}
		tx.Hurry(old)
		store.Replay(tx).Reschedule(old, old.DueAt, bulk)
	case m.effect == Copied:
		return replace(tx, old, store.Replay(tx).Copy(old, bulk)), undo
	case m.effect == Changed:
		return replace(tx, old, tx.Add(event, m.plan, bulk)), undo
	case m.effect == Discarded && w.task.Verb == Discard:
		tx.Discard(old, webhook.CodeDiscarded, "discarded on request")
	case m.effect == Discarded:
		tx.Discard(old, webhook.CodeWithdrawn, "withdrawn: today's rules do not make this delivery")
	case m.plan == nil:
		return nil, undo
	case old == nil:
		// A further output of a rule that had failed is as much owed as the first.
		return tx.Add(event, m.plan, bulk), neverSent(!w.task.CurrentRules)
	case old.Status != m.plan.Status || old.Reason != m.plan.Reason:
		tx.Replan(old, m.plan, bulk)
	}
	return old, undo
}

func replace(tx *store.Tx, old, successor *store.Delivery) *store.Delivery {
	store.Replay(tx).Replace(old, successor)
	return successor
}
