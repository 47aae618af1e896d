package ingest

import (
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

const (
	// sharedBytes is small because a body is copied several times on its way to the disk.
	sharedBytes = 24 << 20
	// roomWait is how long a request waits for room. Some providers never retry, so waiting beats refusing.
	roomWait = 3 * time.Second
)

var errNoRoom = errors.New("the relay was overloaded: too many bytes in flight")

// budget bounds the bodies in memory to sharedBytes, and one more of any size.
//
// A reservation on the shared bytes must leave 16 times its size free, or a third of
// them all, so that large bodies cannot take the room that ordinary ones need.
// A reservation that does not fit takes the one extra place. So some request can
// always go on, even when all hold a part and each needs more.
type budget struct {
	wait       time.Duration
	used       atomic.Int64
	extraTaken atomic.Bool
	waiting    atomic.Int64
	// windows is the sum of the HTTP/2 windows of the waiting requests.
	windows atomic.Int64
}

func (b *budget) take(n int64) bool {
	for {
		used := b.used.Load()
		if n > 0 && used+n+min(16*n, sharedBytes/3) > sharedBytes {
			return false
		}
		if b.used.CompareAndSwap(used, used+n) {
			return true
		}
	}
}

// share is one request's part of a budget: some shared bytes, or the extra place.
type share struct {
	budget *budget
	shared int64
	extra  bool
	// window is the HTTP/2 data that may be buffered for the request, outside the budget, while it waits.
	window int64
}

// resize makes room for n bytes in all. Growing may wait, and fails with errNoRoom.
//
// It polls rather than queues: a small reservation then never stands behind a large
// one, and giving back costs the same however many are waiting.
func (s *share) resize(n int64) error {
	if s.tryResize(n) {
		return nil
	}
	defer s.budget.windows.Add(-s.window)
	if s.budget.windows.Add(s.window) > waitingBytes && s.window > 0 {
		return errNoRoom
	}
	s.budget.waiting.Add(1)
	defer s.budget.waiting.Add(-1)
	deadline := time.Now().Add(s.budget.wait)
	for pause := 2 * time.Millisecond; time.Now().Before(deadline); pause = min(2*pause, 100*time.Millisecond) {
		time.Sleep(pause + rand.N(pause))
		if s.tryResize(n) {
			return nil
		}
	}
	return errNoRoom
}

func (s *share) tryResize(n int64) bool {
	switch b := s.budget; {
	case b.take(n - s.shared):
		if s.extra {
			b.extraTaken.Store(false)
		}
		s.shared, s.extra = n, false
	case s.extra || b.extraTaken.CompareAndSwap(false, true):
		b.take(-s.shared)
		s.shared, s.extra = 0, true
	default:
		return false
	}
	return true
}

func (s *share) release() { s.tryResize(0) }
