package replay

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"relay/internal/history"
	"relay/internal/rules"
	"relay/internal/store"
	"relay/internal/throttle"
	"relay/internal/webhook"
)

// maxExamples is how many events a [Shift] shows.
const maxExamples = 3

// Comparison is what edited rules would do differently from those in force, on recorded traffic.
type Comparison struct {
	// Events counts those that were compared, and Affected those that would fare differently.
	Events   int64 `json:"events"`
	Affected int64 `json:"affected"`
	// Redacted counts the events that both sets of rules saw with their redacted values hidden.
	Redacted int64   `json:"redacted"`
	Shifts   []Shift `json:"shifts"`
	// AbsentTypes are those that the edited rules name, and that never came.
	AbsentTypes []rules.AbsentType `json:"absent_types"`
}

// ShiftKind names a way in which edited rules differ.
type ShiftKind string

// The kinds of shift. The last three are of a source, and have no rule or destination.
const (
	ShiftMatched    ShiftKind = "matched"
	ShiftDropped    ShiftKind = "dropped"
	ShiftReshaped   ShiftKind = "reshaped"
	ShiftReordered  ShiftKind = "reordered"
	ShiftBroken     ShiftKind = "broken"
	ShiftMended     ShiftKind = "mended"
	ShiftRefused    ShiftKind = "refused"
	ShiftResplit    ShiftKind = "resplit"
	ShiftIdentified ShiftKind = "identified"
)

// Shift counts the events that one edit affects.
type Shift struct {
	Kind        ShiftKind `json:"kind" jsonschema:"enum=matched,enum=dropped,enum=reshaped,enum=reordered,enum=broken,enum=mended,enum=refused,enum=resplit,enum=identified"`
	Source      string    `json:"source"`
	Rule        string    `json:"rule"`
	Destination string    `json:"destination"`
	Events      int64     `json:"events"`
	Examples    []Example `json:"examples"`
}

// Example is one event of a [Shift].
type Example struct {
	Request string `json:"request"`
	EventID string `json:"event_id"`
	// Error is the jq error of a broken rule, and Changes are those of a reshaped delivery.
	Error   string           `json:"error,omitempty"`
	Changes []history.Change `json:"changes,omitempty"`
}

// Compare runs the rules in force, and the edited ones, on the requests accepted
// since a time. Both see each payload as it is shown, so that no program
// can bring a redacted value to light. It needs no secrets, and changes nothing.
func (s *Service) Compare(ctx context.Context, access history.Access, edited *rules.Set, since time.Time) (Comparison, error) {
	c := &comparer{current: s.rules.Current(), edited: edited, shifts: map[shiftKey]*Shift{}, types: edited.WatchTypes()}
	reader := s.history.For(access)
	for step, err := range reader.Walk(ctx, history.KindRequests, history.Filter{Since: since, Status: string(webhook.Accepted)}, 0) {
		if err != nil {
			return Comparison{}, err
		}
		for _, id := range step.IDs {
			if err := throttle.Yield(ctx); err != nil {
				return Comparison{}, err
			}
			req, err := s.archive.Request(ctx, id)
			if err != nil && !errors.Is(err, store.ErrDamaged) {
				return Comparison{}, err
			}
			if req == nil || req.Erased {
				continue
			}
			shown, err := reader.Redact(ctx, req, edited)
			if err != nil {
				return Comparison{}, err
			}
			c.compareRequest(ctx, shown)
		}
	}
	c.Shifts, c.AbsentTypes = []Shift{}, c.types.Absent()
	for _, key := range slices.SortedFunc(maps.Keys(c.shifts), func(a, b shiftKey) int {
		return cmp.Or(cmp.Compare(a.source, b.source), cmp.Compare(a.rule, b.rule), cmp.Compare(a.destination, b.destination), cmp.Compare(a.kind, b.kind))
	}) {
		c.Shifts = append(c.Shifts, *c.shifts[key])
	}
	return c.Comparison, nil
}

type comparer struct {
	Comparison
	current, edited *rules.Set
	shifts          map[shiftKey]*Shift
	types           *rules.TypeWatch
}

type shiftKey struct {
	source string
	route
	kind ShiftKind
}

func (c *comparer) compareRequest(ctx context.Context, shown history.Redacted) {
	req := shown.Request
	before := c.current.Identify(ctx, req, shown.Payload)
	after := c.edited.Identify(ctx, req, shown.Payload)
	for _, now := range after {
		c.types.See(req.Source, now.Event.Type)
	}
	for i, was := range before {
		affected := false
		note := func(kind ShiftKind, r route, example Example) {
			example.Request, example.EventID, affected = req.ID.Request(), was.Event.EventID, true
			if was.Dedupe == 0 {
				example.EventID = ""
			}
			c.note(shiftKey{req.Source, r, kind}, example)
		}
		switch {
		case c.edited.Sources[req.Source] == nil && c.current.Sources[req.Source] != nil:
			note(ShiftRefused, route{}, Example{})
		case len(after) != len(before):
			note(ShiftResplit, route{}, Example{})
		default:
			now := after[i]
			if was.Dedupe == 0 && now.Dedupe == 0 {
				// Each has made up an ID of its own.
				now.Event.EventID = was.Event.EventID
			}
			if now.Event.EventID != was.Event.EventID || now.Event.Type != was.Event.Type {
				note(ShiftIdentified, route{}, Example{})
			}
			compareDeliveries(c.current.Replan(ctx, req, shown.Payload, was.Event), c.edited.Replan(ctx, req, shown.Payload, now.Event), shown.Payload.Bytes(), note)
		}
		if c.Events++; affected {
			c.Affected++
		}
		if shown.Hidden {
			c.Redacted++
		}
	}
}

func (c *comparer) note(key shiftKey, example Example) {
	shift := c.shifts[key]
	if shift == nil {
		shift = &Shift{Kind: key.kind, Source: key.source, Rule: key.rule, Destination: key.destination}
		c.shifts[key] = shift
	}
	if shift.Events++; len(shift.Examples) < maxExamples {
		shift.Examples = append(shift.Examples, example)
	}
}

func compareDeliveries(before, after []webhook.Planned, body []byte, note func(ShiftKind, route, Example)) {
	sides := map[route]*[2][]webhook.Planned{}
	for side, all := range [][]webhook.Planned{before, after} {
		for _, planned := range all {
			if r := (route{planned.Rule, planned.Destination}); planned.Status != webhook.Skipped {
				sides[r] = cmp.Or(sides[r], new([2][]webhook.Planned))
				sides[r][side] = append(sides[r][side], planned)
			}
		}
	}
	fails := func(side []webhook.Planned) bool { return side != nil && side[0].Status == webhook.Failed }
	for r, pair := range sides {
		switch was, now := pair[0], pair[1]; {
		case fails(was) && fails(now):
		case fails(now):
			note(ShiftBroken, r, Example{Error: now[0].Reason})
		case now == nil:
			note(ShiftDropped, r, Example{})
		case fails(was):
			note(ShiftMended, r, Example{})
		case was == nil:
			note(ShiftMatched, r, Example{})
		default:
			if changes, differ := compareOutputs(was, now, body); differ {
				note(ShiftReshaped, r, Example{Changes: changes})
			}
			if *cmp.Or(was[0].Order, &webhook.Order{}) != *cmp.Or(now[0].Order, &webhook.Order{}) {
				note(ShiftReordered, r, Example{})
			}
		}
	}
}

// compareOutputs returns a change in the number of outputs, and the changes of the first that differs.
func compareOutputs(was, now []webhook.Planned, body []byte) (changes []history.Change, differ bool) {
	if differ = len(was) != len(now); differ {
		changes = []history.Change{{Path: ".outputs", A: string(encode(len(was))), B: string(encode(len(now)))}}
	}
	for i := range min(len(was), len(now)) {
		if fingerprintOf(was[i].Override) != fingerprintOf(now[i].Override) {
			return append(changes, history.CompareOverrides(was[i].Override, now[i].Override, body)...), true
		}
	}
	return changes, differ
}
