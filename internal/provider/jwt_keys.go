package provider

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"

	"relay/internal/webhook"
)

// KeyLookup asks the provider's API for the key that a token names.
type KeyLookup struct {
	URL string
	// Body is the JSON to post, with {kid} and {secret} inside its strings. The answer has a JWK under "key".
	Body string
}

// tokenKeys finds the public keys of tokens.
type tokenKeys interface {
	parseKey(secret string) (key, error)
	// find returns the keys that may have signed the token of req. own are the source's secrets.
	find(token *jwt.Token, own []key, req *webhook.Request) ([]jwt.VerificationKey, error)
}

// prepareKeys returns nil if the source's secret is the key.
func (j JWT) prepareKeys(p *Provider) (tokenKeys, error) {
	remote := &remoteKeys{cache: newKeyCache()}
	address, name := j.JWKS, "jwks"
	switch {
	case j.JWKS != "" && (j.Lookup != nil || j.Chain != nil) || j.Lookup != nil && j.Chain != nil:
		return nil, errors.New("a JWT takes one of jwks, lookup and x5c")
	case j.Chain != nil:
		return &chainKeys{extensions: j.Chain, verified: newLRU[fetchedKey](maxCachedKeys)}, nil
	case j.Lookup != nil:
		address, name, remote.lookup = j.Lookup.URL, "the URL of lookup", p.expandParams(j.Lookup.Body)
		if !json.Valid([]byte(remote.lookup)) || !strings.Contains(remote.lookup, "{kid}") {
			return nil, errors.New(`the body of lookup must be JSON that holds "{kid}"`)
		}
	case j.JWKS == "":
		return nil, nil
	case j.Audience == "":
		return nil, errors.New("jwks needs audience, or a token that its issuer made for anyone else would pass")
	}
	// An unresolved reference has been reported already, or the rules are only being checked.
	if address = p.expandParams(address); strings.Contains(address, "{") {
		return remote, nil
	}
	var err error
	if remote.address, err = parseHTTPS(address); err != nil {
		return nil, fmt.Errorf("%s %w", name, err)
	}
	return remote, nil
}

// remoteKeys fetches a JWKS. If lookup is set, it posts that body to ask for one key at a time instead.
type remoteKeys struct {
	address *url.URL
	lookup  string
	cache   *keyCache
}

func (r *remoteKeys) parseKey(secret string) (key, error) {
	if r.lookup == "" {
		return key{}, errUnusedSecret
	}
	return KeyText.parse(secret)
}

func (r *remoteKeys) find(token *jwt.Token, own []key, req *webhook.Request) (found []jwt.VerificationKey, err error) {
	const longestID = 256
	id := scalarText(token.Header["kid"])
	// A JWKS has no limit for each sender, since a fetch that a stranger causes brings the provider's keys too.
	var name, senderIP, posted string
	switch {
	case r.address == nil || r.lookup != "" && len(own) == 0:
		return nil, wrongSecret("a token", nil)
	case len(id) > longestID || r.lookup != "" && id == "":
		return nil, errors.New("malformed token: its kid is missing or too long")
	case r.lookup != "":
		name, senderIP = r.lookupName(token), req.RemoteIP
		posted = strings.NewReplacer("{kid}", escapeJSON(id), "{secret}", escapeJSON(own[0].secret)).Replace(r.lookup)
	}
	keys, err := r.cache.get(name, senderIP, func(k fetchedKey) bool { return id == "" || k.id == id }, func() ([]fetchedKey, error) { return r.load(posted) })
	for _, k := range keys {
		if k.validAt(req.ReceivedAt) && (k.algorithm == "" || k.algorithm == token.Method.Alg()) {
			found = append(found, k.public)
		}
	}
	if err == nil && found == nil {
		err = fmt.Errorf("wrong key: %s has no current key %.64q for %s", r.address.Host, id, token.Method.Alg())
	}
	return found, err
}

// lookupName names the key of a token, for the cache and the limits.
func (r *remoteKeys) lookupName(token *jwt.Token) string {
	return r.address.String() + " " + scalarText(token.Header["kid"])
}

// escapeJSON escapes text for use inside a JSON string.
func escapeJSON(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted[1 : len(quoted)-1])
}

func (r *remoteKeys) load(posted string) ([]fetchedKey, error) {
	body, err := fetch(r.address, posted)
	if err != nil {
		return nil, err
	}
	keys := parseJWKs(body)
	if keys == nil {
		return nil, fmt.Errorf("%w at %s: its answer holds no public key", ErrUnavailable, r.address.Host)
	}
	return keys, nil
}

// parseJWKs parses the keys one by one, so that a key of an unknown kind does not make the others unusable.
func parseJWKs(body []byte) (keys []fetchedKey) {
	var answer struct {
		Keys []json.RawMessage `json:"keys"`
		Key  json.RawMessage   `json:"key"`
	}
	_ = json.Unmarshal(body, &answer) // broken JSON gives no keys, which the caller reports
	for _, text := range append(answer.Keys, answer.Key) {
		var jwk jose.JSONWebKey
		if jwk.UnmarshalJSON(text) != nil || !jwk.IsPublic() || jwk.Use == "enc" {
			continue
		}
		k := fetchedKey{public: jwk.Key, id: jwk.KeyID, algorithm: jwk.Algorithm}
		var life struct {
			ExpiredAt int64 `json:"expired_at"` // only Plaid sends this
		}
		if json.Unmarshal(text, &life) == nil && life.ExpiredAt > 0 {
			k.notAfter = time.Unix(life.ExpiredAt, 0)
		}
		keys = append(keys, k)
	}
	return keys
}
