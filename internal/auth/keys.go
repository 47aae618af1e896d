package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"strings"
	"time"

	"relay/internal/store"
)

// KeyPrefix starts the token of every key, so that people and secret scanners know one.
const KeyPrefix = "relay_key_"

// NewKeyToken returns a key's token, and the hash to store.
func NewKeyToken() (token string, hash []byte) {
	token = KeyPrefix + rand.Text()
	return token, HashKeyToken(token)
}

// HashKeyToken needs no salt and no stretching, since a token holds 128 random bits.
func HashKeyToken(token string) []byte {
	hash := sha256.Sum256([]byte(token))
	return hash[:]
}

// Bearer returns the actor who has the admin token or a key's, or [ErrCredentials].
func (a Authenticator) Bearer(ctx context.Context, token string) (Actor, error) {
	if token = strings.TrimSpace(token); a.IsToken(token) {
		return tokenHolder, nil
	}
	if !strings.HasPrefix(token, KeyPrefix) {
		return Actor{}, ErrCredentials
	}
	key, err := a.Store.APIKey(ctx, HashKeyToken(token))
	if err != nil {
		return Actor{}, err
	}
	return KeyHolder(key, a.Store.Now())
}

// KeyHolder returns the actor who has a key, or [ErrCredentials] for one that is zero or has expired.
func KeyHolder(key store.APIKey, now time.Time) (Actor, error) {
	if key.ID == 0 || !key.ExpiresAt.IsZero() && !key.ExpiresAt.After(now) {
		return Actor{}, ErrCredentials
	}
	return Actor{Name: key.Name, Via: ViaKey, Role: Role(key.Role), Sources: key.Sources, Key: int64(key.ID), ExpiresAt: key.ExpiresAt}, nil
}
