package service

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"relay/internal/audit"
	"relay/internal/rules"
)

// auditRules records the rules in force, and from now on each change of them.
func (s *Service) auditRules(ctx context.Context) {
	var mu sync.Mutex
	var before *rules.Set
	follow := func() {
		mu.Lock()
		defer mu.Unlock()
		now := s.rules.Current()
		s.recordRules(ctx, before, now)
		before = now
	}
	s.rules.Subscribe(func(rules.State) { follow() })
	follow()
}

// recordRules takes nil for before at the start. Rules that other nodes load too, or that a restart finds again, get one entry.
func (s *Service) recordRules(ctx context.Context, before, now *rules.Set) {
	entry := audit.Entry{
		Actor: audit.Relay, Action: audit.ChangeRules, Target: now.Hash, Detail: "loaded at the start",
		Counts: map[string]int64{"sources": int64(len(now.Sources) - 1), "rules": int64(len(now.Rules)), "destinations": int64(len(now.Destinations))},
	}
	if before != nil {
		entry.Detail = strings.Join(differences(before, now), "; ")
	}
	if before != nil && before.Hash == now.Hash {
		// The hash leaves secrets out.
		if entry.Detail != "" {
			s.record(ctx, entry)
		}
		return
	}
	limited, cancel := context.WithTimeout(ctx, trailPatience)
	defer cancel()
	if s.store.AuditChange(limited, entry) != nil {
		s.record(ctx, entry)
	}
}

// differences says in words which names came and went, and whose secrets changed.
func differences(before, now *rules.Set) (changes []string) {
	changes = compareNamed("source", before.Sources, now.Sources, func(a, b *rules.Source) bool { return slices.Equal(a.Secrets, b.Secrets) })
	changes = append(changes, compareNamed("destination", before.Destinations, now.Destinations, func(a, b *rules.Destination) bool {
		return slices.Equal(a.Secrets, b.Secrets)
	})...)
	return append(changes, compareNamed("rule", rulesByName(before), rulesByName(now), func(_, _ *rules.Rule) bool { return true })...)
}

func rulesByName(set *rules.Set) map[string]*rules.Rule {
	named := map[string]*rules.Rule{}
	for _, rule := range set.Rules {
		named[rule.Name] = rule
	}
	return named
}

func compareNamed[T any](kind string, before, now map[string]*T, sameSecrets func(a, b *T) bool) (changes []string) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(now))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		switch {
		case before[name] == nil:
			changes = append(changes, "added the "+kind+" "+name)
		case now[name] == nil:
			changes = append(changes, "removed the "+kind+" "+name)
		case !sameSecrets(before[name], now[name]):
			changes = append(changes, "changed a secret of the "+kind+" "+name)
		}
	}
	return changes
}
