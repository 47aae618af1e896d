package store

import (
	"context"
	"time"

	"relay/internal/db"
)

// SignIn is a dashboard session, or a link to one.
type SignIn struct {
	// Actor is encoded by package auth.
	Actor []byte
	// Key is the ID of the [APIKey] that it ends with, or 0.
	Key       int64
	ExpiresAt time.Time
}

// AddSignIn keeps a session or a link under the hash of its secret, and deletes those that have expired.
func (s *Store) AddSignIn(ctx context.Context, hash []byte, in SignIn) error {
	return s.Write(ctx, func(tx *Tx) error {
		tx.sql.Exec(`DELETE FROM sign_ins WHERE expires_at <= $1`, Micros(tx.Now))
		tx.sql.Exec(`INSERT INTO sign_ins (hash, actor, api_key, expires_at) VALUES ($1, $2, $3, $4)`, hash, in.Actor, in.Key, Micros(in.ExpiresAt))
		return nil
	})
}

// SignIn returns the zero value for a hash that is not stored, or whose key has been revoked.
func (s *Store) SignIn(ctx context.Context, hash []byte) (in SignIn, err error) {
	err = db.Each(ctx, s.DB().Read, db.Into(&in.Actor, &in.Key, TimeInto(&in.ExpiresAt)),
		`SELECT actor, api_key, expires_at FROM sign_ins WHERE hash = $1 AND (api_key = 0 OR api_key IN (SELECT id FROM api_keys))`, hash)
	return in, err
}

// DeleteSignIn reports whether the hash was stored. Of several callers, one gets true.
func (s *Store) DeleteSignIn(ctx context.Context, hash []byte) (bool, error) {
	deleted, err := s.count(ctx, `DELETE FROM sign_ins WHERE hash = $1`, hash)
	return deleted == 1, err
}
