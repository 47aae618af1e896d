// Package rekey brings all stored content under the newest encryption key, in steps that any node can take up.
package rekey

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"relay/internal/jobs"
	"relay/internal/store"
)

// stallAfter is how long a rekey may go without a commit before its River job is taken for lost.
const stallAfter = 3 * time.Second

// ErrNoKey refuses a rekey on a node that has no key.
var ErrNoKey = errors.New("the relay has no encryption key: start it with RELAY_ENCRYPTION_KEY first")

// Service is safe for concurrent use.
type Service struct {
	store  *store.Store
	rekeys store.Rekeys
	logger *slog.Logger
	jobs   *jobs.Resumable[rekeyArgs]
}

// New adds the worker for River. Call it before River starts.
func New(stored *store.Store, logger *slog.Logger) *Service {
	s := &Service{store: stored, rekeys: store.RekeysOf(stored), logger: logger}
	s.jobs = jobs.NewResumable(stored.Jobs(), worker{s})
	return s
}

// Run gives a River job to a rekey that has lost its own, until ctx ends. A node without keys leaves that to the others.
func (s *Service) Run(ctx context.Context) {
	if s.store.Codec() != nil {
		s.jobs.Run(ctx)
	}
}

// Start begins a rekey, unless one is under way.
func (s *Service) Start(ctx context.Context) (Progress, error) {
	if s.store.Codec() == nil {
		return Progress{}, ErrNoKey
	}
	stored, err := s.rekeys.Get(ctx)
	if err != nil {
		return Progress{}, err
	}
	if stored.DueAt.IsZero() {
		now := s.store.Now()
		stored.DueAt, stored.Progress = now.Add(stallAfter), (&record{StartedAt: now}).encode()
		// If it is not saved, another call has just begun one.
		if _, _, err := s.rekeys.Save(ctx, stored, store.RekeyChange{}); err != nil {
			return Progress{}, err
		}
		s.jobs.Start(ctx, rekeyArgs{})
	}
	return s.Progress(ctx)
}

// Progress reads the rekey before the keys, so that one which has finished shows what it has freed.
func (s *Service) Progress(ctx context.Context) (Progress, error) {
	stored, err := s.rekeys.Get(ctx)
	if err != nil {
		return Progress{}, err
	}
	r, err := decodeRecord(stored)
	if err != nil {
		return Progress{}, err
	}
	keys, err := s.rekeys.Keys(ctx)
	p := Progress{
		State: r.state(), Key: keys.Writing, OlderKeys: keys.Older, DroppableKeys: append([]string{}, keys.Droppable...), WaitingFor: keys.Lacking,
		Counts: r.Counts, Problem: r.Problem, StartedAt: r.StartedAt, FinishedAt: r.FinishedAt,
	}
	if p.State == Rewriting {
		p.Table, p.Percent = r.Cursor.Position()
	}
	return p, err
}

type rekeyArgs struct{}

func (rekeyArgs) Kind() string { return "rekey" }

// worker has the rekey that is under way as a task for River.
type worker struct{ *Service }

func (w worker) Due(ctx context.Context) ([]rekeyArgs, error) {
	stored, err := w.rekeys.Get(ctx)
	if err != nil || stored.DueAt.IsZero() || stored.DueAt.After(w.store.Now()) {
		return nil, err
	}
	return []rekeyArgs{{}}, nil
}

func (w worker) Reserve(ctx context.Context, _ rekeyArgs) (bool, error) {
	return w.rekeys.Postpone(ctx, stallAfter)
}

func (w worker) Work(ctx context.Context, _ rekeyArgs, until time.Time) (more bool, err error) {
	stored, err := w.rekeys.Get(ctx)
	if err != nil || stored.DueAt.IsZero() {
		return false, err
	}
	r := &run{Service: w.Service, revision: stored.Revision}
	if r.record, err = decodeRecord(stored); err != nil {
		return false, err
	}
	switch more, err = r.work(ctx, until); {
	case err == nil:
		return more, nil
	case errors.Is(err, errSuperseded):
		return false, nil
	case ctx.Err() != nil:
		return false, ctx.Err()
	}
	r.report(ctx, err)
	return false, nil
}
