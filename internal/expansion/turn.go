package expansion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"time"

	"relay/internal/backoff"
	"relay/internal/payload"
	"relay/internal/store"
	"relay/internal/webhook"
)

// A step is what one transaction stores. It ends at the first of these limits, but always holds at least one delivery.
const (
	stepRows  = 500
	stepBytes = 1 << 20
	stepTime  = 250 * time.Millisecond
)

const (
	// turnTime is how long a request is worked on before the next gets its turn. The current event is finished first.
	turnTime = 250 * time.Millisecond
	// eventsPerRead is how many events one query reads.
	eventsPerRead = 100

	// setAsideAfter is how many times a node may die during the same step. The event's deliveries then fail without running its rules.
	setAsideAfter = 4
)

var errCrashing = errors.New("the relay died again and again while the rules ran on this event")

// turn is a stretch of work on one request.
type turn struct {
	*Expander
	expansion *store.Expansion

	// request is read without its body if it was split into events, since each of those has its own.
	request *webhook.Request
	payload *payload.Payload
	// damage, if set, is why the events are set aside instead of evaluated.
	damage error

	step      store.ExpansionStep
	stepBegan time.Time
}

func (t *turn) run(ctx context.Context) error {
	if err := t.expansions.Take(ctx, t.expansion); err != nil {
		return err
	}
	if t.expansion.Takeovers > 0 {
		t.logger.Info("going on with the deferred events of a node that is gone", "request", t.expansion.Request.Request(), "takeovers", t.expansion.Takeovers)
	}
	t.stepBegan = time.Now()
	// After a takeover each event is committed by itself, so that another crash is blamed on the right event.
	began, takenOver, next := t.stepBegan, t.expansion.Takeovers > 0, t.expansion.Cursor
	if t.expansion.Takeovers >= setAsideAfter {
		t.damage = errCrashing
	}
	for {
		events, err := t.read(ctx, next.Event)
		if err != nil {
			return err
		} else if len(events) == 0 {
			return t.commit(ctx, store.Cursor{Event: t.expansion.LastEvent + 1})
		}
		for _, event := range events {
			if event.ID != next.Event {
				next = store.Cursor{Event: event.ID}
			}
			if err := t.expand(ctx, event, next.Position); err != nil {
				return err
			}
			next = store.Cursor{Event: event.ID + 1}
			last := next.Event > t.expansion.LastEvent || errors.Is(t.damage, errCrashing) || time.Since(began) > turnTime
			if last || takenOver || t.stepIsFull() {
				if err := t.commit(ctx, next); err != nil || last {
					return err
				}
			}
		}
	}
}

// read returns the next events, or none if the request is gone or erased.
// Once damage is set it reads no payload, since reading may be what crashes the process.
func (t *turn) read(ctx context.Context, from webhook.ID) ([]store.DeferredEvent, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	events, err := t.expansions.Events(ctx, t.expansion, from, eventsPerRead, t.damage == nil)
	if err != nil || len(events) == 0 || t.damage != nil || t.request != nil {
		return events, err
	}
	if events[0].Item != nil || events[0].Err != nil {
		t.request, err = t.expansions.Head(ctx, t.expansion)
	} else {
		t.request, err = t.archive.Request(ctx, t.expansion.Request)
	}
	switch {
	case errors.Is(err, store.ErrDamaged):
		t.damage = err
	case err != nil || t.request == nil || t.request.Erased:
		return nil, err
	default:
		t.payload, t.damage = payload.Of(t.request)
	}
	return events, nil
}

// expand adds an event's deliveries from a position on, and commits the steps that fill up on the way.
func (t *turn) expand(ctx context.Context, event store.DeferredEvent, from webhook.Position) error {
	deliveries, code, err := t.deliveriesOf(ctx, event, from)
	if err != nil {
		return err
	}
	matched := from != webhook.Position{}
	for position, delivery := range deliveries {
		if matched && t.stepIsFull() {
			if err := t.commit(ctx, store.Cursor{Event: event.ID, Position: position}); err != nil {
				return err
			}
		}
		t.step.Add(event.ID, delivery, code)
		matched = true
	}
	if !matched {
		t.step.AddUnmatched(event.ID)
	}
	return ctx.Err()
}

// deliveriesOf runs the rules on an event. If the event cannot be evaluated, it returns
// failed deliveries and their code instead, so that the event can be replayed later.
func (t *turn) deliveriesOf(ctx context.Context, event store.DeferredEvent, from webhook.Position) (iter.Seq2[webhook.Position, webhook.Planned], webhook.Code, error) {
	reading, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	set, err := t.rulesAt(reading, rulesKey{event.Ruleset, event.Source})
	if set == nil {
		return nil, "", err
	}
	cause := cmp.Or(t.damage, event.Err, err)
	if cause == nil {
		return set.Expand(ctx, t.request, t.payload, event.Event, from), "", nil
	}
	t.logger.Error("an event is set aside", "event", event.ID.Event(), "reason", cause)
	code := webhook.CodeDamaged
	if errors.Is(cause, errCrashing) {
		code = webhook.CodeCrashing
	}
	return set.SetAside(event.Event, from, fmt.Errorf("set aside: %w", cause)), code, nil
}

func (t *turn) stepIsFull() bool {
	rows, bytes := t.step.Size()
	return rows >= stepRows || bytes >= stepBytes || rows > 0 && time.Since(t.stepBegan) > stepTime
}

// commit stores the step, and then leaves the database to others for as long as that took.
func (t *turn) commit(ctx context.Context, next store.Cursor) error {
	busySince := time.Now()
	if runtime.GOMAXPROCS(0) == 1 {
		busySince = t.stepBegan // with one core, running the rules has held up live traffic too
	}
	if err := t.expansions.Commit(ctx, t.expansion, &t.step, next); err != nil {
		return err
	}
	backoff.Sleep(ctx, time.Since(busySince))
	t.step, t.stepBegan = store.ExpansionStep{}, time.Now()
	return nil
}
