package rules

import (
	"crypto/tls"
	"net/http"
	"net/url"
	"time"

	"relay/internal/webhook"
)

// Destination is a service that deliveries go to.
type Destination struct {
	Name string
	// URL may hold secrets. Show Address instead.
	URL *url.URL
	// Address is the URL without anything that could be a secret.
	Address string
	// Header may hold secrets.
	Header http.Header
	// SigningKeys are the decoded Standard Webhooks secrets, one signature each.
	SigningKeys [][]byte
	// Secrets has every secret value that the destination is sent, so that an
	// answer or an error that echoes one can be cleaned.
	Secrets []webhook.Secret

	Timeout     time.Duration
	Concurrency int
	// Spacing is the time between starts that `rate` asks for, and 0 without a limit.
	Spacing time.Duration
	// Outage says whether the destination is probed, rather than retried, while it is down.
	Outage bool

	Success, NoRetry Statuses

	// TLS is nil for the system's defaults.
	TLS    *tls.Config
	OAuth2 *OAuth2
	// Transport is equal for two destinations whose TLS and OAuth2 settings are,
	// so that connections and tokens outlive a reload.
	Transport string
}

// OAuth2 holds client credentials.
type OAuth2 struct {
	TokenURL     string
	ClientID     string
	ClientSecret webhook.Secret
	Scopes       []string
	// Params are further fields for the token request, such as an audience.
	Params url.Values
	// TLS is the destination's, but trusts the system's CAs besides its own.
	TLS *tls.Config
}

// Statuses is a set of HTTP status codes.
type Statuses []StatusRange

// StatusRange holds the codes from First to Last.
type StatusRange struct{ First, Last int }

// Has reports whether code is in the set.
func (s Statuses) Has(code int) bool {
	for _, r := range s {
		if r.First <= code && code <= r.Last {
			return true
		}
	}
	return false
}
