package service

import (
	"context"
	"errors"
	"net/url"

	"relay/internal/auth"
	"relay/internal/openid"
)

// ErrProvider means that the OpenID Connect provider cannot be used. The cause goes to the log alone, since strangers see this.
var ErrProvider = errors.New("the sign-in provider cannot be used")

// OpenIDIssuer returns the host of the provider that signs people in, or "" if there is none.
func (s *Service) OpenIDIssuer() string {
	issuer, _ := url.Parse(s.openID.Issuer) // it has been checked
	return issuer.Host
}

// BeginOpenID returns the provider's page for a sign-in.
func (s *Service) BeginOpenID(ctx context.Context, flow openid.Flow) (string, error) {
	page, err := s.openID.URL(ctx, flow)
	if err != nil {
		return "", s.providerFailed(err)
	}
	return page, nil
}

// FinishOpenID starts a session for the person in the provider's answer, or returns an [openid.Refusal].
func (s *Service) FinishOpenID(ctx context.Context, flow openid.Flow, answer url.Values, address string) (Session, error) {
	actor, err := s.openID.Finish(ctx, flow, answer)
	actor.Address = address
	if refusal, ok := errors.AsType[*openid.Refusal](err); ok {
		if refusal.Cause != nil {
			s.strangerLog.Warn("refused a sign-in", "reason", refusal.Reason, "error", refusal.Cause, "from", address)
		}
		s.RecordRefusal(ctx, actor, "dashboard", refusal.Reason)
		return Session{}, err
	} else if err != nil {
		return Session{}, s.providerFailed(err)
	}
	return s.StartSession(ctx, actor)
}

// upheld refuses a person whose role the settings no longer grant.
func (s *Service) upheld(actor auth.Actor, err error) (auth.Actor, error) {
	if err == nil && actor.Via == auth.ViaOIDC && !s.openID.Upholds(actor) {
		return auth.Actor{}, ErrCredentials
	}
	return actor, err
}

func (s *Service) providerFailed(err error) error {
	s.strangerLog.Warn(ErrProvider.Error(), "error", err)
	return ErrProvider
}
