package store

import (
	"context"
	"errors"

	"relay/internal/webhook"
)

// HoldCommitter stops the committer between two transactions, until resume is called.
func HoldCommitter(s *Store) (resume func()) {
	ctx := blockingContext{context.Background(), make(chan struct{}), make(chan struct{})}
	s.changes <- &change{ctx: ctx}
	<-ctx.asked
	return func() { close(ctx.resumed) }
}

// blockingContext blocks the committer when it asks whether a change is still wanted, and then says that it is not.
type blockingContext struct {
	context.Context
	asked, resumed chan struct{}
}

func (c blockingContext) Err() error {
	close(c.asked)
	<-c.resumed
	return context.Canceled
}

// FinishAndReceive has the committer store an outcome and a request in one transaction.
func FinishAndReceive(ctx context.Context, s *Store, outcome *Outcome, req *webhook.Request, plans ...webhook.Plan) error {
	done, resume := make(chan error, 2), HoldCommitter(s)
	s.changes <- &change{ctx: ctx, outcome: outcome, done: done}
	s.changes <- &change{ctx: ctx, arrival: newArrival(s.codec, req, plans), done: done}
	resume()
	return errors.Join(<-done, <-done)
}
