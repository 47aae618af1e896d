package provider

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"relay/internal/webhook"
)

// credential is a header or a query value. The name of a query value starts with "?".
type credential struct{ name, value string }

// credential returns the value in a place, with the name under which a [proof] keeps its hash.
func (r *request) credential(place Place) credential {
	if place.Header != "" {
		return credential{place.Header, r.header(place.Header)}
	}
	return credential{place.short(), place.read(r)}
}

// credentialEndings end the names of headers and query values that carry a
// credential. Each counts as a whole name, or after "-", "_" or ".".
var credentialEndings = []string{
	"authorization", "auth", "cookie", "token", "secret", "password", "passwd", "jwt", "jwt-assertion",
	"apikey", "api-key", "api_key", "access-key", "access_key", "secret-key", "secret_key", "auth-key", "auth_key",
	"subscription-key", "functions-key", "accesstoken", "authtoken", "clientsecret",
}

const wordBreaks = "-_."

// harmlessTokens are words that mark an identifier and not a credential when they come just before "token".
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

// RemoveCredentials removes the headers and query values that carry a credential from a request
// that has no source, as on a catch URL. It sets req.Proof, for a source that takes the URL over.
func RemoveCredentials(req *webhook.Request) {
	removed := new(Provider).removeCredentials(req, "")
	req.Proof = newProof(removed, req.RemovedQuery)
}

// RemoveCredentials removes the headers and query values that carry a
// credential from a request that is refused before [Provider.Admit].
func (p *Provider) RemoveCredentials(req *webhook.Request) { p.removeCredentials(req, "") }

// removeCredentials returns what it removed. It sets req.RemovedQuery to a hash of the removed query values that are not the
// source's own secrets, since they may be all that tells two events apart.
func (p *Provider) removeCredentials(req *webhook.Request, base string) []credential {
	var removed []credential
	for name, values := range req.Header {
		if slices.Contains(p.credentials, Place{Header: name}) || NamesCredential(name) && !anyMatchesHeader(p.signedHeaders, name) {
			if len(values) > 0 {
				removed = append(removed, credential{name, values[0]})
			}
			delete(req.Header, name)
		}
	}
	for _, c := range removed[:min(len(removed), maxProofs)] {
		req.Header[webhook.RemovedHeaders] = append(req.Header[webhook.RemovedHeaders], c.name)
	}
	if req.Query == "" {
		return removed
	}
	// The pairs that stay keep their order and spelling.
	var kept, foreign []string
	for pair := range strings.SplitSeq(req.Query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		name, value = unescapeQuery(name), unescapeQuery(value)
		own := name != "" && slices.Contains(p.credentials, Place{Query: name})
		if !own && !NamesQueryCredential(name) {
			kept = append(kept, pair)
			continue
		}
		removed = append(removed, credential{"?" + name, value})
		if !own && base != "/h/"+value && !slices.Contains(p.secrets, webhook.Secret(value)) {
			foreign = append(foreign, pair)
		}
	}
	if req.Query = strings.Join(kept, "&"); foreign != nil {
		req.RemovedQuery = hmacSHA256.sum(p.queryKey(base), []byte("removed query\n"+strings.Join(foreign, "&")))
	}
	return removed
}

// queryKey returns the HMAC key for req.RemovedQuery, which keeps a reader of the database from guessing the removed values.
// It prefers the URL's token to the secret, because that is rotated less often.
func (p *Provider) queryKey(base string) key {
	if len(p.secrets) > 0 && !strings.HasPrefix(base, "/h/") {
		// The prefix keeps the result from being a valid signature under the secret.
		return key{bytes: []byte("query key\n" + p.secrets[0])}
	}
	return key{bytes: []byte(base)}
}

func unescapeQuery(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}
