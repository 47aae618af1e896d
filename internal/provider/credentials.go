package provider

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"relay/internal/webhook"
)

// credential is a header, or a query value whose name has "?" before it.
type credential struct{ name, value string }

// credentialEndings end the names of headers and query values that carry a
// credential. Each counts as a whole name, or after "-", "_" or ".".
var credentialEndings = []string{
	"authorization", "auth", "cookie", "token", "secret", "password", "passwd", "jwt", "jwt-assertion",
	"apikey", "api-key", "api_key", "access-key", "access_key", "secret-key", "secret_key", "auth-key", "auth_key",
	"subscription-key", "functions-key", "accesstoken", "authtoken", "clientsecret",
}

const wordBreaks = "-_."

// harmlessTokens are words that, just before "token", show it to be an identifier.
var harmlessTokens = []string{"idempotency", "page", "continuation", "sync"}

// NamesQueryCredential is [NamesCredential] for a query value. A query may be the
// whole event, and without its payment_token or order_token two events would look like one.
func NamesQueryCredential(name string) bool {
	return NamesCredential(name) && !businessToken.MatchString(name)
}

var businessToken = regexp.MustCompile(`(?i)(^|[-_.])(payment|pay|method|order|checkout|transaction|txn|cart|invoice|charge|refund|` +
	`subscription|billing|card|customer|booking|event|message|job|document|file|request)[-_.]token$`)

// NamesCredential reports whether a header of that name is taken to carry a credential.
func NamesCredential(name string) bool {
	for _, ending := range credentialEndings {
		start := len(name) - len(ending)
		if start < 0 || start > 0 && !strings.ContainsRune(wordBreaks, rune(name[start-1])) || !strings.EqualFold(name[start:], ending) {
			continue
		}
		lead := strings.TrimRight(name[:start], wordBreaks)
		word := lead[strings.LastIndexAny(lead, wordBreaks)+1:]
		return ending != "token" || !slices.Contains(harmlessTokens, strings.ToLower(word))
	}
	return false
}

// RemoveCredentials removes the headers and query values that carry a
// credential from a request that has no source, as on a catch URL.
func RemoveCredentials(req *webhook.Request) { new(Provider).removeCredentials(req) }

// RemoveCredentials removes the headers and query values that carry a
// credential from a request that is refused before [Provider.Admit].
func (p *Provider) RemoveCredentials(req *webhook.Request) { p.removeCredentials(req) }

func (p *Provider) removeCredentials(req *webhook.Request) []credential {
	var removed []credential
	for name, values := range req.Header {
		if slices.Contains(p.tokenHeaders, name) || NamesCredential(name) && !slices.Contains(p.signedHeaders, name) {
			if len(values) > 0 {
				removed = append(removed, credential{name, values[0]})
			}
			delete(req.Header, name)
		}
	}
	if req.Query == "" {
		return removed
	}
	// The pairs that stay keep their order and spelling.
	var kept []string
	for pair := range strings.SplitSeq(req.Query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		if name = unescapeQuery(name); NamesQueryCredential(name) {
			removed = append(removed, credential{"?" + name, unescapeQuery(value)})
		} else {
			kept = append(kept, pair)
		}
	}
	req.Query = strings.Join(kept, "&")
	return removed
}

func unescapeQuery(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}
