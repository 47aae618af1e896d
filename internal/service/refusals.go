package service

import (
	"context"
	"maps"
	"sync"
	"time"

	"relay/internal/audit"
	"relay/internal/auth"
	"relay/internal/store"
)

const (
	// refusalPeriod is how long refusals are counted before the counts are stored.
	refusalPeriod = time.Minute
	// In one period, singleRefusals of each known actor are stored one by one, for up to maxRefusedActors.
	singleRefusals   = 20
	maxRefusedActors = 100
	// refusalPatience is how long a refusal waits for its entry to be stored.
	refusalPatience = 2 * time.Second
)

// refusals keeps a flood of refused calls from becoming a flood of writes.
type refusals struct {
	mu sync.Mutex
	// single has how many entries each actor has had in this period, and counted one entry for all the rest of each.
	single  map[string]int
	counted map[string]audit.Entry
}

// RecordRefusal adds a refusal to the audit trail. Those of an actor without a name, who is a stranger, are only counted.
func (s *Service) RecordRefusal(ctx context.Context, actor auth.Actor, target, why string) {
	entry := actor.Did(audit.Refused, target)
	entry.Detail = why
	if s.refusals.storesSingly(entry.Actor) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), refusalPatience)
		defer cancel()
		if s.store.Audit(ctx, entry) == nil {
			return
		}
	}
	s.refusals.count(entry, 1)
}

func (r *refusals) storesSingly(actor string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if actor == "" || r.single[actor] == singleRefusals || r.single[actor] == 0 && len(r.single) == maxRefusedActors {
		return false
	}
	r.single[actor]++
	return true
}

// count keeps the address and the target of the latest refusal.
func (r *refusals) count(entry audit.Entry, calls int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, known := r.counted[entry.Actor]; entry.Actor == "" || !known && len(r.counted) >= maxRefusedActors {
		entry.Actor, entry.Via = audit.Strangers, ""
	}
	entry.Counts = map[string]int64{"calls": r.counted[entry.Actor].Counts["calls"] + calls}
	r.counted[entry.Actor] = entry
}

// storeRefusalCounts keeps what it cannot store for the next time.
func (s *Service) storeRefusalCounts(ctx context.Context) {
	s.refusals.mu.Lock()
	counted := maps.Clone(s.refusals.counted)
	clear(s.refusals.counted)
	s.refusals.mu.Unlock()
	if len(counted) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), refusalPatience)
	defer cancel()
	if err := s.store.Write(ctx, func(tx *store.Tx) error {
		for _, entry := range counted {
			tx.Audit(entry)
		}
		return nil
	}); err != nil {
		for _, entry := range counted {
			s.refusals.count(entry, entry.Counts["calls"])
		}
	}
}

// Run stores the counts of refusals after each period, and when ctx ends.
func (s *Service) Run(ctx context.Context) {
	defer s.storeRefusalCounts(ctx)
	for ticks := time.Tick(refusalPeriod); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		s.storeRefusalCounts(ctx)
		s.refusals.mu.Lock()
		clear(s.refusals.single)
		s.refusals.mu.Unlock()
	}
}
