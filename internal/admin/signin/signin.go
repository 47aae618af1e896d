// Package signin keeps the dashboard's sessions and single-use links.
//
// Each is a random secret. The database holds only its hash, keyed by the admin
// token, so every node knows it, and a new token ends it.
package signin

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"time"

	"relay/internal/db"
	"relay/internal/store"
	"relay/internal/webhook"
)

// Kind keeps a link from serving as a session, and the reverse.
type Kind struct {
	name     string
	Lifetime time.Duration
}

// The kinds of secret.
var (
	Link    = Kind{"link", 10 * time.Minute}
	Session = Kind{"session", 7 * 24 * time.Hour}
)

// Keeper issues and checks secrets.
type Keeper struct {
	Store *store.Store
	Token webhook.Secret
}

// Issue returns a new secret, and clears away those that have expired.
func (k Keeper) Issue(ctx context.Context, kind Kind) (string, error) {
	secret := rand.Text()
	return secret, k.Store.Write(ctx, func(tx *store.Tx) error {
		tx.Exec(`DELETE FROM sign_ins WHERE expires_at <= $1`, store.Micros(tx.Now))
		tx.Exec(`INSERT INTO sign_ins (hash, expires_at) VALUES ($1, $2)`, k.hash(kind, secret), store.Micros(tx.Now.Add(kind.Lifetime)))
		return nil
	})
}

// Holds reports whether a secret is good now.
func (k Keeper) Holds(ctx context.Context, kind Kind, secret string) (bool, error) {
	var expires time.Time
	err := db.Each(ctx, k.Store.DB().Read, db.Into(store.TimeInto(&expires)), `SELECT expires_at FROM sign_ins WHERE hash = $1`, k.hash(kind, secret))
	return expires.After(time.Now()), err
}

// Spend ends a secret, and reports whether it was good until then. Of several callers, one hears true.
func (k Keeper) Spend(ctx context.Context, kind Kind, secret string) (bool, error) {
	// Strangers reach this, and must not cause a write.
	if good, err := k.Holds(ctx, kind, secret); !good {
		return false, err
	}
	var deleted int64
	err := k.Store.Write(ctx, func(tx *store.Tx) error {
		deleted = 0
		tx.Query(db.Into(&deleted), `DELETE FROM sign_ins WHERE hash = $1 RETURNING 1`, k.hash(kind, secret))
		return tx.Flush()
	})
	return err == nil && deleted == 1, err
}

func (k Keeper) hash(kind Kind, secret string) []byte {
	mac := hmac.New(sha256.New, []byte(k.Token))
	mac.Write([]byte(kind.name + " " + secret))
	return mac.Sum(nil)
}
