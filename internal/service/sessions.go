package service

import (
	"context"
	"errors"
	"strings"
	"time"

	"relay/internal/audit"
	"relay/internal/auth"
	"relay/internal/backoff"
	"relay/internal/store"
)

// SignInPath is the dashboard's sign-in page.
const SignInPath = "/sign-in"

// recheckEvery is how often a call that takes long has its credentials checked again.
const recheckEvery = time.Second

// Link signs one browser in to the dashboard, once, with the role and the sources of its maker.
type Link struct {
	// Path follows the admin address. Its secret is in the fragment, which no proxy logs.
	Path      string    `json:"path"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Credentials hold one secret: the admin token or a key's as Token, or that of a [Link] or a [Session].
type Credentials struct{ Token, Link, Session string }

// Session is what a browser keeps once it has signed in.
type Session struct {
	Secret   string
	Lifetime time.Duration
}

func (s *Service) holder(ctx context.Context, given Credentials) (auth.Actor, error) {
	switch {
	case given.Link != "":
		return s.upheld(s.auth.Holder(ctx, auth.Link, given.Link))
	case given.Session != "":
		return s.upheld(s.auth.Holder(ctx, auth.Session, given.Session))
	}
	return s.auth.Bearer(ctx, given.Token)
}

// Authenticate returns a context for the calls of whoever has a token or a session, or [ErrCredentials].
// Once the credentials are revoked or expire, the context ends with that error as its cause. Call done after the last call.
func (s *Service) Authenticate(ctx context.Context, given Credentials, address string) (_ context.Context, done func(), err error) {
	actor, err := s.holder(ctx, given)
	if actor.Address = address; err != nil {
		// A browser that has not signed in yet is no refusal.
		if errors.Is(err, ErrCredentials) && given != (Credentials{}) {
			s.RecordRefusal(ctx, actor, "credentials", err.Error())
		}
		return nil, nil, err
	}
	ctx, cancel := context.WithCancelCause(auth.WithActor(ctx, actor))
	go func() {
		for backoff.Sleep(ctx, recheckEvery) {
			if _, err := s.holder(ctx, given); errors.Is(err, ErrCredentials) {
				cancel(err)
			}
		}
	}()
	return ctx, func() { cancel(nil) }, nil
}

// CreateLink makes a single-use link to the dashboard.
func (s *Service) CreateLink(ctx context.Context) (Link, error) {
	actor, err := s.Authorize(ctx, auth.Read, "dashboard")
	if err != nil {
		return Link{}, err
	}
	secret, expires, err := s.auth.Issue(store.WithAudit(ctx, actor.Did(audit.CreateLink, "dashboard")), auth.Link, actor)
	return Link{SignInPath + "#" + secret, expires}, err
}

// SignIn starts a session for a browser that has a token or a link.
func (s *Service) SignIn(ctx context.Context, given Credentials, address string) (Session, error) {
	actor, err := s.holder(ctx, given)
	if err == nil && given.Link != "" {
		err = s.auth.Revoke(ctx, auth.Link, given.Link)
	}
	if errors.Is(err, ErrCredentials) {
		s.RecordRefusal(ctx, auth.Actor{Address: address}, "credentials", err.Error())
	}
	if actor.Address = address; err != nil {
		return Session{}, err
	}
	return s.StartSession(ctx, actor)
}

// StartSession signs in an actor whom the caller has recognised, and records that. It checks nothing.
func (s *Service) StartSession(ctx context.Context, actor auth.Actor) (Session, error) {
	entry := actor.Did(audit.SignIn, "dashboard")
	entry.Detail = describeRole(actor.Role, actor.Sources)
	secret, expires, err := s.auth.Issue(store.WithAudit(ctx, entry), auth.Session, actor)
	if err != nil {
		return Session{}, err
	}
	s.logger.Info("signed in to the dashboard", "actor", actor.Name, "from", actor.Address)
	return Session{secret, max(time.Second, expires.Sub(s.store.Now()).Round(time.Second))}, nil
}

// SignOut ends a session on every node.
func (s *Service) SignOut(ctx context.Context, secret string) error {
	actor, err := s.Authorize(ctx, auth.Read, "dashboard")
	if err == nil {
		err = s.auth.Revoke(store.WithAudit(ctx, actor.Did(audit.SignOut, "dashboard")), auth.Session, secret)
	}
	return err
}

func describeRole(role auth.Role, sources []string) string {
	if len(sources) == 0 {
		return "as " + string(role)
	}
	return "as " + string(role) + " of " + strings.Join(sources, ", ")
}
