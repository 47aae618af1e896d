package broker

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

// Batcher sends together the items that come at once, or while all its calls are busy. None waits for a batch to fill.
type Batcher[T any] struct {
	// Calls is how many batches may be under way at once.
	Calls, MaxItems, MaxBytes int
	// Together gets two or more items, and returns a receipt for each that was taken. The others, which have "", are
	// then sent with Alone, so that each gets an error of its own and spoils no other.
	Together func(context.Context, []T) (receipts []string)
	Alone    func(context.Context, T) (receipt string, err error)

	mu      sync.Mutex
	calls   int
	waiting []*waiter[T]
	// gathering says that a new call is about to take what waits.
	gathering bool
}

type waiter[T any] struct {
	ctx  context.Context
	item T
	size int
	done chan sent
}

// sent is empty for an item that its batch did not get through.
type sent struct {
	receipt string
	err     error
}

// Send returns once item is taken or refused, or ctx has ended.
func (b *Batcher[T]) Send(ctx context.Context, item T, size int) (string, error) {
	if size > b.MaxBytes {
		return b.Alone(ctx, item)
	}
	w := &waiter[T]{ctx, item, size, make(chan sent, 1)}
	b.mu.Lock()
	if b.waiting = append(b.waiting, w); b.calls < b.Calls && !b.gathering {
		b.calls, b.gathering = b.calls+1, true
		go b.call()
	}
	b.mu.Unlock()
	select {
	case s := <-w.done:
		if s.receipt == "" && s.err == nil {
			return b.Alone(ctx, item)
		}
		return s.receipt, s.err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// call sends batches until nobody waits.
func (b *Batcher[T]) call() {
	// Attempts start in groups, so yielding lets the others of the group join this batch.
	runtime.Gosched()
	for batch := b.take(); len(batch) > 0; batch = b.take() {
		if len(batch) > 1 {
			b.flush(batch)
		} else {
			receipt, err := b.Alone(batch[0].ctx, batch[0].item)
			batch[0].done <- sent{receipt, err}
		}
	}
}

// take returns a call's next batch. With none, the call has ended.
func (b *Batcher[T]) take() (batch []*waiter[T]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for bytes := 0; len(b.waiting) > 0 && len(batch) < b.MaxItems && bytes+b.waiting[0].size <= b.MaxBytes; {
		if w := b.waiting[0]; w.ctx.Err() == nil {
			batch, bytes = append(batch, w), bytes+w.size
		}
		b.waiting[0], b.waiting = nil, b.waiting[1:]
	}
	if b.gathering = len(b.waiting) > 0 && b.calls < b.Calls; b.gathering {
		b.calls++
		go b.call()
	}
	if len(batch) == 0 {
		b.calls--
	}
	return batch
}

func (b *Batcher[T]) flush(batch []*waiter[T]) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	// The call ends once nobody waits for it.
	var waiting atomic.Int64
	waiting.Store(int64(len(batch)))
	items := make([]T, len(batch))
	for i, w := range batch {
		items[i] = w.item
		defer context.AfterFunc(w.ctx, func() {
			if waiting.Add(-1) == 0 {
				cancel()
			}
		})()
	}
	receipts := b.Together(ctx, items)
	for i, w := range batch {
		w.done <- sent{receipt: receipts[i]}
	}
}
