// Package health works out the relay's status and what needs attention. The status
// command, the dashboard, the alerts and the metrics all use it, so they always agree.
package health

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"relay/internal/rules"
	"relay/internal/store"
	"relay/internal/store/query"
)

const (
	// readTimeout is how long the status waits for the database.
	readTimeout = 5 * time.Second
	// shortReadTimeout replaces it while writes fail, since reads will then probably hang too.
	shortReadTimeout = time.Second
)

// A Check finds the concerns of another part of the relay. It runs each time the status is asked for,
// so it must be quick. It need not set Text, and must not return two concerns with the same kind and name.
type Check func(ctx context.Context) ([]Concern, error)

// Monitor is safe for concurrent use. Each node has only one, since it remembers things that are not stored, such as the node's 503s.
type Monitor struct {
	store *store.Store
	rows  *query.Reader
	rules *rules.Live

	mu     sync.Mutex
	checks []Check
	// firstSeen is when this node first saw each concern that comes without a start time.
	firstSeen map[concernKey]time.Time
	refusals  map[string]refusals
}

type concernKey struct {
	kind Kind
	name string
}

// New returns a node's Monitor.
func New(stored *store.Store, live *rules.Live) *Monitor {
	return &Monitor{store: stored, rows: query.New(stored), rules: live, refusals: map[string]refusals{}}
}

// Add makes a check part of every later status.
func (m *Monitor) Add(check Check) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.checks = append(m.checks, check)
}

// An assessment collects the concerns for one status. All its checks see the same rules and the same time.
type assessment struct {
	*Monitor
	ctx      context.Context
	now      time.Time
	set      *rules.Set
	concerns []Concern
	// incidents is read when first needed.
	incidents map[store.IncidentKey]store.Incident
	// redacts says whether any source has redacted values. It too is read when first needed.
	redacts *bool
}

func (a *assessment) add(c Concern) { a.concerns = append(a.concerns, c) }

// Status covers every source and destination in the rules, and those that were removed from
// the rules but still have deliveries or rejected requests. It fails only if ctx is cancelled:
// a database that cannot be read is reported as a concern.
func (m *Monitor) Status(ctx context.Context) (Status, error) { return m.StatusAt(ctx, m.store.Now()) }

// StatusAt is [Monitor.Status] with ages counted up to now.
func (m *Monitor) StatusAt(ctx context.Context, now time.Time) (Status, error) {
	timeout := readTimeout
	if m.store.Ready() != nil {
		timeout = shortReadTimeout
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	state := m.rules.State()
	a := &assessment{Monitor: m, ctx: limited, now: now, set: state.Set}
	status := Status{Destinations: []Destination{}, Sources: []Source{}, Nodes: []Node{}, RulesHash: state.Set.Hash}
	if state.Err != nil {
		status.RulesError = state.Err.Error()
	}

	readErr := a.read(&status)
	if errors.Is(ctx.Err(), context.Canceled) {
		return Status{}, ctx.Err()
	}
	status.Incomplete = readErr != nil
	// This node's own concerns are listed before those found in the database, which they may explain.
	stored := a.concerns
	a.concerns = []Concern{}
	a.checkDatabase(readErr)
	a.checkRulesFile(state)
	a.checkRefusals()
	status.Concerns = m.finish(append(a.concerns, stored...), now)
	return status, nil
}

// read fills in what comes from the database.
func (a *assessment) read(status *Status) error {
	if err := a.checkDeferred(); err != nil {
		return err
	}
	destinations, err := a.destinations()
	if err != nil {
		return err
	}
	sources, err := a.sources()
	if err != nil {
		return err
	}
	nodes, err := a.nodes()
	if err != nil {
		return err
	}
	status.Destinations, status.Sources, status.Nodes = destinations, sources, nodes

	a.mu.Lock()
	checks := a.checks
	a.mu.Unlock()
	for _, check := range checks {
		found, err := check(a.ctx)
		if err != nil {
			return err
		}
		a.concerns = append(a.concerns, found...)
	}
	return nil
}

// incident returns the stored incident about a source or destination, or an empty one.
func (a *assessment) incident(alertType, name string) (_ store.Incident, err error) {
	if a.incidents == nil {
		a.incidents, err = a.store.Incidents(a.ctx)
	}
	return a.incidents[store.IncidentKey{Type: alertType, Name: name}], err
}

// finish fills in the fields that a check may leave empty, and puts the critical concerns first.
func (m *Monitor) finish(concerns []Concern, now time.Time) []Concern {
	m.mu.Lock()
	defer m.mu.Unlock()
	seen := map[concernKey]time.Time{}
	for i := range concerns {
		c := &concerns[i]
		if key := (concernKey{c.Kind, c.Name}); c.Since.IsZero() {
			c.Since = cmp.Or(m.firstSeen[key], now)
			seen[key] = c.Since
		}
		c.Since, c.Severity = c.Since.UTC().Truncate(time.Microsecond), cmp.Or(c.Severity, Warning)
		c.Text = sentences(c.Title, c.Detail)
	}
	m.firstSeen = seen
	slices.SortStableFunc(concerns, func(a, b Concern) int { return cmp.Compare(a.Severity, b.Severity) })
	return concerns
}
