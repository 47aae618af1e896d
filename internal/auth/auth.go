// Package auth says who is calling and what they may do. It checks the admin token and keys, and keeps
// the dashboard's sessions and single-use links.
//
// A key, a session or a link is a random secret, of which the database holds only a hash, so every node
// knows it. The hash of a session or a link is keyed by the admin token, so a new token ends it.
package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"time"

	"relay/internal/store"
	"relay/internal/webhook"
)

// ErrCredentials means that a token, a key, a link or a session is not valid.
var ErrCredentials = errors.New("the credentials are not valid")

// Kind keeps a link from serving as a session, and the reverse.
type Kind struct {
	name     string
	lifetime time.Duration
}

// The kinds of secret.
var (
	Link    = Kind{"link", 10 * time.Minute}
	Session = Kind{"session", 7 * 24 * time.Hour}
)

// Authenticator issues and checks secrets.
type Authenticator struct {
	Store *store.Store
	Token webhook.Secret
}

// IsToken reports whether given is the admin token, in a time that reveals
// neither its bytes nor its length. Nothing matches an empty token.
func (a Authenticator) IsToken(given string) bool {
	want, got := sha256.Sum256([]byte(a.Token)), sha256.Sum256([]byte(given))
	return subtle.ConstantTimeCompare(want[:], got[:]) == 1 && a.Token != ""
}

// Issue returns a new secret that stands for an actor, and when it expires.
func (a Authenticator) Issue(ctx context.Context, kind Kind, actor Actor) (secret string, expires time.Time, err error) {
	secret, expires = rand.Text(), a.Store.Now().UTC().Add(kind.lifetime)
	if !actor.ExpiresAt.IsZero() && actor.ExpiresAt.Before(expires) {
		expires = actor.ExpiresAt
	}
	encoded, err := json.Marshal(actor)
	if err != nil {
		return "", expires, err
	}
	return secret, expires, a.Store.AddSignIn(ctx, a.hash(kind, secret), store.SignIn{Actor: encoded, Key: actor.Key, ExpiresAt: expires})
}

// Holder returns the actor that a secret stands for, or [ErrCredentials].
func (a Authenticator) Holder(ctx context.Context, kind Kind, secret string) (actor Actor, err error) {
	found, err := a.Store.SignIn(ctx, a.hash(kind, secret))
	switch {
	case err != nil:
		return Actor{}, err
	case !found.ExpiresAt.After(a.Store.Now()):
		return Actor{}, ErrCredentials
	case found.Actor == nil:
		return tokenHolder, nil // an earlier version stored no actor, and had only the admin token
	}
	err = json.Unmarshal(found.Actor, &actor)
	return actor, err
}

// Revoke ends a secret. Of several callers, all but one get [ErrCredentials].
// Ask for its holder first, so that strangers cause no write.
func (a Authenticator) Revoke(ctx context.Context, kind Kind, secret string) error {
	deleted, err := a.Store.DeleteSignIn(ctx, a.hash(kind, secret))
	if err == nil && !deleted {
		return ErrCredentials
	}
	return err
}

func (a Authenticator) hash(kind Kind, secret string) []byte {
	mac := hmac.New(sha256.New, []byte(a.Token))
	mac.Write([]byte(kind.name + " " + secret))
	return mac.Sum(nil)
}
