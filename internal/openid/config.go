// Package openid signs people in through an OpenID Connect provider, by the code flow with PKCE.
// It keeps nothing between the two halves of a sign-in, so any node can finish what another began.
package openid

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"relay/internal/auth"
	"relay/internal/webhook"
)

// Config holds the --oidc settings. The zero Config has sign-in switched off.
type Config struct {
	Issuer, ClientID string
	// ClientSecret is empty for a public client.
	ClientSecret webhook.Secret
	Grants       []Grant
}

// Grant gives a role to the members of a group, or to the owner of an email address. Exactly one of the two is set.
type Grant struct {
	Role         auth.Role
	Group, Email string
}

// groupPrefix marks a group whose name looks like an email address. Without it, anyone
// who may name a group at the provider could take the role of an address.
const groupPrefix = "group:"

// nextGrant finds where a list of grants goes on. Any other comma is part of a group's name, as LDAP spells it.
var nextGrant = regexp.MustCompile(`(?i),\s*(viewer|operator|admin)\s*=`)

// NewConfig checks the settings. Each of roles is ROLE=GROUP_OR_EMAIL, or several of those with commas between.
func NewConfig(issuer, clientID string, clientSecret webhook.Secret, roles []string) (Config, error) {
	c := Config{Issuer: strings.TrimSpace(issuer), ClientID: strings.TrimSpace(clientID), ClientSecret: webhook.Secret(strings.TrimSpace(string(clientSecret)))}
	for _, list := range roles {
		for text := range strings.Lines(nextGrant.ReplaceAllString(list, "\n$1=")) {
			if text = strings.TrimSpace(text); text == "" {
				continue
			}
			grant, err := parseGrant(text)
			if err != nil {
				return Config{}, fmt.Errorf("--oidc-role %q: %w", text, err)
			}
			c.Grants = append(c.Grants, grant)
		}
	}
	switch {
	case c.Issuer == "" && c.ClientID == "" && c.ClientSecret == "" && len(c.Grants) == 0:
		return c, nil
	case c.Issuer == "" || c.ClientID == "":
		return Config{}, errors.New("sign-in needs both --oidc-issuer and --oidc-client-id")
	case strings.Contains(c.Issuer, "/.well-known/"):
		return Config{}, errors.New("--oidc-issuer: leave out /.well-known/ and what follows it")
	case !isProtected(c.Issuer) || strings.ContainsAny(c.Issuer, "?#"):
		return Config{}, errors.New("--oidc-issuer: give an https:// URL without a query or a user, such as https://login.example.com")
	case len(c.Grants) == 0:
		return Config{}, errors.New("nobody could sign in: give --oidc-role, such as --oidc-role admin=you@example.com")
	}
	return c, nil
}

func parseGrant(text string) (Grant, error) {
	role, who, _ := strings.Cut(text, "=")
	grant := Grant{Role: auth.Role(strings.ToLower(strings.TrimSpace(role)))}
	who, isGroup := strings.CutPrefix(strings.TrimSpace(who), groupPrefix)
	switch {
	case !slices.Contains(auth.Roles, grant.Role) || who == "":
		return grant, errors.New("write ROLE=GROUP or ROLE=EMAIL, where ROLE is viewer, operator or admin")
	case strings.Contains(who, "*") || strings.HasPrefix(who, "@"):
		return grant, errors.New("there are no wildcards; name a group, or one address")
	case isGroup || !strings.Contains(who, "@"):
		grant.Group = who
	case strings.ContainsAny(who, ", "):
		return grant, errors.New("give each address a ROLE= of its own")
	default:
		grant.Email = foldASCII(who)
	}
	return grant, nil
}

// foldASCII differs from strings.ToLower, under which the Kelvin sign would pass for a k.
func foldASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, text)
}

// isProtected reports whether nobody on the way can read or change what is sent to a URL.
func isProtected(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.User != nil {
		return false
	}
	ip, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero address
	return u.Scheme == "https" || u.Scheme == "http" && (ip.IsLoopback() || u.Hostname() == "localhost")
}

// fingerprint names a grant of this issuer's in a session, which lasts only while the settings still have it.
func (c Config) fingerprint(g Grant) string {
	return derive(c.Issuer, fmt.Sprintf("%s %q %q", g.Role, g.Group, g.Email))
}

// Upholds reports whether the settings still give a person who signed in the role that they got.
func (c Config) Upholds(actor auth.Actor) bool {
	return slices.ContainsFunc(c.Grants, func(g Grant) bool { return g.Role == actor.Role && c.fingerprint(g) == actor.Grant })
}
