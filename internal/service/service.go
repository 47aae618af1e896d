// Package service holds the operations that the API and the dashboard share.
//
// Their handlers only read a request, call a method of [Service], and present the result.
// Each operation takes its actor from the context that [Service.Authenticate] made, starts with [Service.Authorize],
// and passes [store.WithAudit] to whatever it writes.
package service

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"

	"relay/internal/auth"
	"relay/internal/health"
	"relay/internal/history"
	"relay/internal/openid"
	"relay/internal/recovery"
	"relay/internal/rekey"
	"relay/internal/replay"
	"relay/internal/rules"
	"relay/internal/store"
	"relay/internal/webhook"
)

// Config holds what the operations need.
type Config struct {
	// Token is the admin token. If it is empty, only keys get in.
	Token    webhook.Secret
	Store    *store.Store
	Rules    *rules.Live
	Replay   *replay.Service
	Recovery *recovery.Service
	Rekey    *rekey.Service
	Health   *health.Monitor
	Logger   *slog.Logger
	// PublicURL is where senders reach the relay.
	PublicURL string
	OpenID    openid.Config
	// StrangerLog takes the lines that anyone can cause, and should thin them out.
	StrangerLog *slog.Logger
}

// Service is safe for concurrent use.
type Service struct {
	auth      auth.Authenticator
	store     *store.Store
	rules     *rules.Live
	history   *history.Reader
	replay    *replay.Service
	recovery  *recovery.Service
	rekey     *rekey.Service
	health    *health.Monitor
	logger    *slog.Logger
	publicURL string

	throttles   throttles
	trail       *trail
	lastKeys    atomic.Pointer[[]store.APIKey]
	openID      *openid.Client
	strangerLog *slog.Logger
}

// New returns the operations on one relay.
func New(config Config) *Service {
	return &Service{
		auth:  auth.Authenticator{Store: config.Store, Token: config.Token},
		store: config.Store, rules: config.Rules, history: history.New(config.Store, config.Rules), replay: config.Replay,
		recovery: config.Recovery, rekey: config.Rekey, health: config.Health, logger: config.Logger, publicURL: strings.TrimSuffix(config.PublicURL, "/"),
		throttles: newThrottles(), trail: newTrail(),
		openID: openid.New(config.OpenID), strangerLog: config.StrangerLog,
	}
}

// Rules returns the part of the rules in force that the actor may know of. It holds secrets, so show only chosen fields.
func (s *Service) Rules(ctx context.Context) *rules.Set {
	actor, err := s.Authorize(ctx, auth.Read, "rules")
	if err != nil {
		return &rules.Set{}
	}
	return accessOf(actor).ShareOf(s.rules.Current()).Set
}

// SourceURL returns where a source receives. If secret is true, the source's token must follow.
func (s *Service) SourceURL(ctx context.Context, name string) (url string, secret bool) {
	if source := s.Rules(ctx).Sources[name]; source != nil && source.Token == "" {
		return s.publicURL + source.Base(), false
	}
	return s.publicURL + "/h/", true
}

// PullURL returns where the workers of a pull destination ask for its deliveries.
func (s *Service) PullURL(name string) string { return s.publicURL + "/pull/" + name }
