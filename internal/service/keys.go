package service

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"relay/internal/audit"
	"relay/internal/auth"
	"relay/internal/history"
	"relay/internal/rules"
	"relay/internal/spelling"
	"relay/internal/store"
)

// NewKey describes a key to make.
type NewKey struct {
	// Name is what the audit trail calls the key's holder.
	Name string    `json:"name"`
	Role auth.Role `json:"role" jsonschema:"enum=viewer,enum=operator,enum=admin"`
	// Sources, if there are any, limit all that the key sees and does.
	Sources []string `json:"sources,omitempty"`
	// Expires is a duration, or "never", which is the default.
	Expires string `json:"expires,omitempty"`
}

// Key goes wherever the admin token does, and may do what its role allows.
type Key struct {
	Name string `json:"name"`
	// Token is given once, when the key is made. The relay keeps only its hash.
	Token string    `json:"token,omitempty"`
	Role  auth.Role `json:"role" jsonschema:"enum=viewer,enum=operator,enum=admin"`
	// Sources is empty for a key that reaches all of them.
	Sources   []string  `json:"sources"`
	CreatedAt time.Time `json:"created_at"`
	CreatedBy string    `json:"created_by"`
	// ExpiresAt is null for never.
	ExpiresAt *time.Time `json:"expires_at" jsonschema:"nullable"`
}

// Expired reports whether the key has stopped working.
func (k Key) Expired() bool { return hasPassed(k.ExpiresAt) }

func hasPassed(expiry *time.Time) bool { return expiry != nil && !expiry.After(time.Now()) }

// Keys lists keys by name.
type Keys struct {
	Items []Key `json:"items"`
}

var keyName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@+-]{0,63}$`)

// CreateKey makes a key, and returns it with its token.
func (s *Service) CreateKey(ctx context.Context, in NewKey) (Key, error) {
	actor, err := s.Authorize(ctx, auth.ManageKeys, "keys")
	if err != nil {
		return Key{}, err
	}
	in.Role = auth.Role(strings.ToLower(string(in.Role)))
	if err := in.check(s.rules.Current()); err != nil {
		return Key{}, err
	}
	lifetime, err := parseLifetime(cmp.Or(in.Expires, "never"))
	if err != nil {
		return Key{}, err
	}
	token, hash := auth.NewKeyToken()
	key := store.APIKey{Name: in.Name, Hash: hash, Role: string(in.Role), Sources: slices.Compact(slices.Sorted(slices.Values(in.Sources))), CreatedBy: actor.Name}
	entry := actor.Did(audit.CreateKey, key.Name)
	if entry.Detail = describeRole(in.Role, key.Sources); lifetime > 0 {
		key.ExpiresAt = s.store.Now().UTC().Add(lifetime).Truncate(time.Microsecond)
		entry.Detail += ", until " + key.ExpiresAt.Format(time.RFC3339)
	}
	if err := s.store.AddAPIKey(store.WithAudit(ctx, entry), &key); errors.Is(err, store.ErrAPIKeyExists) {
		return Key{}, history.Invalid("there is a key named %s already: revoke it first, or choose another name", key.Name)
	} else if err != nil {
		return Key{}, err
	}
	s.logger.Info("made a key", "name", key.Name, "role", key.Role, "actor", actor.Name)
	made := describeKey(key)
	made.Token = token
	return made, nil
}

func (in NewKey) check(set *rules.Set) error {
	switch {
	case strings.HasPrefix(in.Name, auth.KeyPrefix):
		return history.Invalid("that is the token of a key, and cannot be a name")
	case !keyName.MatchString(in.Name):
		return history.Invalid("a key's name has up to 64 letters, digits and . _ @ + -, and starts with a letter or a digit")
	case !slices.Contains(auth.Roles, in.Role):
		return history.Invalid("the role must be viewer, operator or admin")
	}
	for _, name := range in.Sources {
		if name == rules.AlertSource {
			return history.Invalid("a key cannot be limited to %s, since the relay's own alerts are about every source", name)
		} else if set.Sources[name] == nil {
			return history.Invalid("the rules have no source %.64q%s", name, spelling.Suggest(name, maps.Keys(set.Sources)))
		}
	}
	return nil
}

// Keys lists the keys that have not been revoked, expired ones too.
func (s *Service) Keys(ctx context.Context) (Keys, error) {
	if _, err := s.Authorize(ctx, auth.ManageKeys, "keys"); err != nil {
		return Keys{}, err
	}
	all, err := s.store.APIKeys(ctx)
	list := Keys{Items: []Key{}}
	for _, key := range all {
		list.Items = append(list.Items, describeKey(key))
	}
	return list, err
}

// RevokeKey deletes a key, which ends its sessions, its links and its calls under way on every node. The jobs that it started go on.
func (s *Service) RevokeKey(ctx context.Context, name string) (Key, error) {
	actor, err := s.Authorize(ctx, auth.ManageKeys, "keys")
	if err != nil {
		return Key{}, err
	}
	key, err := store.APIKey{}, store.ErrNoAPIKey
	if keyName.MatchString(name) {
		key, err = s.store.DeleteAPIKey(store.WithAudit(ctx, actor.Did(audit.RevokeKey, name)), name)
	}
	if errors.Is(err, store.ErrNoAPIKey) {
		return Key{}, history.NotFound("%w: see 'relay keys list'", err)
	} else if err != nil {
		return Key{}, err
	}
	s.logger.Info("revoked a key", "name", name, "actor", actor.Name)
	return describeKey(key), nil
}

func describeKey(key store.APIKey) Key {
	view := Key{Name: key.Name, Role: auth.Role(key.Role), Sources: append([]string{}, key.Sources...), CreatedAt: key.ID.Time(), CreatedBy: key.CreatedBy}
	if !key.ExpiresAt.IsZero() {
		view.ExpiresAt = &key.ExpiresAt
	}
	return view
}
