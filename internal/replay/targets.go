package replay

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"math"
	"slices"

	"relay/internal/history"
	"relay/internal/webhook"
)

// A task is an action that is ready to run.
type task struct {
	// The Through of its Action is the last row that it may take.
	Action
	// Actor asked for it, and Access is what they may see.
	Actor  string
	Access history.Access
	// Selection, if not 0, is what its preview counted, under the rules with RulesHash.
	Selection int64
	RulesHash string
	// Events and Requests are what the IDs named, rising. Requests have no events of their own.
	Events, Requests []webhook.ID
	// Named has the deliveries of those events that were not named as a whole.
	Named map[webhook.ID][]webhook.ID

	// These are not stored. resolved has the relay's own spelling of the IDs, and spelled the action as it was asked for.
	resolved, resolvedSources []string
	spelled                   string
}

// position is how far a task has come: past Cursor, in the List-th of its lists.
type position struct {
	List   int
	Cursor webhook.ID
}

// A page is the next rows of a list, rising and perhaps none.
type page struct {
	kind history.Kind
	ids  []webhook.ID
	// end is the position once they are done.
	end position
}

func (s *Service) newTask(ctx context.Context, by Caller, action Action) (*task, error) {
	if err := action.Check(); err != nil {
		return nil, err
	}
	t := &task{Action: action, Actor: by.Entry.Actor, Access: by.Access, spelled: action.summary(), Named: map[webhook.ID][]webhook.ID{}}
	whole := map[webhook.ID]bool{}
	for _, id := range t.IDs {
		if err := s.resolve(ctx, t, id, whole); err != nil {
			return nil, err
		}
	}
	for event := range whole {
		t.Named[event] = nil
	}
	t.Events = slices.Sorted(maps.Keys(t.Named))
	slices.Sort(t.Requests)
	t.Requests = slices.Compact(t.Requests)
	if t.Through != 0 {
		return t, s.confirm(ctx, t)
	}
	newest, err := s.store.NewestID(ctx)
	t.Through = int64(newest)
	return t, err
}

func (s *Service) resolve(ctx context.Context, t *task, id string, whole map[webhook.ID]bool) error {
	matches, err := s.history.For(t.Access).Find(ctx, id)
	if err != nil {
		return err
	}
	matches = slices.DeleteFunc(matches, func(m history.Match) bool { return cmp.Or(t.Filter.Source, m.Source) != m.Source })
	if len(matches) == 0 {
		return history.NotFound("%q is not from the source %s", id, t.Filter.Source)
	}
	for _, m := range matches[1:] {
		switch first := matches[0]; {
		case m.Source != first.Source:
			return history.Invalid("%q names an event of %s and one of %s: add --source", id, first.Source, m.Source)
		case t.Verb != Erase:
			return history.Invalid("%q names several events, such as %s and %s: give the relay's ID", id, first.Event.Event(), m.Event.Event())
		}
		whole[m.Event] = true
	}
	for _, m := range matches {
		t.resolved, t.resolvedSources = append(t.resolved, m.ID), append(t.resolvedSources, m.Source)
	}
	switch m := matches[0]; {
	case t.Rejected && m.Event != 0:
		return history.Invalid("--rejected takes the IDs of requests, and %q is not one", id)
	case t.AsNew && m.Event != 0:
		return history.Invalid("--as-new takes the IDs of requests, and %q is not one: see 'relay requests --status duplicate'", id)
	case t.Rejected || t.AsNew:
		t.Requests = append(t.Requests, m.Request)
	case m.Delivery != 0:
		t.Named[m.Event] = append(t.Named[m.Event], m.Delivery)
	case m.Event != 0:
		whole[m.Event] = true
	default:
		if t.Verb == Replay {
			if err := s.refuseDiffering(ctx, m.Request); err != nil {
				return err
			}
		}
		var events []webhook.ID
		events, err = s.archive.EventsOf(ctx, m.Request)
		for _, event := range events {
			whole[event] = true
		}
		// A duplicate may have outlived its event.
		if events == nil || t.Verb == Erase {
			t.Requests = append(t.Requests, m.Request)
		}
	}
	return err
}

// named returns the lists of a task by ID.
func (t *task) named() []page {
	return []page{{kind: history.KindEvents, ids: t.Events}, {kind: history.KindRequests, ids: t.Requests}}
}

// endsAt reports whether nothing of the task is left at a position.
func (t *task) endsAt(at position) bool {
	if len(t.IDs) > 0 {
		return at.List == len(t.named())
	}
	return at.List == len(t.lists())
}

// keepNothing is the first event of an action that needs retention to keep none.
const keepNothing = webhook.ID(math.MaxInt64)

// firstEvent returns the oldest event that the task may yet queue. Retention keeps a queued one by itself.
func (t *task) firstEvent(p *progress) webhook.ID {
	switch {
	case p.Selected || p.Cancelled || t.Verb != Replay:
		return keepNothing
	case len(t.IDs) == 0 && t.lists()[0].kind == history.KindEvents:
		return p.Cursor
	}
	return 0
}

// walk yields what is left of a task, in pages that each make some progress.
func (s *Service) walk(ctx context.Context, t *task, from position) iter.Seq2[page, error] {
	return func(yield func(page, error) bool) {
		if len(t.IDs) > 0 {
			for i, named := range t.named() {
				named.ids = slices.DeleteFunc(slices.Clone(named.ids), func(id webhook.ID) bool { return i == from.List && id <= from.Cursor })
				if named.end = (position{List: i + 1}); i >= from.List && !yield(named, nil) {
					return
				}
			}
			return
		}
		lists := t.lists()
		for at, through := from, webhook.ID(t.Through); at.List < len(lists); at = (position{List: at.List + 1}) {
			l := lists[at.List]
			for step, err := range s.history.For(t.Access).Walk(ctx, l.kind, l.filter, at.Cursor) {
				ids := slices.DeleteFunc(step.IDs, func(id webhook.ID) bool { return id > through })
				if !yield(page{l.kind, ids, position{at.List, step.Passed}}, err) || err != nil {
					return
				}
				if step.Passed >= through {
					break
				}
			}
			if !yield(page{kind: l.kind, end: position{List: at.List + 1}}, nil) {
				return
			}
		}
	}
}

// steps yields the work of each transaction that is left of a task, with the position after it.
func (s *Service) steps(ctx context.Context, t *task, from position) iter.Seq2[step, error] {
	return func(yield func(step, error) bool) {
		for next, err := range s.walk(ctx, t, from) {
			var confirmed *confirmation
			if err == nil {
				next.ids, confirmed, err = s.confirmed(ctx, t, next.ids)
			}
			for first := true; first || len(next.ids) > 0; first = false {
				done := step{work: tally{}, end: next.end}
				if err == nil && len(next.ids) > 0 {
					var taken int
					done.work, taken, err = s.prepare(ctx, t, confirmed, next.kind, next.ids[:min(len(next.ids), stepRows)])
					if err == nil && taken < len(next.ids) {
						done.end = position{from.List, next.ids[taken-1]}
					}
					done.rows, next.ids = next.ids[:taken], next.ids[taken:]
				}
				if !yield(done, err) || err != nil {
					return
				}
			}
			from = next.end
		}
	}
}
