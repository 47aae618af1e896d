// Package history answers questions about what is stored: lists, the story of
// an ID, and the relay's status. All that it returns has been redacted, and is
// the same for the API and the dashboard.
package history

import (
	"context"
	"database/sql"
	"time"

	"relay/internal/rules"
	"relay/internal/store"
)

// Reader is safe for concurrent use.
type Reader struct {
	store *store.Store
	rules *rules.Live
	// patience is how long a page may search before it returns what it has.
	patience time.Duration
}

// New returns a Reader that redacts by the rules in force at each call.
func New(store *store.Store, rules *rules.Live) *Reader {
	return &Reader{store: store, rules: rules, patience: 30 * time.Millisecond}
}

// An inquiry is one call on a Reader. It sees one set of rules and one time,
// and keeps what it has read for the rest of the call.
type inquiry struct {
	ctx   context.Context
	db    *sql.DB
	store *store.Store
	set   *rules.Set
	now   time.Time

	destinations map[string]store.Destination
	conditions   map[int64][]byte
	recalled     map[string]*rules.Set
	// opened is the last request read, which the events of a batch share.
	opened *opened
}

func (r *Reader) inquire(ctx context.Context) *inquiry {
	return &inquiry{
		ctx: ctx, db: r.store.DB().Read, store: r.store, set: r.rules.Current(), now: time.Now(),
		conditions: map[int64][]byte{}, recalled: map[string]*rules.Set{},
	}
}
