package service

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"time"

	"relay/internal/audit"
	"relay/internal/auth"
	"relay/internal/store"
)

// An action that writes has its audit entry in its own transaction. This file is for the rest: refusals, and reads that matter.

const (
	// trailPeriod is how long refusals are counted before the counts are stored, and how long a repeated read counts as one.
	trailPeriod = time.Minute
	// In one period, singleRefusals of each known actor are stored one by one, for up to maxRefusedActors.
	singleRefusals   = 20
	maxRefusedActors = 100
	// trailPatience is how long a call waits for its entry to be stored. Up to maxUnstored entries then wait in memory.
	trailPatience = 2 * time.Second
	maxUnstored   = 10_000
)

// trail keeps a flood of calls from becoming a flood of writes.
type trail struct {
	mu sync.Mutex
	// single is the number of each actor's refusals that were stored one by one in this period.
	single map[string]int
	// counted has one entry for each actor, which sums up their further refusals.
	counted map[string]audit.Entry
	// repeats has when each read was last made, under a hash, since a search may quote a redacted value.
	repeats  map[uint64]time.Time
	seed     maphash.Seed
	unstored []audit.Entry
}

func newTrail() *trail {
	return &trail{single: map[string]int{}, counted: map[string]audit.Entry{}, repeats: map[uint64]time.Time{}, seed: maphash.MakeSeed()}
}

// record stores entries now or, while the database takes no writes, later. A backup must not fail for want of its entry.
func (s *Service) record(ctx context.Context, entries ...audit.Entry) {
	if len(entries) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), trailPatience)
	defer cancel()
	err := s.store.Write(ctx, func(tx *store.Tx) error {
		for _, entry := range entries {
			tx.Audit(entry)
		}
		return nil
	})
	if err == nil {
		return
	}
	last := entries[len(entries)-1]
	s.logger.Warn("audit entries wait for the database", "entries", len(entries), "actor", last.Actor, "action", last.Action, "error", err)
	s.trail.mu.Lock()
	defer s.trail.mu.Unlock()
	s.trail.unstored = append(s.trail.unstored, entries[:min(len(entries), maxUnstored-len(s.trail.unstored))]...)
}

// recordOnce stores one entry for a read that comes as many calls, such as the pages of a search.
// search tells one search from another, and is not stored.
func (s *Service) recordOnce(ctx context.Context, entry audit.Entry, search string) {
	s.trail.mu.Lock()
	key := maphash.Comparable(s.trail.seed, [...]string{entry.Actor, entry.Address, string(entry.Action), entry.Target, search})
	repeated := time.Since(s.trail.repeats[key]) < trailPeriod
	s.trail.repeats[key] = time.Now()
	s.trail.mu.Unlock()
	if !repeated {
		s.record(ctx, entry)
	}
}

// RecordRefusal adds a refusal to the audit trail. Those of an actor without a name, who is a stranger, are only counted.
func (s *Service) RecordRefusal(ctx context.Context, actor auth.Actor, target, why string) {
	entry := actor.Did(audit.Refused, target)
	if entry.Detail = why; !s.trail.count(entry) {
		s.record(ctx, entry)
	}
}

// count adds a refusal to its actor's summary, which keeps the latest address and target.
// It reports false, and adds nothing, if the refusal should get an entry of its own.
func (t *trail) count(entry audit.Entry) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch stored := t.single[entry.Actor]; {
	case entry.Actor == "" || stored == 0 && len(t.single) == maxRefusedActors:
		entry.Actor, entry.Via = audit.Strangers, ""
	case stored < singleRefusals:
		t.single[entry.Actor]++
		return false
	}
	entry.Counts = map[string]int64{"calls": t.counted[entry.Actor].Counts["calls"] + 1}
	t.counted[entry.Actor] = entry
	return true
}

// takeWaiting returns the entries that are only in memory, and forgets them.
func (t *trail) takeWaiting() []audit.Entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	waiting := slices.AppendSeq(t.unstored, maps.Values(t.counted))
	t.unstored = nil
	clear(t.counted)
	return waiting
}

func (t *trail) endPeriod() {
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.single)
	maps.DeleteFunc(t.repeats, func(_ uint64, at time.Time) bool { return time.Since(at) > trailPeriod })
}

// Run does the service's own work until ctx ends. It records changes of the rules, and stores the audit entries that wait.
func (s *Service) Run(ctx context.Context) {
	s.knownKeys(ctx)
	s.auditRules(ctx)
	for ticks := time.Tick(trailPeriod); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-ticks:
		}
		s.record(ctx, s.trail.takeWaiting()...)
		s.trail.endPeriod()
	}
}
