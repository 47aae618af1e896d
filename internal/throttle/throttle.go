// Package throttle bounds the processor time that callers can take from webhooks and deliveries, and shares it evenly among them.
package throttle

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// stint is how long work goes on before [Yield] lets others have its slot.
const stint = 50 * time.Millisecond

// Throttle has a few slots. After each use a slot rests for as long as it was held, so it takes half a core at most.
type Throttle struct {
	slots *semaphore.Weighted

	mu sync.Mutex
	// lines has a queue for each caller. Only the call at the front of a queue waits for a slot,
	// so a caller who sends a flood delays each of the others by one call.
	lines map[string]*line
}

type line struct {
	front *semaphore.Weighted
	calls int
}

// New returns a throttle with some slots.
func New(slots int) *Throttle {
	return &Throttle{slots: semaphore.NewWeighted(int64(slots)), lines: map[string]*line{}}
}

// A turn is one call's use of a throttle.
type turn struct {
	*Throttle
	caller string
	// since is zero while it has no slot.
	since time.Time
}

type turnKey struct{}

// Do runs work once it has a slot. Work that may take long calls [Yield] between its steps, and starts no other Do.
func (t *Throttle) Do(ctx context.Context, caller string, work func(context.Context) error) error {
	turn := &turn{Throttle: t, caller: caller}
	if err := turn.take(ctx); err != nil {
		return err
	}
	defer turn.leave()
	return work(context.WithValue(ctx, turnKey{}, turn))
}

// Applies reports whether the work under ctx runs within [Throttle.Do].
func Applies(ctx context.Context) bool { return ctx.Value(turnKey{}) != nil }

// Yield waits for a new slot if the work under ctx has had its own for a while. Outside [Throttle.Do] it does not wait.
func Yield(ctx context.Context) error {
	turn, throttled := ctx.Value(turnKey{}).(*turn)
	if !throttled || time.Since(turn.since) < stint {
		return ctx.Err()
	}
	turn.leave()
	return turn.take(ctx)
}

func (t *turn) take(ctx context.Context) error {
	line := t.join(t.caller)
	defer t.quit(t.caller)
	if err := line.front.Acquire(ctx, 1); err != nil {
		return err
	}
	defer line.front.Release(1)
	if err := t.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	t.since = time.Now()
	return nil
}

func (t *turn) leave() {
	if !t.since.IsZero() {
		time.AfterFunc(time.Since(t.since), func() { t.slots.Release(1) })
		t.since = time.Time{}
	}
}

func (t *Throttle) join(caller string) *line {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lines[caller] == nil {
		t.lines[caller] = &line{front: semaphore.NewWeighted(1)}
	}
	t.lines[caller].calls++
	return t.lines[caller]
}

func (t *Throttle) quit(caller string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lines[caller].calls--; t.lines[caller].calls == 0 {
		delete(t.lines, caller)
	}
}
