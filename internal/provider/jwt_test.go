package provider_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/provider"
	"relay/internal/testenv/keytest"
	"relay/internal/webhook"
)

type claims map[string]any

// mint signs with another library than the one that verifies.
func mint(t testing.TB, algorithm jose.SignatureAlgorithm, key any, header map[jose.HeaderKey]any, changes claims) string {
	t.Helper()
	all := claims{"iss": "https://issuer.example", "aud": "relay", "email": "push@example.com", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, changes)
	text, err := json.Marshal(all)
	require.NoError(t, err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, &jose.SignerOptions{ExtraHeaders: header})
	require.NoError(t, err)
	signature, err := signer.Sign(text)
	require.NoError(t, err)
	token, err := signature.CompactSerialize()
	require.NoError(t, err)
	return token
}

func kid(id string) map[jose.HeaderKey]any { return map[jose.HeaderKey]any{"kid": id} }

func bearing(token string) *webhook.Request { return post("{}", "Authorization: Bearer "+token) }

func jwksSource(t testing.TB, server *keytest.Server, more string) *provider.Provider {
	return written(t, fmt.Sprintf(`verify: {jwt: {jwks: "%s/jwks", issuer: "https://issuer.example", audience: relay, claims: {email: push@example.com}%s}}`, server.URL, more))
}

func TestTokensThatAreNotOursAreRefusedWithNoFetch(t *testing.T) {
	t.Parallel()
	server := serveKey(t, "rsa")
	p, key := jwksSource(t, server, ", algorithms: RS256"), server.Identity().Key
	with := func(changes claims) string { return mint(t, jose.RS256, key, kid(keytest.KeyID), changes) }
	encode := base64.RawURLEncoding.EncodeToString
	unsigned := func(algorithm string) string {
		return encode([]byte(`{"alg":"`+algorithm+`"}`)) + "." + encode([]byte(`{"iss":"https://issuer.example","aud":"relay","email":"push@example.com"}`)) + "."
	}
	for token, reason := range map[string]string{
		unsigned("none"): `wrong algorithm: the token has "none"`,
		unsigned("nOnE"): "wrong algorithm",
		mint(t, jose.HS256, []byte(keytest.PublicPEM(key)), kid(keytest.KeyID), nil): `the token has "HS256"`,
		mint(t, jose.PS256, key, kid(keytest.KeyID), nil):                            `the token has "PS256"`,
		with(claims{"aud": "another"}):                                               `wrong audience: the token is for "another"`,
		with(claims{"aud": nil}):                                                     "wrong audience",
		with(claims{"iss": "https://issuer.example.net"}):                            "wrong issuer",
		with(claims{"iss": []string{"https://issuer.example"}}):                      "wrong issuer",
		with(claims{"email": "stranger@example.com"}):                                "wrong claim",
		with(claims{"exp": time.Now().Add(-time.Hour).Unix()}):                       "expired",
		with(claims{"exp": "never"}):                                                 "timestamp",
		with(claims{"nbf": time.Now().Add(time.Hour).Unix()}):                        "not valid yet",
		mint(t, jose.RS256, key, map[jose.HeaderKey]any{"crit": []string{"x"}}, nil): "critical",
		"a.b": "malformed header Authorization",
	} {
		require.ErrorContains(t, verify(t, p, bearing(token)), reason)
	}
	for _, algorithm := range []string{"none", "HS256"} {
		require.ErrorContains(t, verify(t, jwksSource(t, server, ""), bearing(unsigned(algorithm))), "wrong algorithm", "by default too")
	}
	require.Empty(t, server.Calls())

	req := bearing(with(claims{"aud": []string{"other", "relay"}}))
	require.NoError(t, verify(t, p, req))
	req.ReceivedAt = req.ReceivedAt.Add(2 * time.Hour)
	require.ErrorContains(t, verify(t, p, req), "expired", "a token that was good before")
}

func TestAHugeTokenIsNotDecoded(t *testing.T) {
	t.Parallel()
	secret := strings.Repeat("k", 32)
	p := written(t, "verify: {jwt: {field: token}}, secret: "+secret)
	padded := func(size int) *webhook.Request {
		return post(`{"token":"` + mint(t, jose.HS256, []byte(secret), nil, claims{"padding": strings.Repeat("a", size)}) + `"}`)
	}
	require.NoError(t, verify(t, p, padded(128<<10)))
	require.ErrorContains(t, verify(t, p, padded(256<<10)), "256 KiB at most")
}

func TestAKeySetIsFetchedOnceAndAgainForANewKey(t *testing.T) {
	t.Parallel()
	server, elsewhere := serveKey(t, "ecdsa"), serveKey(t, "ecdsa")
	p, old := jwksSource(t, server, ""), server.Identity().Key
	require.NoError(t, verify(t, p, bearing(mint(t, jose.ES256, old, kid(keytest.KeyID), nil))))
	var group sync.WaitGroup
	for i := range 20 {
		req := bearing(mint(t, jose.ES256, old, kid(keytest.KeyID), claims{"n": i}))
		group.Go(func() {
			_, err := p.Admit(req, read(t, req), base)
			assert.NoError(t, err)
			assert.Empty(t, req.Header.Get("Authorization"), "the token would be good for any body")
		})
	}
	group.Wait()
	forged := mint(t, jose.ES256, elsewhere.Identity().Key, map[jose.HeaderKey]any{"kid": keytest.KeyID, "jku": elsewhere.URL + "/jwks"}, nil)
	require.ErrorContains(t, verify(t, p, bearing(forged)), "wrong signature")
	require.Len(t, server.Calls(), 1)
	require.Empty(t, elsewhere.Calls())

	server.Rotate("key-2", keytest.NewKey("ed25519"))
	current := func(n int) *webhook.Request {
		return bearing(mint(t, jose.EdDSA, server.Identity().Key, kid("key-2"), claims{"n": n}))
	}
	require.NoError(t, verify(t, p, current(1)))
	require.ErrorContains(t, verify(t, p, bearing(mint(t, jose.ES256, old, kid(keytest.KeyID), nil))), "has no current key")

	began := time.Now()
	for i := range 100 {
		require.Error(t, verify(t, p, bearing(mint(t, jose.ES256, old, kid(strconv.Itoa(i)), nil))))
	}
	require.LessOrEqual(t, len(server.Calls()), 15+int(time.Since(began).Seconds()), "made-up names cause few fetches")
	require.NoError(t, verify(t, p, current(2)))
}

func TestAKeyThatCannotBeFetchedAsksForARetry(t *testing.T) {
	t.Parallel()
	server, elsewhere := serveKey(t, "ecdsa"), serveKey(t, "ecdsa")
	p := jwksSource(t, server, "")
	req := bearing(mint(t, jose.ES256, server.Identity().Key, kid(keytest.KeyID), nil))
	for reason, handler := range map[string]http.HandlerFunc{
		"it answered 404":     http.NotFound,
		"it answered 302":     http.RedirectHandler(elsewhere.URL+"/jwks", http.StatusFound).ServeHTTP,
		"holds no public key": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"keys":[{"kty":"oct","k":"c2VjcmV0"}]}`) },
		"too large":           func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 1<<20)) },
	} {
		server.Instead(handler)
		err := verify(t, p, req)
		require.ErrorIs(t, err, provider.ErrUnavailable)
		require.ErrorContains(t, err, reason)
	}
	require.Empty(t, elsewhere.Calls())
	server.Instead(nil)
	require.NoError(t, verify(t, p, req))
}

func TestATokenUnderTheSourcesSecret(t *testing.T) {
	t.Parallel()
	const body = `{"state":"ready"}`
	netlify := func(key, body string) *webhook.Request {
		token := mint(t, jose.HS256, []byte(key), nil, claims{"iss": "netlify", "sha256": fmt.Sprintf("%x", sha256.Sum256([]byte(`{"state":"ready"}`)))})
		return post(body, "X-Webhook-Signature: "+token)
	}
	p := named(t, "netlify", otherSecret, secret)
	req := netlify(secret, body)
	require.NoError(t, verify(t, p, req))
	require.Contains(t, p.Forward(req, base, req.Method, service, time.Now()), "X-Webhook-Signature")
	require.ErrorContains(t, verify(t, p, netlify(secret, body+" ")), "does not match its signed hash")
	require.ErrorContains(t, verify(t, p, netlify(secret+"x", body)), "wrong secret")

	key := keytest.NewKey("rsa")
	p = written(t, "verify: {jwt: {max_age: 5m}}, secret: "+strconv.Quote(keytest.PublicPEM(key)))
	issued := func(ago time.Duration) claims { return claims{"iat": time.Now().Add(-ago).Unix()} }
	require.NoError(t, verify(t, p, bearing(mint(t, jose.PS384, key, nil, issued(0)))))
	require.ErrorContains(t, verify(t, p, bearing(mint(t, jose.RS256, key, nil, issued(time.Hour)))), "too old")
	require.ErrorContains(t, verify(t, p, bearing(mint(t, jose.RS256, key, nil, nil))), "malformed timestamp")
	require.ErrorContains(t, verify(t, p, bearing(mint(t, jose.HS256, []byte(keytest.PublicPEM(key)), nil, issued(0)))), "wrong secret",
		"a public key is no shared secret")
}

func TestAKeyThatIsLookedUpByName(t *testing.T) {
	t.Parallel()
	server := serveKey(t, "ecdsa")
	p := written(t, fmt.Sprintf(`secret: 'api"key', verify: {jwt: {lookup: {url: "%s/lookup", body: '{"secret":"{secret}","key_id":"{kid}"}'}}}`, server.URL))
	with := func(id string) error {
		return verify(t, p, bearing(mint(t, jose.ES256, server.Identity().Key, kid(id), nil)))
	}
	require.NoError(t, with(keytest.KeyID))
	require.NoError(t, with(keytest.KeyID))
	require.ErrorContains(t, with(`{secret}","x":"`), "has no current key")
	require.Equal(t, []string{
		`/lookup{"secret":"api\"key","key_id":"key-1"}`, `/lookup{"secret":"api\"key","key_id":"{secret}\",\"x\":\""}`,
	}, server.Calls())

	server.Instead(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		jwk, _ := json.Marshal(jose.JSONWebKey{Key: server.Identity().Key.Public(), KeyID: "retired"})
		fmt.Fprintf(w, `{"key":{"expired_at":1700000000,%s}`, jwk[1:])
	}))
	require.ErrorContains(t, with("retired"), "has no current key")
}

func TestStrangersCannotStarveAKeyThatWasLookedUpBefore(t *testing.T) {
	t.Parallel()
	server := serveKey(t, "ecdsa")
	source := fmt.Sprintf(`secret: key, verify: {jwt: {lookup: {url: "%s/lookup", body: '{"key_id":"{kid}"}'}}}`, server.URL)
	with := func(p *provider.Provider, id string) error {
		return verify(t, p, bearing(mint(t, jose.ES256, server.Identity().Key, kid(id), nil)))
	}
	require.NoError(t, with(written(t, source), keytest.KeyID))
	reloaded := written(t, source)
	for i := 0; !errors.Is(with(reloaded, strconv.Itoa(i)), provider.ErrUnavailable); i++ {
		require.Less(t, i, 1000, "the limit is never reached")
	}
	require.NoError(t, with(reloaded, keytest.KeyID))
}

func TestApplesCertificatesMustLeadToItsRootAndBeForNotifications(t *testing.T) {
	t.Parallel()
	forReceipts, forDevelopers := []int{1, 2, 840, 113635, 100, 6, 11, 1}, []int{1, 2, 840, 113635, 100, 6, 2, 1}
	issue := func(issuer *keytest.Issued, oids ...[]int) *keytest.Issued {
		return keytest.Issue(keytest.NewKey("ecdsa"), issuer, oids...)
	}
	root, ownRoot := issue(nil), issue(nil)
	p := written(t, "provider: app-store, params: {bundle_id: com.example.shop}, secret: "+strconv.Quote(root.PEM()))
	ours := claims{"bundleId": "com.example.shop", "environment": "Production"}
	notify := func(data claims, chain ...*keytest.Issued) *webhook.Request {
		var x5c [][]byte
		for _, certificate := range chain {
			x5c = append(x5c, certificate.Raw)
		}
		return post(`{"signedPayload":"` + mint(t, jose.ES256, chain[0].Key, map[jose.HeaderKey]any{"x5c": x5c}, claims{"summary": data, "exp": time.Now().Add(99 * time.Hour).Unix()}) + `"}`)
	}
	middle, ownMiddle, unmarked := issue(root, forDevelopers), issue(ownRoot, forDevelopers), issue(root)
	leaf := issue(middle, forReceipts)
	require.NoError(t, verify(t, p, notify(ours, leaf, middle, root)))

	late := notify(ours, leaf, middle, root)
	late.ReceivedAt = late.ReceivedAt.Add(48 * time.Hour)
	for _, req := range []*webhook.Request{
		late, notify(ours, issue(ownMiddle, forReceipts), ownMiddle, ownRoot),
		notify(ours, issue(middle), middle, root), notify(ours, issue(unmarked, forReceipts), unmarked, root),
	} {
		require.ErrorContains(t, verify(t, p, req), "wrong certificate")
	}
	stolen := &keytest.Issued{Certificate: leaf.Certificate, Key: ownRoot.Key}
	require.ErrorContains(t, verify(t, p, notify(ours, stolen, middle, root)), "wrong signature")
	require.ErrorContains(t, verify(t, p, notify(claims{"bundleId": "com.example.other", "environment": "Production"}, leaf, middle, root)), "wrong claim")
	require.ErrorContains(t, verify(t, p, notify(claims{"bundleId": "com.example.shop", "environment": "Sandbox"}, leaf, middle, root)), "wrong claim")
}

func TestAJWKIsNotTakenForASharedSecret(t *testing.T) {
	t.Parallel()
	_, err := parseSource(`verify: {jwt: {}}, secret: '{"kty":"OKP","crv":"Ed25519","x":"11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}'`)
	require.ErrorContains(t, err, "is not a public key in base64 or PEM")
}

func TestARawEd25519KeyIsNeverTakenForASharedSecret(t *testing.T) {
	t.Parallel()
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	for _, raw := range []string{hex.EncodeToString(public), base64.StdEncoding.EncodeToString(public), base64.RawURLEncoding.EncodeToString(public)} {
		_, err := parseSource("verify: {jwt: {}}, secret: " + strconv.Quote(raw))
		require.ErrorContains(t, err, "algorithms: EdDSA or algorithms: HS256")

		byKey, bySecret := bearing(mint(t, jose.EdDSA, private, nil, nil)), bearing(mint(t, jose.HS256, []byte(raw), nil, nil))
		p := written(t, "verify: {jwt: {algorithms: EdDSA}}, secret: "+strconv.Quote(raw))
		require.NoError(t, verify(t, p, byKey))
		require.ErrorContains(t, verify(t, p, bySecret), "wrong algorithm")
		require.NoError(t, verify(t, written(t, "verify: {jwt: {algorithms: HS256}}, secret: "+strconv.Quote(raw)), bySecret))
		for _, preset := range []string{"livekit", "netlify", "qstash", "vonage"} {
			named(t, preset, webhook.Secret(raw))
		}
	}
}
