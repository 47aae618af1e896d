package openid

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"

	"relay/internal/auth"
	"relay/internal/terminal"
)

// SessionLifetime is how long somebody keeps a role that the provider has taken away.
const SessionLifetime = 12 * time.Hour

// claims are what the provider says of a person.
type claims struct {
	Subject  string `json:"sub"`
	Party    string `json:"azp"`
	Username string `json:"preferred_username"`
	Email    string `json:"email"`
	// EmailVerified is a boolean, or from Amazon Cognito a string.
	EmailVerified any `json:"email_verified"`
	// Groups is a list or one name, just as an audience is.
	Groups *jwt.Audience `json:"groups"`
}

// verifiedEmail returns "" for an address that the person merely typed in.
func (c claims) verifiedEmail() string {
	if c.EmailVerified != true && c.EmailVerified != "true" {
		return ""
	}
	return foldASCII(c.Email)
}

func (c claims) groups() []string {
	if c.Groups == nil {
		return nil
	}
	return *c.Groups
}

// name is what the audit trail shows. People can choose their user names, so the subject goes with one.
func (c claims) name() string {
	name := fmt.Sprintf("%.255s", cmp.Or(c.verifiedEmail(), c.Subject))
	if c.verifiedEmail() == "" && c.Username != "" {
		name = fmt.Sprintf("%.64s (%s)", c.Username, name)
	}
	return terminal.Line(name)
}

// admit gives a person the highest role that is granted to them.
func (c *Client) admit(ctx context.Context, p *provider, token *oauth2.Token, who claims) (auth.Actor, error) {
	incomplete := who.complete(ctx, p, token)
	actor := auth.Actor{Name: who.name(), Via: auth.ViaOIDC, ExpiresAt: time.Now().UTC().Add(SessionLifetime)}
	for _, g := range c.Grants {
		matches := g.Email != "" && g.Email == who.verifiedEmail() || g.Group != "" && slices.Contains(who.groups(), g.Group)
		if matches && !actor.Role.Includes(g.Role) {
			actor.Role, actor.Grant = g.Role, c.fingerprint(g)
		}
	}
	switch {
	case actor.Role != "":
		return actor, nil
	case incomplete != nil:
		return actor, fmt.Errorf("ask the provider about %s: %w", actor.Name, incomplete)
	}
	return actor, &Refusal{
		Reason: actor.Name + " has no role on this relay",
		Cause: fmt.Errorf("no --oidc-role matches the email %.255q (verified: %t) or the groups %.100q",
			who.Email, who.verifiedEmail() != "", who.groups()[:min(len(who.groups()), 50)]),
	}
}

// complete asks the UserInfo endpoint for what the ID token leaves out, as the standard lets it do.
func (c *claims) complete(ctx context.Context, p *provider, token *oauth2.Token) error {
	if c.verifiedEmail() != "" && c.Groups != nil || p.UserInfoEndpoint() == "" {
		return nil
	}
	info, err := p.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err != nil {
		return fmt.Errorf("%.300s", err.Error())
	}
	var more claims
	if err := info.Claims(&more); err != nil {
		return err
	}
	if more.Subject != c.Subject {
		return errors.New("its answer is about somebody else")
	}
	if c.verifiedEmail() == "" && more.Email != "" {
		c.Email, c.EmailVerified = more.Email, more.EmailVerified
	}
	c.Groups, c.Username = cmp.Or(c.Groups, more.Groups), cmp.Or(c.Username, more.Username)
	return nil
}
