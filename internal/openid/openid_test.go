package openid_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"relay/internal/auth"
	"relay/internal/openid"
)

type object = map[string]any

// issuer signs whatever claims a test gives it, as no real provider would.
type issuer struct {
	*httptest.Server
	client *openid.Client
	down   atomic.Bool
	// signer signs the next ID token, which has claims. userInfo answers for the same person.
	signer           *ecdsa.PrivateKey
	claims, userInfo object
	challenge        string
}

func newKey(t *testing.T) *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	return key
}

func newIssuer(t *testing.T) *issuer {
	t.Parallel()
	i, mux := &issuer{signer: newKey(t)}, http.NewServeMux()
	answer := func(pattern string, body func(*http.Request) (int, object)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			status, value := body(r)
			if i.down.Load() {
				status, value = http.StatusServiceUnavailable, nil
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			assert.NoError(t, json.NewEncoder(w).Encode(value))
		})
	}
	mux.Handle("/keys", &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: i.signer.Public(), KeyID: "k", Algorithm: oidc.ES256}}})
	answer("/.well-known/openid-configuration", func(*http.Request) (int, object) {
		return http.StatusOK, object{
			"issuer": i.URL, "authorization_endpoint": i.URL + "/auth", "token_endpoint": i.URL + "/token", "jwks_uri": i.URL + "/keys",
			"userinfo_endpoint": i.URL + "/me", "id_token_signing_alg_values_supported": []string{oidc.ES256},
		}
	})
	answer("/token", func(r *http.Request) (int, object) {
		if oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != i.challenge {
			return http.StatusBadRequest, object{"error": "invalid_grant"}
		}
		text, err := json.Marshal(i.claims)
		assert.NoError(t, err)
		return http.StatusOK, object{"access_token": "a", "token_type": "Bearer", "id_token": oidctest.SignIDToken(i.signer, "k", oidc.ES256, string(text))}
	})
	answer("/me", func(*http.Request) (int, object) { return http.StatusOK, i.userInfo })
	i.Server = httptest.NewServer(mux)
	t.Cleanup(i.Close)
	config, err := openid.NewConfig(i.URL, "relay", "secret", []string{"viewer=staff,admin=Kim@example.com", "operator=cn=ops,dc=example", "operator=group:ops@example.com"})
	require.NoError(t, err)
	i.client = openid.New(config)
	return i
}

func (i *issuer) begin(t *testing.T, claims, userInfo object) (openid.Flow, url.Values) {
	flow := openid.NewFlow("https://relay.example/back")
	page, err := i.client.URL(t.Context(), flow)
	require.NoError(t, err)
	asked, err := url.Parse(page)
	require.NoError(t, err)
	assert.Equal(t, "openid email profile", asked.Query().Get("scope"))
	i.challenge = asked.Query().Get("code_challenge")
	i.claims = object{"iss": i.URL, "aud": "relay", "sub": "u1", "exp": time.Now().Add(time.Hour).Unix(), "nonce": asked.Query().Get("nonce")}
	i.userInfo = object{"sub": "u1"}
	maps.Copy(i.claims, claims)
	maps.Copy(i.userInfo, userInfo)
	return flow, url.Values{"state": {asked.Query().Get("state")}, "code": {"c"}}
}

func TestRoles(t *testing.T) {
	i := newIssuer(t)
	for name, c := range map[string]struct {
		claims, userInfo object
		name             string
		role             auth.Role
	}{
		"a group":                  {object{"groups": []string{"x", "staff"}, "preferred_username": "kim"}, nil, "kim (u1)", auth.Viewer},
		"one group, as a string":   {object{"groups": "cn=ops,dc=example"}, nil, "u1", auth.Operator},
		"a group like an address":  {object{"groups": "ops@example.com"}, nil, "u1", auth.Operator},
		"the highest role":         {object{"groups": "staff", "email": "KIM@example.com", "email_verified": true}, nil, "kim@example.com", auth.Admin},
		"claims only in UserInfo":  {nil, object{"email": "kim@example.com", "email_verified": "true"}, "kim@example.com", auth.Admin},
		"one of several audiences": {object{"groups": "staff", "aud": []string{"relay", "api"}, "azp": "relay"}, nil, "u1", auth.Viewer},

		"no claims":                      {object{"groups": nil}, nil, "u1", ""},
		"another group":                  {object{"groups": []string{"Staff", ""}}, nil, "u1", ""},
		"an unverified address":          {object{"email": "kim@example.com", "email_verified": false}, nil, "u1", ""},
		"an address, and no more":        {object{"email": "kim@example.com"}, nil, "u1", ""},
		"another address was verified":   {object{"email": "kim@example.com"}, object{"email_verified": true}, "u1", ""},
		"a look-alike address":           {object{"email": "\u212aim@example.com", "email_verified": true}, nil, "\u212aim@example.com", ""},
		"a group named after an address": {object{"groups": "kim@example.com"}, nil, "u1", ""},
		"UserInfo of somebody else":      {nil, object{"sub": "u2", "groups": "staff"}, "u1", ""},
	} {
		flow, answer := i.begin(t, c.claims, c.userInfo)
		actor, err := i.client.Finish(t.Context(), flow, answer)
		assert.Equal(t, c.role == "", err != nil, "%s: %v", name, err)
		assert.Equal(t, c.name, actor.Name, name)
		assert.Equal(t, c.role, actor.Role, name)
		assert.Equal(t, c.role != "", i.client.Upholds(actor), name)
		assert.False(t, openid.Config{Issuer: "https://other.example", Grants: i.client.Grants}.Upholds(actor), name)
	}
}

func TestRefusals(t *testing.T) {
	i := newIssuer(t)
	refused := func(want string, flow openid.Flow, answer url.Values) {
		t.Helper()
		actor, err := i.client.Finish(t.Context(), flow, answer)
		var refusal *openid.Refusal
		require.ErrorAs(t, err, &refusal, want)
		assert.ErrorContains(t, errors.Join(refusal, refusal.Cause), want)
		assert.Zero(t, actor)
	}
	for want, claims := range map[string]object{
		"expected audience":    {"aud": "other"},
		"another client":       {"aud": []string{"relay", "other"}},
		"to another client":    {"azp": "other"},
		"a different provider": {"iss": "https://other.example"},
		"expired":              {"exp": 1},
		"nonce":                {"nonce": ""},
		"no subject":           {"sub": ""},
	} {
		claims["groups"] = "staff"
		flow, answer := i.begin(t, claims, nil)
		refused(want, flow, answer)
	}

	flow, answer := i.begin(t, object{"groups": "staff"}, nil)
	other := openid.NewFlow(flow.RedirectURL)
	refused("did not start in this browser", other, answer)
	refused("did not start in this browser", openid.Flow{}, url.Values{"state": {openid.Flow{}.State()}, "code": {"c"}})
	refused("(invalid_grant)", other, url.Values{"state": {other.State()}, "code": answer["code"]})
	refused("(access_denied)", flow, url.Values{"state": answer["state"], "error": {"access_denied"}})
	i.signer = newKey(t)
	refused("signature", flow, answer)
}

func TestAProviderThatComesBackIsUsed(t *testing.T) {
	i := newIssuer(t)
	i.down.Store(true)
	assert.ErrorContains(t, i.client.Check(t.Context()), "503")
	i.down.Store(false)
	assert.NoError(t, i.client.Check(t.Context()))
	assert.ErrorContains(t, openid.New(openid.Config{Issuer: i.URL + "/"}).Check(t.Context()), "must be exactly that")
}

func TestARedirectIsCheckedLikeTheIssuer(t *testing.T) {
	i := newIssuer(t)
	// The only address on this machine that counts as unprotected is one with a user.
	for want, origin := range map[string]string{
		"not an https:// URL":  "http://user@" + i.Listener.Addr().String(),
		"redirects too often":  "",
		"must be exactly that": i.URL,
	} {
		front := httptest.NewServer(http.RedirectHandler(origin+"/.well-known/openid-configuration", http.StatusTemporaryRedirect))
		assert.ErrorContains(t, openid.New(openid.Config{Issuer: front.URL}).Check(t.Context()), want)
		front.Close()
	}
}

func TestSettings(t *testing.T) {
	t.Parallel()
	const good = "https://login.example"
	for want, given := range map[string][2]string{
		"needs both":       {"", "admin=a"},
		"give an https://": {"http://login.example", "admin=a"},
		"without a query":  {good + "?tenant=a", "admin=a"},
		"leave out":        {good + "/.well-known/openid-configuration", "admin=a"},
		"nobody could":     {good, ""},
		"where ROLE is":    {good, "root=a"},
		"write ROLE=GROUP": {good, "admin="},
		"no wildcards":     {good, "admin=*@example.com"},
		"of its own":       {good, "admin=a@example.com,b@example.com"},
	} {
		_, err := openid.NewConfig(given[0], "relay", "", []string{given[1]})
		assert.ErrorContains(t, err, want)
	}
}
