package openid

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"relay/internal/auth"
)

// Flow is one sign-in, which the browser keeps while it visits the provider.
type Flow struct {
	// Secret gives the state, the nonce and PKCE's verifier. None of those reveals it, so only this browser can finish the flow.
	Secret string
	// RedirectURL is where the provider sends the browser back to.
	RedirectURL string
}

// NewFlow starts a sign-in.
func NewFlow(redirectURL string) Flow { return Flow{rand.Text(), redirectURL} }

// State names the flow in the provider's answer.
func (f Flow) State() string    { return derive(f.Secret, "state") }
func (f Flow) nonce() string    { return derive(f.Secret, "nonce") }
func (f Flow) verifier() string { return derive(f.Secret, "verifier") }

func derive(key, purpose string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(purpose))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// Refusal says why somebody was not let in. Any other error of a sign-in is trouble with the provider.
type Refusal struct {
	// Reason is for the person and the audit trail.
	Reason string
	// Cause is for the log, and may be nil.
	Cause error
}

func (r *Refusal) Error() string { return r.Reason }

// URL returns the provider's page for a flow.
func (c *Client) URL(ctx context.Context, flow Flow) (string, error) {
	p, err := c.provider(ctx)
	if err != nil {
		return "", err
	}
	return c.oauth(p, flow).AuthCodeURL(flow.State(), oidc.Nonce(flow.nonce()), oauth2.S256ChallengeOption(flow.verifier())), nil
}

// errorCode matches OAuth's own words, and no sentence that a crafted link could put on the page.
var errorCode = regexp.MustCompile(`^[a-z_]{1,40}$`)

// Finish returns who the provider's answer is about. With a [Refusal], the actor has no role, and a name only if the provider vouched for one.
func (c *Client) Finish(ctx context.Context, flow Flow, answer url.Values) (auth.Actor, error) {
	switch {
	case flow.Secret == "" || !hmac.Equal([]byte(answer.Get("state")), []byte(flow.State())):
		return auth.Actor{}, &Refusal{Reason: "this sign-in took too long, or did not start in this browser"}
	case answer.Get("code") == "":
		return auth.Actor{}, declined(answer.Get("error"), answer.Get("error_description"))
	}
	ctx, cancel := context.WithTimeout(oidc.ClientContext(ctx, c.http), 2*callTimeout)
	defer cancel()
	p, err := c.provider(ctx)
	if err != nil {
		return auth.Actor{}, err
	}
	if err := c.exchanges.Acquire(ctx, 1); err != nil {
		return auth.Actor{}, fmt.Errorf("wait for other sign-ins: %w", err)
	}
	defer c.exchanges.Release(1)

	token, err := c.oauth(p, flow).Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(flow.verifier()))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The library's message may hold the whole answer, and with it an echo of the client's secret.
		if refused.ErrorCode == "" || refused.Response.StatusCode >= http.StatusInternalServerError {
			return auth.Actor{}, fmt.Errorf("the provider's token endpoint answered %d", refused.Response.StatusCode)
		}
		return auth.Actor{}, declined(refused.ErrorCode, "")
	} else if err != nil {
		return auth.Actor{}, fmt.Errorf("ask the provider for a token: %w", err)
	}
	who, err := c.verify(ctx, p, flow, token)
	if err != nil {
		return auth.Actor{}, &Refusal{"the provider's ID token is not valid for this sign-in", err}
	}
	return c.admit(ctx, p, token, who)
}

func declined(code, description string) *Refusal {
	refusal := &Refusal{Reason: "the provider declined the sign-in"}
	if errorCode.MatchString(code) {
		refusal.Reason += " (" + code + ")"
	}
	if code == "invalid_client" || code == "unauthorized_client" {
		refusal.Cause = errors.New("check --oidc-client-id and --oidc-client-secret")
	} else if description != "" {
		refusal.Cause = fmt.Errorf("the browser reports: %.300s", description)
	}
	return refusal
}

// verify adds to the library's checks of the signature, the issuer, the audience and the expiry.
func (c *Client) verify(ctx context.Context, p *provider, flow Flow, token *oauth2.Token) (claims, error) {
	raw, _ := token.Extra("id_token").(string) // none is as invalid as a wrong one
	id, err := p.Verifier(&oidc.Config{ClientID: c.ClientID}).Verify(ctx, raw)
	if err != nil {
		return claims{}, err
	}
	var who claims
	switch err := id.Claims(&who); {
	case err != nil:
		return claims{}, err
	case !hmac.Equal([]byte(id.Nonce), []byte(flow.nonce())):
		return claims{}, errors.New("its nonce is that of another sign-in")
	case who.Party != c.ClientID && (who.Party != "" || len(id.Audience) > 1):
		return claims{}, errors.New("it was issued to another client")
	case who.Subject == "":
		return claims{}, errors.New("it has no subject")
	}
	return who, nil
}
