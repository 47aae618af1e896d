package transform

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/metrics"
	"time"
)

const (
	// freeSteps is how many instructions run before any limit applies, so that
	// no load on the machine can fail a program as short as a preset's ID.
	freeSteps     = 64
	stepsPerCheck = 8
	// slowAfter is when a run needs slots to go on, and has its memory watched.
	slowAfter      = 5 * time.Millisecond
	heapCheckEvery = time.Millisecond
	// longestCharge caps what one gap between checks costs. A longer one is
	// most likely a frozen or starved process, which is not the program's fault.
	longestCharge = MaxTime / 4
	// longestWait is how long a run without a budget waits for its slots.
	longestWait = 5 * time.Second
)

var (
	// programSlots is how many slow runs one program may have at a time. It
	// leaves cores to quick runs, and most of slowLane to other programs.
	programSlots = max(runtime.GOMAXPROCS(0)/2, 1)
	slowLane     = make(lane, 4*programSlots)

	errTooSlow   = fmt.Errorf("ran for more than %v", MaxTime)
	errTooHungry = fmt.Errorf("needed more than %d MiB of memory", MaxMemory>>20)
	errBusy      = errors.New("waited too long behind other slow jq programs")
)

// ErrBudget says that earlier runs have used up a [Budget].
var ErrBudget = errors.New("the request's time for jq ran out")

// Budget is time that several runs share, waiting included. Once it is spent,
// only the shortest programs still finish.
type Budget struct{ Left time.Duration }

// Spent reports whether no time is left. A nil budget is never spent.
func (b *Budget) Spent() bool { return b != nil && b.Left <= 0 }

func (b *Budget) charge(spent time.Duration) {
	if b != nil {
		b.Left -= spent
	}
}

// lane holds a token for each slow run under way.
type lane chan struct{}

// stopError carries the meter's reason through gojq.
type stopError struct{ cause error }

func (e *stopError) Error() string { return e.cause.Error() }

// meter is the context of one run. gojq asks for Done before each instruction,
// so the meter can count, time and hold back a run with no timer or goroutine.
type meter struct {
	context.Context
	lane   lane
	budget *Budget

	steps     int
	checkedAt time.Time
	spent     time.Duration
	nextWatch time.Duration
	held      []lane
	leastHeap uint64
	stop      *stopError
}

var stopped = func() chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}()

func (m *meter) start(ctx context.Context, lane lane, budget *Budget) {
	*m = meter{Context: ctx, lane: lane, budget: budget, checkedAt: time.Now(), nextWatch: slowAfter}
}

// prepared charges the decoding of the input to the budget, and not to the program.
func (m *meter) prepared() {
	m.charge()
	m.spent = 0
}

func (m *meter) finish() {
	m.charge()
	if m.stop != nil && errors.Is(m.stop.cause, errTooHungry) {
		runtime.GC() // Or the next run would start its count on top of this one's garbage.
	}
	for _, lane := range m.held {
		<-lane
	}
	*m = meter{}
}

func (m *meter) Done() <-chan struct{} {
	if m.steps++; m.steps < freeSteps || m.steps%stepsPerCheck != 0 {
		return nil
	}
	if err := m.check(); err != nil {
		m.stop = &stopError{err}
		return stopped
	}
	return nil
}

func (m *meter) Err() error {
	if m.stop == nil {
		return nil
	}
	return m.stop
}

func (m *meter) charge() {
	gap := time.Since(m.checkedAt)
	m.checkedAt = m.checkedAt.Add(gap)
	m.spent += min(gap, longestCharge)
	m.budget.charge(min(gap, longestCharge))
}

func (m *meter) check() error {
	m.charge()
	switch {
	case m.Context.Err() != nil:
		return m.Context.Err()
	case m.spent > MaxTime:
		return errTooSlow
	case m.budget.Spent():
		return ErrBudget
	case m.spent < m.nextWatch:
		return nil
	}
	m.nextWatch = m.spent + heapCheckEvery
	if m.held == nil {
		return m.enterLanes()
	}
	return m.checkHeap()
}

func (m *meter) enterLanes() error {
	patience := longestWait
	if m.budget != nil {
		patience = m.budget.Left
	}
	defer func() {
		m.budget.charge(time.Since(m.checkedAt))
		m.checkedAt = time.Now()
	}()
	timeout := time.After(patience)
	for _, lane := range []lane{m.lane, slowLane} {
		select {
		case lane <- struct{}{}:
			m.held = append(m.held, lane)
		case <-timeout:
			return errBusy
		case <-m.Context.Done():
			return m.Context.Err()
		}
	}
	m.leastHeap = heapBytes()
	return nil
}

// checkHeap watches the whole process, since Go counts no memory by goroutine.
// Garbage is not held against a run; the margin keeps collections apart.
func (m *meter) checkHeap() error {
	heap := heapBytes()
	if m.leastHeap = min(m.leastHeap, heap); heap < m.leastHeap+MaxMemory+MaxMemory/4 {
		return nil
	}
	runtime.GC()
	if heapBytes() > m.leastHeap+MaxMemory {
		return errTooHungry
	}
	return nil
}

func heapBytes() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
