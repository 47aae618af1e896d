// Package recovery gets back the webhooks that never arrived.
//
// A check reads the provider's list from the newest entry back to the last check, and records each event that has no claim
// as missing. Missing events are then fetched, oldest first: the provider sends them again, or they are imported from its
// list. Each call to the provider is one step, which is committed together with the source's state, so any node can continue
// after any step.
package recovery

import (
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"relay/internal/history"
	"relay/internal/jobs"
	"relay/internal/recovery/feed"
	"relay/internal/rules"
	"relay/internal/store"
)

// Config is what a [Service] needs.
type Config struct {
	Store  *store.Store
	Rules  func() *rules.Set
	Logger *slog.Logger
	// PublicURL, MaxBody and Retention are the server's settings.
	PublicURL string
	MaxBody   int64
	Retention time.Duration
}

// Service recovers missed webhooks for every source that has the key recover. It is safe for concurrent use.
type Service struct {
	config Config
	stored store.Recoveries
	jobs   *jobs.Resumable[recoverArgs]
	now    func() time.Time
}

type recoverArgs struct {
	Source string `json:"source"`
}

func (recoverArgs) Kind() string { return "recover" }

// New adds the worker to the store's River client, which must not have started.
func New(config Config) *Service {
	s := &Service{config: config, stored: store.RecoveriesOf(config.Store), now: config.Store.Now}
	s.jobs = jobs.NewResumable(config.Store.Jobs(), &tasks{Service: s})
	return s
}

// Run starts a check now, after each outage of the database, and whenever one is due, until ctx ends. The relay must already
// be accepting webhooks, since providers are asked to send them again.
func (s *Service) Run(ctx context.Context) { s.jobs.Run(ctx) }

// Start requests a check of a source now. With since, the check goes back to that time, even if it was checked before or its
// claims have expired.
func (s *Service) Start(ctx context.Context, name string, since time.Time) (Progress, error) {
	source, err := s.source(name, since)
	if err != nil {
		return Progress{}, err
	}
	if err := s.requestCheck(ctx, source, checkRequest{Since: since, Manual: true}); err != nil {
		return Progress{}, err
	}
	s.jobs.Start(ctx, recoverArgs{name})
	return s.Progress(ctx, name)
}

func (s *Service) source(name string, since time.Time) (*rules.Source, error) {
	switch source := s.config.Rules().Sources[name]; {
	case source == nil:
		return nil, history.NotFound("the rules have no source %q", name)
	case source.Recover == nil:
		return nil, history.Invalid("the source %s has no recover in the rules, which GitHub, GitLab and Stripe sources may have", name)
	case since.After(s.now()):
		return nil, history.Invalid("since is in the future")
	default:
		return source, nil
	}
}

// requestCheck stores a request for a check, and makes the recovery due. It tries again if another change is saved first.
func (s *Service) requestCheck(ctx context.Context, source *rules.Source, wanted checkRequest) error {
	for {
		r, err := s.load(ctx, source)
		if err != nil {
			return err
		}
		r.addRequest(wanted)
		r.change.Hurry = true
		if saved, err := r.save(ctx, s.now()); saved || err != nil {
			return err
		}
	}
}

// load returns a source's recovery, adjusted to its current settings.
func (s *Service) load(ctx context.Context, source *rules.Source) (*run, error) {
	all, err := s.stored.All(ctx)
	if err != nil {
		return nil, err
	}
	list := feed.Open(source, s.config.PublicURL)
	r := &run{Service: s, source: source, feed: list, traits: list.Traits(), revision: all[source.Name].Revision}
	if r.revision != 0 {
		if err := json.Unmarshal(all[source.Name].State, &r.state); err != nil {
			return nil, err
		}
	}
	r.applySettings()
	return r, nil
}
