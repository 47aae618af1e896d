package dashboard_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/auth"
	"relay/internal/service"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

// as returns the site in the browser of somebody with a new key.
func (s *site) as(role auth.Role, sources ...string) *site {
	var key service.Key
	require.NoError(s.t, s.api.Call(s.t.Context(), http.MethodPost, "/keys", service.NewKey{Name: "the-" + string(role), Role: role, Sources: sources}, &key))
	theirs := *s
	theirs.cookie = s.signIn("token", key.Token).Cookies()[0]
	return &theirs
}

func TestCurlIsOfferedOnlyWhereItCanBeHad(t *testing.T) {
	t.Parallel()
	s := signedIn(t, testenv.SQLite(t), `
sources: {shop: {verify: none, id: .id, redact: [.email]}}
destinations: {signed: {url: "`+relaytest.NewService(t).URL+`", sign: netlify, secret: a-secret-of-some-length}}
rules: [{name: all, source: shop, to: signed}]`)
	s.post(`{"id":"o1","email":"zelda@hyrule.example"}`)
	s.post(`{"id":"o2"}`)
	operator := s.as(auth.Operator)
	require.Contains(t, s.page("/show?id=o1"), "Copy as curl")
	require.NotContains(t, operator.page("/show?id=o1"), "Copy as curl")
	require.Contains(t, operator.page("/show?id=o2"), "Copy as curl")

	s.reload(quietRules)
	require.NotContains(t, s.page("/show?id=o2"), "Copy as curl")
}

func TestAnEventsLinksOutliveItsRules(t *testing.T) {
	t.Parallel()
	s := signedIn(t, testenv.SQLite(t), ordersRules(relaytest.NewService(t), "."))
	s.post(`{"id":"o1"}`)
	s.await("delivered", 1)
	own := s.as(auth.Operator, "shop")
	s.reload("sources: {mall: {verify: none, id: .id}}")
	for _, reader := range []*site{s, own} {
		require.Contains(t, reader.page("/sources/shop"), `href="/requests?source=shop"`)
		require.Contains(t, reader.page("/destinations/orders"), `href="/deliveries?destination=orders"`)
	}

	other := s.as(auth.Viewer, "mall")
	require.Equal(t, http.StatusNotFound, other.send(http.MethodGet, "/destinations/orders", nil, nil).StatusCode)
	require.Contains(t, other.page("/"), "None of your sources has had a webhook")
}

func TestATimelineSaysThatADeliveryWaitsForAWorker(t *testing.T) {
	t.Parallel()
	s := signedIn(t, testenv.SQLite(t), quietRules+`
destinations: {worker: {pull: {token: a-long-worker-token-0123456789}}}
rules: [{name: all, source: shop, to: worker}]`)
	s.post(`{"id":"o1"}`)
	require.Regexp(t, `(?s)Next attempt on worker.*once a worker pulls`, s.page("/show?id=o1"))
	require.NotContains(t, s.page("/show?id=o1"), "Retry now")
}

func TestASharedDestinationCountsOnlyYourOwnAndSaysSo(t *testing.T) {
	t.Parallel()
	s := signedIn(t, testenv.SQLite(t), `
sources: {shop: {verify: none, id: .id}, mall: {verify: none, id: .id}}
rules: [{name: all, source: [shop, mall], to: "http://127.0.0.1:9/"}]`)
	s.send(http.MethodPost, "/destinations/all/pause", nil, nil)
	s.post(`{"id":"o1"}`)
	require.Contains(t, s.as(auth.Viewer, "mall").page("/"), "Nothing waits from your sources")
}

func TestABadAuditFilterIsNotAnEmptyTrail(t *testing.T) {
	t.Parallel()
	require.NotContains(t, signedIn(t, testenv.SQLite(t), quietRules).page("/audit?since=banana"), "No entries match")
}
