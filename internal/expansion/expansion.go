// Package expansion makes the deliveries of deferred events. An event is deferred when its rules are too much work
// to run while the sender waits for an answer. Expansion runs the rules as they were when the request arrived.
// It works in bounded steps, and rests between them so that live traffic gets at least half of the database's time.
package expansion

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"relay/internal/rules"
	"relay/internal/store"
)

const (
	// pollInterval is how often a node looks for work that dead nodes have left, and retries after an error.
	pollInterval = time.Second
	// requestsPerRound is how many requests take turns in one round, so that a large batch does not keep single events waiting.
	requestsPerRound = 64
	// readTimeout ends a read whose connection no longer answers.
	readTimeout = 30 * time.Second
)

// Expander does one node's share of the work.
type Expander struct {
	expansions store.Expansions
	archive    store.Archive
	rules      func() *rules.Set
	logger     *slog.Logger

	// restored caches the earlier rules under which the waiting requests arrived.
	restored map[rulesKey]*rules.Set
}

type rulesKey struct {
	ruleset int64
	source  string
}

// New returns an Expander. current returns the rules in force.
func New(s *store.Store, current func() *rules.Set, logger *slog.Logger) *Expander {
	return &Expander{expansions: store.ExpansionsOf(s), archive: store.ReadArchive(s), rules: current, logger: logger, restored: map[rulesKey]*rules.Set{}}
}

// Run expands deferred events until ctx ends.
func (e *Expander) Run(ctx context.Context) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		if e.round(ctx) {
			continue
		}
		clear(e.restored)
		select {
		case <-ticker.C:
		case <-e.expansions.Added():
		case <-ctx.Done():
		}
	}
}

// round gives each waiting request a turn, and reports whether any got further.
func (e *Expander) round(ctx context.Context) (progress bool) {
	reading, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	waiting, err := e.expansions.Waiting(reading, requestsPerRound)
	if err != nil {
		return false // the store already logs that the database is failing
	}
	if len(e.restored) > requestsPerRound {
		clear(e.restored)
	}
	for _, x := range waiting {
		switch err := (&turn{Expander: e, expansion: x}).run(ctx); {
		case ctx.Err() != nil:
			return false
		case err == nil:
			progress = true
		case !errors.Is(err, store.ErrOvertaken):
			e.logger.Warn("a request's deliveries are not stored yet, and will be tried again", "request", x.Request.Request(), "error", err)
		}
	}
	return progress
}

var errNoRules = errors.New("the rules at its arrival cannot be read")

// rulesAt returns the rules that were in force when an event arrived. If they cannot be restored,
// it returns errNoRules together with the current rules, under which the event is then set aside.
func (e *Expander) rulesAt(ctx context.Context, key rulesKey) (*rules.Set, error) {
	current := e.rules()
	if current.Ruleset == key.ruleset {
		return current, nil
	}
	if set := e.restored[key]; set != nil {
		return set, nil
	}
	snapshot, err := e.expansions.Rules(ctx, key.ruleset)
	if err != nil {
		return nil, err
	}
	set, err := rules.Restore(snapshot, key.source)
	if err != nil {
		return current, errNoRules
	}
	e.restored[key] = set
	return set, nil
}
