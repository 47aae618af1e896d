// Package history answers questions about what is stored: lists, counts, and
// the story of an ID. All that it returns has been redacted, and is
// the same for the API and the dashboard.
package history

import (
	"context"
	"time"

	"relay/internal/redact"
	"relay/internal/rules"
	"relay/internal/store"
	"relay/internal/store/query"
	"relay/internal/webhook"
)

// Reader is safe for concurrent use.
type Reader struct {
	store  *store.Store
	rows   *query.Reader
	rules  *rules.Live
	access Access
	// searchTime is how long a page may search before it returns what it has.
	searchTime time.Duration
}

// New returns a Reader that redacts by the rules in force at each call.
func New(store *store.Store, rules *rules.Live) *Reader {
	return &Reader{store: store, rows: query.New(store), rules: rules, searchTime: 30 * time.Millisecond}
}

// A snapshot serves one call on a Reader. It has one set of rules and one time,
// and caches what it has read for the rest of the call.
type snapshot struct {
	ctx    context.Context
	rows   *query.Reader
	store  *store.Store
	set    *rules.Set
	access Access
	// now is by the store's clock, and began by this process's.
	now, began time.Time

	destinations map[string]store.Destination
	conditions   map[int64][]byte
	recalled     map[string]*rules.Set
	// deferredFrom is the first event that may be deferred, once that has been read.
	deferredFrom webhook.ID
	// opened is the last request read, and explainer runs its old rules. The events of a batch share both.
	opened    *redact.Request
	explainer *rules.Explainer
}

func (r *Reader) snapshot(ctx context.Context) *snapshot {
	return &snapshot{
		ctx: ctx, rows: r.rows, store: r.store, set: r.rules.Current(), access: r.access, now: r.store.Now(), began: time.Now(),
		conditions: map[int64][]byte{}, recalled: map[string]*rules.Set{},
	}
}
