package ingest

import (
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

const (
	minBudget = 64 << 20
	// roomWait is how long a request waits for room. Some providers never retry, so waiting beats refusing.
	roomWait = 3 * time.Second
)

var errNoRoom = errors.New("the relay was overloaded: too many bytes in flight")

// budget bounds the bytes of all the bodies in memory.
//
// A claim must leave 16 times its size free, or a fifth of the whole. So large
// bodies, however many, cannot take the room that ordinary webhooks need.
type budget struct {
	size    int64
	wait    time.Duration
	used    atomic.Int64
	waiting atomic.Int64
}

// newBudget has room for two of the largest bodies, or for one and its decompressed form.
func newBudget(maxBody int64) *budget {
	return &budget{size: max(minBudget, maxBody*5/2+5), wait: roomWait}
}

func (b *budget) take(n int64) bool {
	for {
		used := b.used.Load()
		if used+n+min(16*n, b.size/5) > b.size {
			return false
		}
		if b.used.CompareAndSwap(used, used+n) {
			return true
		}
	}
}

// await polls rather than queues: a small claim then never stands behind a
// large one, and giving back costs the same however many are waiting.
func (b *budget) await(n int64) error {
	b.waiting.Add(1)
	defer b.waiting.Add(-1)
	deadline := time.Now().Add(b.wait)
	for pause := 2 * time.Millisecond; time.Now().Before(deadline); pause = min(2*pause, 100*time.Millisecond) {
		time.Sleep(pause + rand.N(pause))
		if b.take(n) {
			return nil
		}
	}
	return errNoRoom
}

// share is one request's part of a budget.
type share struct {
	budget *budget
	held   int64
}

// resize makes the share n bytes. Growing may wait, and fails with errNoRoom.
func (s *share) resize(n int64) error {
	if more := n - s.held; more <= 0 {
		s.budget.used.Add(more)
	} else if !s.budget.take(more) {
		if err := s.budget.await(more); err != nil {
			return err
		}
	}
	s.held = n
	return nil
}

func (s *share) release() { _ = s.resize(0) } // shrinking cannot fail
