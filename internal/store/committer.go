package store

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"time"

	"relay/internal/db"
)

const (
	maxGroup      = 1024
	maxGroupBytes = 8 << 20
	// commitTimeout bounds a transaction, with its wait for the turn.
	commitTimeout = 10 * time.Second
	// From busyGroup changes on, a transaction's deliveries get a headStart on its answers.
	busyGroup = 40
	headStart = 700 * time.Microsecond
	// afterFailure is the wait before the committer tries by itself again.
	afterFailure = 250 * time.Millisecond
)

// change is one caller's part of a transaction: an arrival, an outcome or a function.
type change struct {
	ctx     context.Context
	arrival *arrival
	outcome *Outcome
	apply   func(*Tx) error
	done    chan error
}

// groupWork is the changes of a group, by kind.
type groupWork struct {
	functions []func(*Tx) error
	outcomes  []*Outcome
	arrivals  []*arrival
}

func sortOut(group []*change) (work groupWork) {
	for _, c := range group {
		switch {
		case c.arrival != nil:
			work.arrivals = append(work.arrivals, c.arrival)
		case c.outcome != nil:
			work.outcomes = append(work.outcomes, c.outcome)
		default:
			work.functions = append(work.functions, c.apply)
		}
	}
	return work
}

func (s *Store) commitLoop() {
	defer close(s.closed)
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for last := 0; ; {
		var group []*change
		select {
		case first := <-s.changes:
			// Goroutines that are about to submit get to join. An idle relay has none, and would only wake a thread.
			if last > 1 || len(s.changes) > 0 {
				runtime.Gosched()
			}
			group = s.gather(first)
		case <-alarm.C:
		case <-s.closing:
			return
		}
		last = len(group)
		alarm.Reset(s.commitGroup(group))
	}
}

// gather returns first and whatever else is waiting, without the changes that nobody waits for any more.
func (s *Store) gather(first *change) []*change {
	group, size := make([]*change, 0, len(s.changes)+1), 0
	for next := first; ; next = <-s.changes {
		if next.ctx.Err() == nil {
			group = append(group, next)
			if next.arrival != nil {
				size += next.arrival.size
			}
		}
		if len(s.changes) == 0 || len(group) >= maxGroup || size >= maxGroupBytes {
			return group
		}
	}
}

// commitGroup answers every change of group, and returns how long it is until a delivery can start.
func (s *Store) commitGroup(group []*change) time.Duration {
	s.health.begin()
	idle, err := s.transact(sortOut(group))
	s.health.end(err, s.config.Logger)
	if err != nil {
		s.memory.forget()
		idle = afterFailure
	}
	if err != nil && !db.Unavailable(err) && len(group) > 1 {
		// One bad change must not fail the others.
		s.commitGroup(group[:len(group)/2])
		return s.commitGroup(group[len(group)/2:])
	}
	s.answer(group, err)
	// After the answers, since Go first runs the goroutine that was woken last, and the job has further to go.
	if s.runJob != nil {
		s.runJob()
		s.runJob = nil
	}
	return idle
}

// answer tells a group how its transaction ended: at once, unless the relay is busy.
//
// The answered would then send more just as the next transaction and this one's deliveries need the
// processors. Arrivals would outrun deliveries, each of which costs one more write if it must wait for a slot.
func (s *Store) answer(group []*change, err error) {
	tell := func() {
		for _, c := range group {
			c.done <- err
		}
	}
	if len(group)+len(s.changes) < busyGroup {
		tell()
	} else {
		time.AfterFunc(headStart, tell)
	}
}

// transact commits work, at the second try if the first met a surprise or a dead connection.
func (s *Store) transact(work groupWork) (time.Duration, error) {
	assume := s.canAssume(work)
	idle, err := s.commit(work, assume)
	stale := errors.Is(err, db.ErrStaleConnection)
	if !stale && !errors.Is(err, db.ErrWrongAssumption) {
		return idle, err
	}
	// The lost round trip may have committed. That would do outcomes no harm, but store arrivals twice.
	if stale && assume && len(work.arrivals) > 0 {
		work.functions = []func(*Tx) error{failIfStored(work.arrivals[0], err)}
	}
	s.memory.forget()
	return s.commit(work, false)
}

// failIfStored gives cause if the arrival's last try has committed. A standby may still lack that, so it is no success.
func failIfStored(a *arrival, cause error) func(*Tx) error {
	id := int64(a.id)
	return func(tx *Tx) error {
		var stored bool
		tx.Query(db.Into(&stored), `SELECT true FROM requests WHERE id = $1 AND received_at = $2`, id, Micros(a.request.ReceivedAt))
		if err := tx.Flush(); err != nil || !stored {
			return err
		}
		return cause
	}
}

func (s *Store) commit(work groupWork, assume bool) (idle time.Duration, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic in a transaction: %v\n%s", cause, debug.Stack())
		}
	}()
	ctx, cancel := context.WithTimeout(context.Background(), commitTimeout)
	defer cancel()
	inner, err := s.config.DB.Begin(ctx)
	if err != nil {
		return 0, err
	}
	defer inner.Rollback()
	if inner.Reconnected() {
		s.memory.forget()
	}
	tx := s.newTx(inner, work)
	if assume {
		tx.assumeTurn(work.arrivals)
	} else if err := tx.readTurn(work.arrivals); err != nil {
		return 0, err
	}
	if err := tx.apply(work); err != nil {
		return 0, err
	}
	if err := tx.finish(); err != nil {
		return 0, err
	}
	return tx.untilNextStart(), nil
}
