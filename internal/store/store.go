// Package store holds all SQL. It keeps requests, events and deliveries, and decides which deliveries may start.
//
// A node has two writers. Its committer puts whatever is waiting (arrivals, outcomes, due retries) into one
// transaction, admits the deliveries that have room, and waits for no other node. Everything else goes
// through [Store.Write], one transaction at a time across all nodes.
//
// A writer changes a destination's deliveries only while it holds the lock on that destination's row.
package store

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"relay/internal/clock"
	"relay/internal/db"
	"relay/internal/encryption"
	"relay/internal/jobs"
	"relay/internal/schedule"
)

// Limits say how a destination may be called.
type Limits = schedule.Limits

// Config is what a Store needs.
type Config struct {
	DB     *db.DB
	Jobs   *jobs.Client
	Logger *slog.Logger
	// Limits returns false for a destination that is not in the rules. Its deliveries wait.
	Limits func(destination string) (Limits, bool)
	// Version is the relay's, for the list of nodes.
	Version string
	// Keys encrypt what is stored. Without any, it is stored in the clear.
	Keys encryption.Keys
}

// Work makes the attempts that one transaction has started. It must call [Store.Finish] for each.
type Work func(leases []Lease)

// Store is safe for concurrent use.
type Store struct {
	config Config
	clock  *clock.Clock
	codec  *Codec

	changes chan *change
	// largeArrival lets only one large request at a time queue for the committer, so that ordinary ones pass between.
	largeArrival chan struct{}
	// deferred gets a value when a request with deferred events has been stored.
	deferred chan struct{}
	signals  signals
	// work is set before starting is.
	work     Work
	starting atomic.Bool

	ids      idSource
	node     node
	health   health
	messages messageCache
	retries  retries
	pulls    pulls
	overCap  overCap
	tallies  tallies

	// running ends at Close, and closed once the committer has.
	running context.Context
	stop    context.CancelFunc
	closed  chan struct{}
	workers sync.WaitGroup
	// writing is held for reading by each call of Write.
	writing sync.RWMutex
}

// Open joins the nodes that share the database, and starts the committer.
func Open(ctx context.Context, config Config) (*Store, error) {
	s := &Store{
		config: config, codec: newCodec(config.Keys),
		changes: make(chan *change, maxGroup), largeArrival: make(chan struct{}, 1), deferred: make(chan struct{}, 1),
		signals: signals{wake: make(chan struct{}, 1)},
		retries: retries{obsolete: make(chan []int64, maxObsoleteBatches)},
		node:    node{startedAt: time.Now(), beatNow: make(chan struct{}, 1)},
		closed:  make(chan struct{}),
	}
	if err := s.setClock(ctx); err != nil {
		return nil, err
	}
	if err := s.join(ctx); err != nil {
		return nil, err
	}
	s.running, s.stop = context.WithCancel(context.Background())
	go newCommitter(s).run()
	err := s.beat(ctx)
	if err == nil {
		err = s.startEncrypting(ctx)
	}
	if err != nil {
		s.stop()
		<-s.closed
		return nil, err
	}
	s.workers.Go(s.beatLoop)
	s.workers.Go(s.cancelObsoleteJobs)
	if config.DB.Shared() {
		s.workers.Go(s.listen)
		s.workers.Go(s.watchForFrozenNodes)
	}
	return s, nil
}

// DB returns the database, for reading.
func (s *Store) DB() *db.DB { return s.config.DB }

// Jobs returns this node's River client.
func (s *Store) Jobs() *jobs.Client { return s.config.Jobs }

// Now returns the time that IDs and due times go by.
func (s *Store) Now() time.Time { return s.clock.Now() }

// StartAttempts has this node start deliveries from now on, and pass them to work.
func (s *Store) StartAttempts(ctx context.Context, work Work) error {
	s.work = work
	s.starting.Store(true)
	return s.beat(ctx)
}

// Drain makes this node start no more attempts, and offer its destinations to the others.
func (s *Store) Drain() {
	s.starting.Store(false)
	s.pulls.dismiss()
	s.node.beatSoon()
}

// Close leaves the other nodes, which take over any unfinished attempts, and stops the committer.
func (s *Store) Close(ctx context.Context) error {
	s.starting.Store(false)
	err := s.submit(&change{ctx: ctx, heartbeat: &heartbeat{leaving: true}})
	s.stop()
	<-s.closed
	s.workers.Wait()
	s.writing.Lock()
	defer s.writing.Unlock()
	return err
}

var errClosed = errors.New("the relay is shutting down")

// submit returns once the committer has stored the changes, or cannot store one of them.
func (s *Store) submit(changes ...*change) error {
	for _, c := range changes {
		c.done = make(chan error, 1)
		select {
		case s.changes <- c:
		case <-c.ctx.Done():
			return c.ctx.Err()
		case <-s.closed:
			return errClosed
		}
	}
	var failure error
	for _, c := range changes {
		select {
		case err := <-c.done:
			failure = cmp.Or(failure, err)
		case <-c.ctx.Done():
			return c.ctx.Err()
		case <-s.closed:
			return errClosed
		}
	}
	return failure
}
