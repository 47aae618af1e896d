// Package query reads what the store holds, for lists, stories and status. It
// changes nothing, and redacts nothing.
package query

import (
	"context"
	"database/sql"

	"relay/internal/db"
	"relay/internal/store"
	"relay/internal/webhook"
)

// Reader is safe for concurrent use.
type Reader struct {
	store *store.Store
	db    *sql.DB
	codec *store.Codec
}

// New returns a Reader of a store's database.
func New(stored *store.Store) *Reader {
	return &Reader{store: stored, db: stored.DB().Read, codec: stored.Codec()}
}

// ids runs a query for IDs.
func (r *Reader) ids(ctx context.Context, query string, args ...any) (ids []webhook.ID, err error) {
	err = db.Each(ctx, r.db, db.Collect(&ids), query, args...)
	return ids, err
}

// one returns the single value of a query, or the zero value if it gives no row.
func one[T any](ctx context.Context, r *Reader, query string, args ...any) (value T, err error) {
	err = db.Each(ctx, r.db, db.Into(&value), query, args...)
	return value, err
}
