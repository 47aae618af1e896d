package service

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"

	"relay/internal/auth"
	"relay/internal/store"
)

// keysPatience is how long a scrape waits for the list of keys.
const keysPatience = time.Second

// knownKeys reads the keys. If it cannot, it returns those that it last read, or nil,
// since the metrics must go on working during an outage of the database.
func (s *Service) knownKeys(ctx context.Context) *[]store.APIKey {
	if s.lastKeys.Load() == nil || s.store.Ready() == nil {
		ctx, cancel := context.WithTimeout(ctx, keysPatience)
		defer cancel()
		if keys, err := s.store.APIKeys(ctx); err == nil {
			s.lastKeys.Store(&keys)
		}
	}
	return s.lastKeys.Load()
}

// AuthorizeMetrics lets anyone read the metrics until a key is limited to some sources. Its holder can reach the admin
// address, and the metrics name every source. So from then on they take the admin token, or a key without a limit.
func (s *Service) AuthorizeMetrics(ctx context.Context, given Credentials, address string) error {
	token := strings.TrimSpace(given.Token)
	if s.auth.IsToken(token) {
		return nil
	}
	keys := s.knownKeys(ctx)
	if keys == nil {
		return ErrCredentials
	}
	var holders []auth.Actor
	var caller auth.Actor
	for _, key := range *keys {
		holder, _ := auth.KeyHolder(key, s.store.Now()) // an expired key has none
		if holders = append(holders, holder); bytes.Equal(key.Hash, auth.HashKeyToken(token)) {
			caller = holder
		}
	}
	if !slices.ContainsFunc(holders, auth.Actor.Limited) {
		return nil
	}
	if caller.Address = address; caller.Name == "" {
		s.RecordRefusal(ctx, caller, "metrics", ErrCredentials.Error())
	}
	_, err := s.Authorize(auth.WithActor(ctx, caller), auth.ReadMetrics, "metrics")
	return err
}
