package admin_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/audit"
	"relay/internal/health"
	"relay/internal/history"
	"relay/internal/replay"
	"relay/internal/service"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

func TestRevokingEndsSessionsAndLinksOnEveryNode(t *testing.T) {
	t.Parallel()
	dsn := testenv.Postgres(t)
	first, second := team{start(t, dsn, quietRules)}, start(t, dsn, quietRules)
	ann := first.member("ann", viewer)
	ann.signIn()
	unused := ann.link()
	ann.api = second
	page, _ := ann.browse("GET /events", "")
	require.Equal(t, http.StatusOK, page.StatusCode)

	first.call(200, "DELETE /keys/ann", "")
	first.member("ann", administrator) // the name alone brings nothing back
	status, _ := ann.ask("GET /events", "")
	assert.Equal(t, http.StatusUnauthorized, status)
	page, _ = ann.browse("GET /events", "")
	assert.Equal(t, http.StatusSeeOther, page.StatusCode)
	page, _ = ann.browse("POST "+service.SignInPath, url.Values{"link": {unused}}.Encode())
	assert.Equal(t, http.StatusForbidden, page.StatusCode)
}

func TestAKeyAndItsSessionExpireTogether(t *testing.T) {
	t.Parallel()
	dsn := testenv.SQLite(t)
	a := start(t, dsn, quietRules)
	key := decode[service.Key](t, a.call(200, "POST /keys", `{"name":"ann","role":"viewer","expires":"5m"}`))
	ann := &member{api: a, token: key.Token}
	assert.True(t, key.ExpiresAt.Equal(decode[service.Link](t, ann.must("POST /sign-in-links", "")).ExpiresAt))
	ann.signIn()
	database := testenv.SQL(t, dsn)
	var outliving int
	require.NoError(t, database.QueryRow(`SELECT count(*) FROM sign_ins s, api_keys k WHERE s.expires_at <> k.expires_at`).Scan(&outliving))
	assert.Zero(t, outliving)

	_, err := database.Exec(`UPDATE api_keys SET expires_at = 1`)
	require.NoError(t, err)
	status, _ := ann.ask("GET /events", "")
	assert.Equal(t, http.StatusUnauthorized, status)
	assert.NotContains(t, a.call(200, "GET /keys", ""), key.Token)
}

func TestRevokingEndsACallUnderWayWhileDeliveriesGoOn(t *testing.T) {
	t.Parallel()
	app := relaytest.NewService(t)
	a := team{start(t, testenv.SQLite(t), `
sources: {shop: {verify: none, id: ., split: '.[]'}}
rules: [{name: orders, source: shop, when: '. == 0', to: "`+app.URL+`"}]`)}

	for n := range 100 {
		a.post("shop", fmt.Sprint("[", n+2, "]"))
	}
	ann, ended := a.member("ann", operator), make(chan int)
	// Each of the events takes this condition its whole second.
	go func() {
		status, _ := ann.ask("POST /jobs/preview", `{"verb":"replay","current_rules":true,"filter":{"where":"until(false; .)"}}`)
		ended <- status
	}()
	a.post("shop", "[0]")
	app.Await(1)
	a.member("bob", viewer).must("GET /events?where=.==0&limit=1", "")
	a.call(200, "DELETE /keys/ann", "")
	assert.Equal(t, http.StatusUnauthorized, <-ended)
}

func TestBadKeys(t *testing.T) {
	t.Parallel()
	a := team{start(t, testenv.SQLite(t), quietRules)}
	ann := a.member("ann", viewer)
	for body, want := range map[string]string{
		`{"name":"ann","role":"admin"}`:                      "already",
		`{"name":"admin token","role":"admin"}`:              "letters",
		`{"name":"` + ann.token + `","role":"admin"}`:        "cannot be a name",
		`{"name":"bob"}`:                                     "viewer, operator or admin",
		`{"name":"bob","role":"viewer","sources":["shopp"]}`: "shop",
		`{"name":"bob","role":"viewer","sources":[""]}`:      "no source",
		`{"name":"bob","role":"viewer","sources":["relay"]}`: "alerts",
		`{"name":"bob","role":"viewer","expires":"soon"}`:    "duration",
	} {
		assert.Contains(t, a.call(400, "POST /keys", body), want)
	}
	a.call(404, "DELETE /keys/bob", "")
	a.call(404, "DELETE /keys/%00", "")
	assert.Len(t, a.trail("action=key.create"), 1)
	assert.Empty(t, a.trail("action=key.revoke"))
}

func TestALimitedKeyCountsAndActsOnItsSourcesAlone(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		a := startTeam(t, dsn)
		metrics := func(token string) int {
			status, _ := a.send(http.MethodGet, a.server.AdminURL+"/metrics", "Bearer "+token, "")
			return status
		}
		scraper := a.member("prometheus", viewer)
		assert.Equal(t, http.StatusOK, metrics(""))
		ann := a.member("ann", administrator, "shop", "mall")
		assert.Equal(t, []int{401, 403, 200, 200}, []int{metrics(""), metrics(ann.token), metrics(scraper.token), metrics(relaytest.Token)})

		status := decode[health.Status](t, ann.must("GET /status", ""))
		require.Len(t, status.Destinations, 2)
		assert.Empty(t, status.Nodes)
		for _, d := range status.Destinations {
			assert.EqualValues(t, 1, d.Failed, d.Name)
			assert.Equal(t, d.Name == "common", d.Shared)
		}
		require.Len(t, status.Concerns, 2)
		for _, c := range status.Concerns {
			assert.Equal(t, "1 delivery to "+c.Name+" failed", c.Title)
		}
		for _, cause := range decode[history.Causes](t, ann.must("GET /causes", "")).Items {
			assert.EqualValues(t, 1, cause.Count)
		}
		relaytest.Until(t, "the counts for charts", func() bool { return decode[history.Traffic](t, a.call(200, "GET /traffic", "")).Total.Failed == 6 })
		total := decode[history.Traffic](t, ann.must("GET /traffic", "")).Total
		assert.Equal(t, []int64{1, 0, 1}, []int64{total.Accepted, total.Rejected, total.Failed})

		// Another's preview does not widen an action.
		everything := decode[replay.Preview](t, a.admin().must("POST /jobs/preview", `{"verb":"discard","failed":true}`))
		assert.Equal(t, replay.Counts{replay.Discarded: 2}, ann.finish(fmt.Sprintf(`{"verb":"discard","failed":true,"through":%d}`, everything.Through)).Counts)
		assert.EqualValues(t, 1, ann.finish(`{"verb":"erase","ids":["order-1"]}`).Counts[replay.ErasedEvents])
		assert.Zero(t, ann.finish(`{"verb":"erase","filter":{"where":"true"}}`).Counts.Acting())
		assert.Len(t, rows[history.Delivery](a.admin(), "/deliveries?status=failed&source=zebra&text=zebra"), 4)
		assert.Empty(t, decode[health.Status](t, ann.must("GET /status", "")).Concerns)

		a.call(200, "DELETE /keys/ann", "")
		assert.Equal(t, http.StatusOK, metrics(""))
	})
}

func TestThePlaygroundKeepsACatchTokenFromViewers(t *testing.T) {
	t.Parallel()
	a := team{start(t, testenv.SQLite(t), quietRules)}
	catch := decode[service.Catch](t, a.call(200, "POST /catches", ""))
	a.send(http.MethodPost, catch.URL, "", `{"type":"hello"}`)
	trial := `{"id":"` + rows[history.Request](a.admin(), "/requests?source="+catch.Name)[0].ID + `"}`
	assert.Contains(t, a.member("ann", operator).must("POST /trials", trial), catch.Token)
	shown := a.member("bob", viewer).must("POST /trials", trial)
	assert.NotContains(t, shown, catch.Token)
	assert.True(t, decode[history.TrialResult](t, shown).Matched, shown)
	assert.Equal(t, audit.CreateCatch, a.trail("target=" + catch.Name)[0].Action)
}
