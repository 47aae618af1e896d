package provider

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	lru "github.com/hashicorp/golang-lru/v2"

	"relay/internal/terminal"
	"relay/internal/webhook"
)

// JWT is a scheme in which the sender presents a JSON Web Token. Its key comes from JWKS, from
// Lookup or from Chain, or else is the source's secret: a shared one, or a public key.
type JWT struct {
	// Place defaults to the bearer token.
	Place
	// JWKS is the URL of the sender's keys.
	JWKS   string
	Lookup *KeyLookup
	// Chain, if set, says that the token carries its certificate chain, and that the secret is the root certificate. It lists
	// the OID of an extension that the first certificate must have, then one for the second, and so on.
	Chain []string
	// Algorithms defaults to all that suit the key.
	Algorithms []string

	// Issuers are alternatives. None means any.
	Issuers  []string
	Audience string
	// Claims maps claims to the values that they must have. A name may be a dotted path, or alternatives separated by |.
	Claims map[string]string
	// BodyHash names the claim with the body's SHA-256.
	BodyHash string
	// Encoding is for a hash that the relay writes, and defaults to Hex.
	Encoding Encoding
	// MaxAge, unless it is 0, limits the time since the token was issued.
	MaxAge time.Duration
}

var (
	sharedAlgorithms = []string{"HS256", "HS384", "HS512"}
	publicAlgorithms = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}
)

const (
	// clockSkew is the leeway for a token's nbf and exp.
	clockSkew = time.Minute
	// A sender may reuse a token for an hour, so verified tokens are cached. Each is verified again after reverifyAfter, in case
	// its key has been withdrawn.
	reverifyAfter     = time.Minute
	maxVerifiedTokens = 256
	// maxTokenBytes limits the JSON that is decoded before the signature is verified. A token in a field could fill the whole
	// body.
	maxTokenBytes = 256 << 10
)

func (j JWT) String() string {
	description := "a JWT in " + cmp.Or(j.Place, Bearer.Place).short()
	switch {
	case j.JWKS != "" || j.Lookup != nil:
		description += ", by a fetched key"
	case j.Chain != nil:
		description += ", by its certificates"
	}
	if j.MaxAge > 0 {
		description += ", at most " + terminal.Duration(j.MaxAge) + " old"
	}
	return description
}

// jwtVerifier is a prepared JWT.
type jwtVerifier struct {
	JWT
	// bearer says that signing writes "Bearer" before the token. Verifying accepts a token with or without it.
	bearer bool
	age    *Timestamp
	// keys is nil if the source's secret is the key.
	keys     tokenKeys
	parser   *jwt.Parser
	verified *lru.Cache[string, verifiedToken]
}

type verifiedToken struct {
	claims jwt.MapClaims
	at     time.Time
}

func (j JWT) prepare(p *Provider) (verifier, error) {
	bearer := !j.given()
	j.Place, j.Audience = cmp.Or(j.Place, Bearer.Place), p.expandParams(j.Audience)
	j.Issuers, j.Claims = slices.Clone(j.Issuers), maps.Clone(j.Claims)
	for i, issuer := range j.Issuers {
		j.Issuers[i] = p.expandParams(issuer)
	}
	for _, name := range slices.Sorted(maps.Keys(j.Claims)) {
		j.Claims[name] = p.expandParams(j.Claims[name])
	}
	keys, err := j.prepareKeys(p)
	if err := cmp.Or(err, j.Place.prepare()); err != nil {
		return nil, err
	}
	suitable := publicAlgorithms
	if keys == nil {
		suitable = slices.Concat(sharedAlgorithms, publicAlgorithms)
	}
	for _, name := range j.Algorithms {
		if !slices.Contains(suitable, name) {
			return nil, fmt.Errorf("the algorithm %.20q cannot be used here: use %s", name, strings.Join(suitable, ", "))
		}
	}
	if j.Algorithms == nil {
		j.Algorithms = suitable
	}
	c := &jwtVerifier{JWT: j, bearer: bearer, keys: keys, parser: jwt.NewParser(jwt.WithValidMethods(j.Algorithms), jwt.WithoutClaimsValidation(), jwt.WithJSONNumber())}
	if j.MaxAge > 0 {
		c.age = p.timestamp(Timestamp{Tolerance: j.MaxAge})
	}
	if c.isCredential() {
		p.credentials = append(p.credentials, j.Place)
		c.verified = newLRU[verifiedToken](maxVerifiedTokens)
	} else if j.Header != "" {
		p.signedHeaders = append(p.signedHeaders, j.Header)
	}
	return c, nil
}

// isCredential reports whether the token would also be valid with another body. Such a token must not be stored.
func (c *jwtVerifier) isCredential() bool { return c.BodyHash == "" && c.Field == "" }

func (c *jwtVerifier) needsSecret() bool { return c.JWKS == "" }

func (c *jwtVerifier) parseKey(secret string) (key, error) {
	if c.keys != nil {
		return c.keys.parseKey(secret)
	}
	if public := parsePKIX(secret); public != nil {
		return key{public: public}, nil
	}
	// If a public key were used as a shared secret, anyone could sign.
	shared := slices.ContainsFunc(c.Algorithms, isShared)
	if public := parseRawEd25519(secret); public != nil && slices.Contains(c.Algorithms, "EdDSA") {
		if shared {
			return key{}, errors.New("has 32 bytes, so it could be an Ed25519 public key or a shared secret: " +
				"say which under jwt, with algorithms: EdDSA or algorithms: HS256")
		}
		return key{public: public}, nil
	}
	if strings.Contains(secret, "-----BEGIN") || strings.Contains(secret, `"kty"`) || !shared {
		return key{}, errors.New("is not a public key in base64 or PEM")
	}
	return KeyText.parse(secret)
}

func isShared(algorithm string) bool { return slices.Contains(sharedAlgorithms, algorithm) }

func (c *jwtVerifier) verify(r *request, keys []key) error {
	text := c.read(r)
	if kind, rest, _ := strings.Cut(text, " "); strings.EqualFold(kind, "Bearer") {
		text = strings.TrimSpace(rest)
	}
	if text == "" {
		return absentError(c.Place.String())
	}
	if len(text) > maxTokenBytes {
		return fmt.Errorf("malformed %s: a JWT may have %d KiB at most", c.Place, maxTokenBytes>>10)
	}
	if c.verified != nil {
		if verified, ok := c.verified.Get(text); ok && time.Since(verified.at) < reverifyAfter {
			return c.checkClaims(verified.claims, r)
		}
	}
	claims := jwt.MapClaims{}
	var refusal error
	token, err := c.parser.ParseWithClaims(text, claims, func(token *jwt.Token) (any, error) {
		// The claims are checked first, so that a token meant for someone else causes no fetch.
		var set jwt.VerificationKeySet
		if refusal = c.checkClaims(claims, r); refusal == nil {
			set.Keys, refusal = c.keysFor(token, keys, r.req)
		}
		return set, refusal
	})
	switch {
	case err == nil:
		c.remember(token, claims)
		return nil
	case refusal != nil:
		return refusal
	case errors.Is(err, jwt.ErrTokenMalformed) || token == nil:
		return fmt.Errorf("malformed %s: want a JWT", c.Place)
	case token.Method == nil || !slices.Contains(c.Algorithms, token.Method.Alg()):
		return fmt.Errorf("wrong algorithm: the token has %.20q, and the source takes %s", scalarText(token.Header["alg"]), strings.Join(c.Algorithms, ", "))
	case c.keys != nil:
		return errors.New("wrong signature: the token was not made with the provider's key")
	default:
		return wrongSecret("the token in "+c.Place.String(), keys)
	}
}

// remember records that a token was valid, and so that its key is the provider's.
func (c *jwtVerifier) remember(token *jwt.Token, claims jwt.MapClaims) {
	if c.verified != nil {
		c.verified.Add(token.Raw, verifiedToken{claims, time.Now()})
	}
	if remote, ok := c.keys.(*remoteKeys); ok && remote.lookup != "" {
		markKnown(remote.lookupName(token))
	}
}

// keysFor returns the keys that may have signed a token. The library refuses one that does not suit the token's algorithm.
func (c *jwtVerifier) keysFor(token *jwt.Token, own []key, req *webhook.Request) (found []jwt.VerificationKey, err error) {
	if token.Header["crit"] != nil {
		return nil, errors.New("malformed token: it has critical extensions")
	}
	if c.keys != nil {
		return c.keys.find(token, own, req)
	}
	for _, k := range own {
		if k.public != nil {
			found = append(found, k.public)
		} else {
			found = append(found, k.bytes)
		}
	}
	return found, nil
}

func (c *jwtVerifier) checkClaims(claims jwt.MapClaims, r *request) error {
	// A claim of the wrong type reads as empty, and so matches nothing.
	if issuer, _ := claims.GetIssuer(); c.Issuers != nil && !slices.Contains(c.Issuers, issuer) {
		return fmt.Errorf("wrong issuer: the token is from %.200q", issuer)
	}
	if audience, _ := claims.GetAudience(); c.Audience != "" && !slices.Contains(audience, c.Audience) {
		return fmt.Errorf("wrong audience: the token is for %.200q", strings.Join(audience, ", "))
	}
	for name, want := range c.Claims {
		if got := claim(claims, name); got != want {
			return fmt.Errorf("wrong claim: the token's %s is %.200q", name, got)
		}
	}
	arrival := func() time.Time { return r.req.ReceivedAt }
	if err := jwt.NewValidator(jwt.WithTimeFunc(arrival), jwt.WithLeeway(clockSkew)).Validate(claims); err != nil {
		return fmt.Errorf("timestamp out of range: %w", err)
	}
	if c.age != nil {
		seconds, _, _ := strings.Cut(claim(claims, "iat"), ".")
		if err := c.age.checkAge(seconds, r.req.ReceivedAt); err != nil {
			return err
		}
	}
	if c.BodyHash != "" && !encodesSum(claim(claims, c.BodyHash), bodyHash(r)) {
		return fmt.Errorf("the body does not match its signed hash in the claim %s", c.BodyHash)
	}
	return nil
}

// claim returns the value of the first claim in names that the token has. The names are separated by |.
func claim(claims map[string]any, names string) string {
	for name := range strings.SplitSeq(names, "|") {
		// The whole name is tried before the dotted path, since a claim's name may be a URL.
		if value := cmp.Or(scalarText(claims[name]), scalarText(valueAt(claims, name))); value != "" {
			return value
		}
	}
	return ""
}

func (c *jwtVerifier) caveat() string {
	switch {
	case c.isCredential():
		return Token{Place: c.Place}.caveat()
	case c.MaxAge > 0:
		return "the token keeps its first timestamp: a service that limits its age will refuse a late attempt"
	}
	return ""
}
