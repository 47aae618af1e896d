package delivery

import (
	"context"
	"slices"
	"sync"

	"relay/internal/store"
)

const (
	// sharedBytes bounds the large bodies that a node's attempts have in memory. One extra body of any size is allowed beyond it.
	sharedBytes = 64 << 20
	// Bodies above hugeBody are read one at a time, since reading takes a few copies.
	hugeBody = 1 << 20
)

// bodyBudget shares large bodies between the attempts that send them, and makes attempts wait for room.
//
// A destination may use no more memory than it leaves free, so one that hangs never takes it all.
// A body that does not fit takes the one extra place, if its destination holds nothing else.
type bodyBudget struct {
	mu            sync.Mutex
	bodies        map[store.BodyID]*sharedBody
	used          int64
	byDestination map[string]int64
	extraTaken    bool
	waiting       []*bodyHold

	readingHuge sync.Mutex
}

// sharedBody counts against the destination that asked for it first.
type sharedBody struct {
	destination string
	size        int64
	extra       bool
	holders     int

	once  sync.Once
	bytes []byte
	err   error
}

// bodyHold is one attempt's reservation of a body.
type bodyHold struct {
	budget      *bodyBudget
	destination string
	id          store.BodyID
	size        int64
	// ready is closed once body is set.
	ready chan struct{}
	body  *sharedBody
}

func (b *bodyBudget) ask(destination string, id store.BodyID, size int64) *bodyHold {
	hold := &bodyHold{budget: b, destination: destination, id: id, size: size, ready: make(chan struct{})}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.bodies == nil {
		b.bodies, b.byDestination = map[store.BodyID]*sharedBody{}, map[string]int64{}
	}
	// Within a destination the first to ask is served first, or small bodies could keep a large one waiting for ever.
	behind := b.bodies[id] == nil && slices.ContainsFunc(b.waiting, func(other *bodyHold) bool { return other.destination == destination })
	if behind || !b.grant(hold) {
		b.waiting = append(b.waiting, hold)
	}
	return hold
}

func (b *bodyBudget) grant(hold *bodyHold) bool {
	body := b.bodies[hold.id]
	if body == nil {
		own := b.byDestination[hold.destination]
		fits := own+hold.size <= sharedBytes-b.used-hold.size
		if !fits && (own > 0 || b.extraTaken) {
			return false
		}
		body = &sharedBody{destination: hold.destination, size: hold.size, extra: !fits}
		b.bodies[hold.id] = body
		b.count(body, +1)
	}
	body.holders++
	hold.body = body
	close(hold.ready)
	return true
}

func (b *bodyBudget) count(body *sharedBody, step int64) {
	if b.byDestination[body.destination] += step * body.size; b.byDestination[body.destination] == 0 {
		delete(b.byDestination, body.destination)
	}
	if body.extra {
		b.extraTaken = step > 0
	} else {
		b.used += step * body.size
	}
}

func (h *bodyHold) granted() bool {
	select {
	case <-h.ready:
		return true
	default:
		return false
	}
}

// await waits for room.
func (h *bodyHold) await(ctx context.Context) error {
	select {
	case <-h.ready:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// load returns a body that has room. Only the first of its holders reads it.
func (h *bodyHold) load(read func() ([]byte, error)) ([]byte, error) {
	h.body.once.Do(func() {
		if h.size > hugeBody {
			h.budget.readingHuge.Lock()
			defer h.budget.readingHuge.Unlock()
		}
		h.body.bytes, h.body.err = read()
	})
	return h.body.bytes, h.body.err
}

func (h *bodyHold) release() {
	b := h.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if h.body != nil {
		if h.body.holders--; h.body.holders > 0 {
			return
		}
		delete(b.bodies, h.id)
		b.count(h.body, -1)
	}
	stuck := map[string]bool{}
	b.waiting = slices.DeleteFunc(b.waiting, func(other *bodyHold) bool {
		if other == h || (!stuck[other.destination] || b.bodies[other.id] != nil) && b.grant(other) {
			return true
		}
		stuck[other.destination] = true
		return false
	})
}
