package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

// When the rules would take too long for the sender to wait, a request is stored with its events, their claims, and a row of
// expansions. Steps then add the deliveries. Each moves the row's cursor in the same transaction, so none commits twice.
//
// Meanwhile a row of order_holds, for each destination that an ordered rule reaches,
// keeps the ordered deliveries of the cursor's event and of all later ones from starting.

const expansionColumns = `request bigint, event bigint, at_rule bigint, at_destination bigint, at_output bigint,
	last_event bigint, claimed_until bigint, bulk boolean, node bigint, takeovers bigint`

var (
	insertExpansions = db.Insert("expansions", expansionColumns, "")
	insertOrderHolds = db.Insert("order_holds", `request bigint, destination text, event bigint`, "")
	insertRulesets   = db.Insert("rulesets", `id bigint, conditions bytea, used_at bigint`, "ON CONFLICT DO NOTHING")
)

// deferExpansion is called once for an arrival that has a new event whose plan is Deferred.
func (tx *Tx) deferExpansion(a *arrival) {
	var first, last *arrivingEvent
	var dedupe time.Duration
	for i := range a.events {
		if e := &a.events[i]; e.Deferred && e.owner == e.id {
			if last, dedupe = e, max(dedupe, e.Dedupe); first == nil {
				first = e
			}
		}
	}
	const start = int64(0)
	tx.sql.Write(insertExpansions, []any{
		int64(a.id), int64(first.id), start, start, start,
		int64(last.id), Micros(tx.Now.Add(dedupe)), a.again, tx.store.node.id.Load(), int64(0),
	}, nil)
	var holds []any
	for _, destination := range first.Deferral.Ordered {
		holds = append(holds, int64(a.id), destination, int64(first.id))
	}
	tx.sql.Write(insertOrderHolds, holds, nil)
	// Rules are in force a moment before a heartbeat records them.
	tx.atCommit(func() {
		tx.sql.Write(insertRulesets, []any{first.Event.Ruleset, first.Deferral.Rules, Micros(tx.Now)}, nil)
	})
	tx.AfterCommit(func() { notify(tx.store.deferred) })
}

// Cursor names the first delivery of a request that is not stored yet.
type Cursor struct {
	Event webhook.ID
	webhook.Position
}

// Expansion is the work that is left on one request.
type Expansion struct {
	Request webhook.ID
	Cursor
	// LastEvent is the last of the deferred events.
	LastEvent webhook.ID
	// Takeovers counts the nodes that have taken it over since its last step.
	Takeovers int

	claimedUntil time.Time
	bulk         bool
	node         int64
}

// ErrOvertaken says that an expansion has changed since it was read: another node has taken it, or a step that seemed to fail did commit.
var ErrOvertaken = errors.New("the expansion has moved on")

// Expansions reads and advances the expansions of a store.
type Expansions struct{ store *Store }

// ExpansionsOf returns the expansions of s.
func ExpansionsOf(s *Store) Expansions { return Expansions{s} }

// Added gets a value when this node has stored a new expansion.
func (e Expansions) Added() <-chan struct{} { return e.store.deferred }

// Waiting returns the oldest of this node's expansions, and of those whose node is gone.
func (e Expansions) Waiting(ctx context.Context, limit int) (found []*Expansion, err error) {
	err = db.Each(ctx, e.store.DB().Read, func(row db.Row) error {
		x := new(Expansion)
		found = append(found, x)
		return row.Scan((*int64)(&x.Request), (*int64)(&x.Event), &x.Rule, &x.Destination, &x.Output,
			(*int64)(&x.LastEvent), TimeInto(&x.claimedUntil), &x.bulk, &x.node, &x.Takeovers)
	}, `SELECT `+db.ColumnNames("", expansionColumns)+` FROM expansions
		WHERE node = $1 OR node NOT IN (SELECT id FROM nodes) ORDER BY request LIMIT $2`, e.store.node.id.Load(), int64(limit))
	return found, err
}

// Take makes x this node's own. Call it just before working on x, so that a crash counts only against the expansion that was in progress.
func (e Expansions) Take(ctx context.Context, x *Expansion) error {
	node := e.store.node.id.Load()
	if x.node == node {
		return nil
	}
	taken, err := e.store.count(ctx, `UPDATE expansions SET node = $3, takeovers = takeovers + 1 WHERE request = $1 AND node = $2`, int64(x.Request), x.node, node)
	if err == nil && taken == 0 {
		return ErrOvertaken
	}
	x.node, x.Takeovers = node, x.Takeovers+1
	return err
}

// DeferredEvent is an event that is read for an expansion. Err is set if its item is damaged.
type DeferredEvent struct {
	webhook.Event
	Err error
}

// Events returns the next of x's events from an ID on, if asked with their items. One that was erased from its batch is not among them.
func (e Expansions) Events(ctx context.Context, x *Expansion, from webhook.ID, limit int, items bool) (events []DeferredEvent, err error) {
	columns := EventSummaryColumns + `, NULL`
	if items {
		columns = EventColumns
	}
	err = db.Each(ctx, e.store.DB().Read, func(from db.Row) error {
		var row EventRow
		err := from.Scan(row.Fields()...)
		event, damage := row.Decode(e.store.codec)
		if errors.Is(damage, ErrKeyMissing) {
			return damage
		}
		events = append(events, DeferredEvent{event, damage})
		return err
	}, `SELECT `+columns+` FROM events e WHERE e.id >= $1 AND e.id <= $2 AND e.request + 0 = $3 ORDER BY e.id LIMIT $4`,
		int64(from), int64(x.LastEvent), int64(x.Request), int64(limit))
	return events, err
}

// Head returns x's request without its body, or nil if it is gone.
func (e Expansions) Head(ctx context.Context, x *Expansion) (*webhook.Request, error) {
	return ReadArchive(e.store).request(ctx, RequestSummaryColumns+`, NULL`, x.Request)
}

// Rules returns the snapshot of a ruleset, or nil if none is stored.
func (e Expansions) Rules(ctx context.Context, ruleset int64) (snapshot []byte, err error) {
	err = db.Each(ctx, e.store.DB().Read, db.Into(&snapshot), `SELECT conditions FROM rulesets WHERE id = $1`, ruleset)
	return snapshot, err
}

// ExpansionStep is what one transaction adds.
type ExpansionStep struct {
	deliveries []deferredDelivery
	unmatched  []webhook.ID
	bytes      int
}

type deferredDelivery struct {
	event webhook.ID
	plan  Prepared
	code  webhook.Code
}

// Add encodes a delivery. A code, if given, stands in for that of a rule's error.
func (s *ExpansionStep) Add(event webhook.ID, planned webhook.Planned, code webhook.Code) {
	next := deferredDelivery{event: event, code: code}
	if n := len(s.deliveries); n > 0 && s.deliveries[n-1].plan.Override == planned.Override {
		next.plan = s.deliveries[n-1].plan // The same override, for a further destination.
		next.plan.Planned = planned
	} else {
		next.plan = Prepare(planned)
	}
	s.deliveries, s.bytes = append(s.deliveries, next), s.bytes+planned.Size()
}

// AddUnmatched notes an event that no rule took.
func (s *ExpansionStep) AddUnmatched(event webhook.ID) { s.unmatched = append(s.unmatched, event) }

// Size returns how much the step holds.
func (s *ExpansionStep) Size() (rows, bytes int) {
	return len(s.deliveries) + len(s.unmatched), s.bytes
}

// Commit stores a step that starts at x's cursor, and moves the cursor to next. Events that were erased meanwhile get no delivery.
func (e Expansions) Commit(ctx context.Context, x *Expansion, step *ExpansionStep, next Cursor) error {
	events := make([]webhook.ID, len(step.deliveries))
	for i, d := range step.deliveries {
		events[i] = d.event
	}
	events = slices.Compact(events)
	err := e.store.Write(ctx, func(tx *Tx) error {
		var moved int64
		tx.sql.Count(&moved, `UPDATE expansions SET event = $7, at_rule = $8, at_destination = $9, at_output = $10, takeovers = 0
			WHERE request = $1 AND node = $2 AND event = $3 AND at_rule = $4 AND at_destination = $5 AND at_output = $6`,
			int64(x.Request), x.node, int64(x.Event), int64(x.Rule), int64(x.Destination), int64(x.Output),
			int64(next.Event), int64(next.Rule), int64(next.Destination), int64(next.Output))
		var adopted adoption
		tx.sql.Query(db.Into((*int64)(&adopted.action), &adopted.cancelled), `SELECT replay, cancelled FROM expansions WHERE request = $1`, int64(x.Request))
		intact, err := Replay(tx).WithPayload(events)
		if err != nil {
			return err
		} else if moved == 0 {
			return ErrOvertaken
		}
		if err := tx.addDeferred(x, step, intact, adopted); err != nil {
			return err
		}
		if next.Event <= x.LastEvent {
			tx.sql.Exec(`UPDATE order_holds SET event = $2 WHERE request = $1`, int64(x.Request), int64(next.Event))
			return nil
		}
		tx.sql.Exec(`DELETE FROM order_holds WHERE request = $1`, int64(x.Request))
		tx.sql.Exec(`DELETE FROM expansions WHERE request = $1`, int64(x.Request))
		return nil
	})
	if err == nil {
		x.Cursor, x.Takeovers = next, 0
	}
	return err
}

func (tx *Tx) addDeferred(x *Expansion, step *ExpansionStep, intact map[webhook.ID]bool, adopted adoption) error {
	// One round trip takes all the locks.
	destinations := map[string]bool{}
	for _, d := range step.deliveries {
		if d.plan.Status != webhook.Skipped {
			destinations[d.plan.Destination] = true
		}
	}
	tx.hold(slices.Collect(maps.Keys(destinations))...)
	if err := tx.sql.Flush(); err != nil {
		return err
	}
	var made []*Delivery
	for _, next := range step.deliveries {
		if !intact[next.event] {
			continue
		}
		next.plan.ClaimedUntil = x.claimedUntil
		d := tx.Add(next.event, &next.plan, x.bulk)
		d.Code = cmp.Or(next.code, d.Code)
		tx.Tally(MetricMatched, d.Rule, 1)
		made = append(made, d)
	}
	if len(step.unmatched) > 0 {
		tx.sql.Exec(`UPDATE events SET unmatched = true WHERE id = ANY($1)`, idArray(step.unmatched))
	}
	return adopted.take(tx, made)
}

// ExpansionBacklog is the work that is left on all nodes.
type ExpansionBacklog struct {
	Requests int64
	// FirstEvent is the oldest that waits.
	FirstEvent webhook.ID
}

// Backlog counts the expansions.
func (e Expansions) Backlog(ctx context.Context) (backlog ExpansionBacklog, err error) {
	err = db.Each(ctx, e.store.DB().Read, db.Into(&backlog.Requests, (*int64)(&backlog.FirstEvent)), `SELECT count(*), coalesce(min(event), 0) FROM expansions`)
	return backlog, err
}

// Expanding reports whether a request has an expansion. It can have only one at a time.
func (a Archive) Expanding(ctx context.Context, request webhook.ID) (found bool, err error) {
	err = db.Each(ctx, a.read, db.Into(&found), `SELECT true FROM expansions WHERE request = $1`, int64(request))
	return found, err
}

const selectDeferred = `SELECT e.id FROM events e WHERE e.id = ANY($1)
	AND (SELECT 1 FROM expansions x WHERE x.request = e.request AND e.id BETWEEN x.event AND x.last_event) IS NOT NULL`

// Deferred returns those of events that do not have all their deliveries yet.
func (a Archive) Deferred(ctx context.Context, events []webhook.ID) (map[webhook.ID]bool, error) {
	found := map[webhook.ID]bool{}
	return found, db.Each(ctx, a.read, collectIDSet(found), selectDeferred, idArray(events))
}

// Deferred is [Archive.Deferred] within the transaction.
func (r Replayer) Deferred(events []webhook.ID) (map[webhook.ID]bool, error) {
	found := map[webhook.ID]bool{}
	r.tx.sql.Query(collectIDSet(found), selectDeferred, idArray(events))
	return found, r.tx.sql.Flush()
}
