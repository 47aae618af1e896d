package health

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

const (
	// A source's 503s are a concern once there are minRefusals of them, and until refusalMemory passes without one.
	minRefusals   = 3
	refusalMemory = time.Minute
)

// refusals is a run of 503s that this node gave one source.
type refusals struct {
	count       int64
	first, last time.Time
}

// Refused notes that a source's webhook got 503. While the database takes no writes
// nothing is counted, since the concern about the database already explains the 503s.
func (m *Monitor) Refused(source string) {
	databaseFails, now := m.store.Ready() != nil, m.store.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	if databaseFails {
		clear(m.refusals)
		return
	}
	run := m.refusals[source]
	if now.Sub(run.last) > refusalMemory {
		run = refusals{first: now}
	}
	m.refusals[source] = refusals{run.count + 1, run.first, now}
}

func (a *assessment) checkRefusals() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, source := range slices.Sorted(maps.Keys(a.refusals)) {
		if run := a.refusals[source]; run.count >= minRefusals && a.now.Sub(run.last) <= refusalMemory {
			a.add(Concern{
				Kind: KindRefusing, Name: source, Since: run.first, Severity: Critical,
				Title:  fmt.Sprintf("%s for %s got 503", count(run.count, "webhook"), source),
				Detail: "They were not stored, and not every provider sends them again.",
				Next:   "The relay's log has the cause, such as too much load or a key that cannot be fetched.",
			})
		}
	}
}
