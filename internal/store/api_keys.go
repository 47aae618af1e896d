package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

// APIKey lets its holder call the API, and sign in to the dashboard.
type APIKey struct {
	// ID is also the time of its making. A name that is used again gets a new one.
	ID   webhook.ID
	Name string
	// Hash is that of its token.
	Hash      []byte
	Role      string
	Sources   []string
	CreatedBy string
	// ExpiresAt is zero for never.
	ExpiresAt time.Time
}

// Errors about the name of an [APIKey].
var (
	ErrAPIKeyExists = errors.New("a key has that name already")
	ErrNoAPIKey     = errors.New("no key has that name")
)

const apiKeyColumns = `id, name, hash, role, sources, created_by, expires_at`

func (k *APIKey) scan(row db.Row) error {
	var sources string
	if err := row.Scan((*int64)(&k.ID), &k.Name, &k.Hash, &k.Role, &sources, &k.CreatedBy, TimeInto(&k.ExpiresAt)); err != nil {
		return err
	}
	return json.Unmarshal([]byte(sources), &k.Sources)
}

// AddAPIKey stores a key, and sets its ID.
func (s *Store) AddAPIKey(ctx context.Context, key *APIKey) error {
	sources, _ := json.Marshal(key.Sources) // strings only, so it cannot fail
	return s.Write(ctx, func(tx *Tx) error {
		var added int64
		key.ID = tx.NewID()
		tx.sql.Count(&added, `INSERT INTO api_keys (`+apiKeyColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (name) DO NOTHING`,
			int64(key.ID), key.Name, key.Hash, key.Role, string(sources), key.CreatedBy, Micros(key.ExpiresAt))
		if err := tx.sql.Flush(); err != nil || added == 0 {
			return cmp.Or(err, ErrAPIKeyExists)
		}
		return nil
	})
}

// APIKey returns a key with no ID if none has the hash.
func (s *Store) APIKey(ctx context.Context, hash []byte) (key APIKey, err error) {
	err = db.Each(ctx, s.DB().Read, key.scan, `SELECT `+apiKeyColumns+` FROM api_keys WHERE hash = $1`, hash)
	return key, err
}

// APIKeys returns all keys by name, expired ones too.
func (s *Store) APIKeys(ctx context.Context) (keys []APIKey, err error) {
	err = db.Each(ctx, s.DB().Read, func(row db.Row) error {
		keys = append(keys, APIKey{})
		return keys[len(keys)-1].scan(row)
	}, `SELECT `+apiKeyColumns+` FROM api_keys ORDER BY name`)
	return keys, err
}

// DeleteAPIKey deletes a key with its sessions and links, and returns it.
func (s *Store) DeleteAPIKey(ctx context.Context, name string) (key APIKey, err error) {
	err = s.Write(ctx, func(tx *Tx) error {
		key = APIKey{}
		tx.sql.Query(key.scan, `DELETE FROM api_keys WHERE name = $1 RETURNING `+apiKeyColumns, name)
		if err := tx.sql.Flush(); err != nil || key.ID == 0 {
			return cmp.Or(err, ErrNoAPIKey)
		}
		tx.sql.Exec(`DELETE FROM sign_ins WHERE api_key = $1`, int64(key.ID))
		return nil
	})
	return key, err
}
