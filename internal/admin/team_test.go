package admin_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/admin"
	"relay/internal/audit"
	"relay/internal/auth"
	"relay/internal/history"
	"relay/internal/replay"
	"relay/internal/service"
	"relay/internal/testenv/relaytest"
)

// Every name and payload that belongs to the other team has "zebra" in it.
const teamRules = `
sources:
  shop: {verify: none, id: .id, type: .type, redact: [.email]}
  mall: {verify: none, id: .id}
  zebra: {verify: none, id: .id, type: .type}
  zebra-locked: {verify: bearer, secret: a-secret-of-some-length, id: .id}
destinations:
  app: {url: "SERVICE/app"}
  common: {url: "SERVICE/common"}
  zebra-app: {url: "SERVICE/zebra"}
rules:
  - {name: orders, source: shop, to: app, retries: 0}
  - {name: everything, source: [shop, zebra], to: common, retries: 0}
  - {name: zebra-rule, source: zebra, to: zebra-app, retries: 0}`

// A team is a relay whose every delivery has failed: two of the source shop, and four of the source zebra.
type team struct{ *api }

func startTeam(t *testing.T, dsn string) team {
	failing := relaytest.NewService(t)
	failing.Handle(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusConflict)
		_, _ = io.WriteString(w, "no room for "+r.Header.Get("Relay-Event-Id"))
	})
	a := team{start(t, dsn, strings.ReplaceAll(teamRules, "SERVICE", failing.URL))}
	a.post("shop", `{"id":"order-1","type":"paid","email":"zelda@hyrule.example"}`)
	a.post("zebra", `{"id":"zebra-1","type":"zebra.seen"}`)
	a.post("zebra", `{"id":"order-1","type":"zebra.seen"}`)
	a.post("zebra-locked", `{"id":"zebra-2"}`)
	a.awaitFailures(6)
	return a
}

func (a team) post(source, body string) {
	a.send(http.MethodPost, a.server.URL+"/hooks/"+source, "", body)
}

func (a team) awaitFailures(count int) {
	relaytest.Until(a.t, "the deliveries to fail", func() bool { return len(rows[history.Delivery](a.admin(), "/deliveries?status=failed")) == count })
}

// A member calls the API with a token, and the pages with the session that a link of theirs gave.
type member struct {
	*api
	auth.Actor
	token  string
	cookie *http.Cookie
}

func (a team) admin() *member {
	return &member{api: a.api, token: relaytest.Token, Actor: auth.Actor{Name: "admin token", Role: auth.Admin}}
}

func (a team) member(name string, role auth.Role, sources ...string) *member {
	wanted, err := json.Marshal(service.NewKey{Name: name, Role: role, Sources: sources})
	require.NoError(a.t, err)
	key := decode[service.Key](a.t, a.call(200, "POST /keys", string(wanted)))
	return &member{api: a.api, token: key.Token, Actor: auth.Actor{Name: name, Role: role, Sources: sources}}
}

// ask makes a call such as "GET /status" of the API.
func (m *member) ask(call, body string) (status int, answer string) {
	method, target, _ := strings.Cut(call, " ")
	return m.send(method, m.server.AdminURL+admin.Prefix+target, "Bearer "+m.token, body)
}

func (m *member) must(call, body string) string {
	m.t.Helper()
	status, answer := m.ask(call, body)
	require.Equal(m.t, http.StatusOK, status, "%s by %s: %s", call, m.Name, answer)
	return answer
}

func (m *member) link() string {
	return strings.TrimPrefix(decode[service.Link](m.t, m.must("POST /sign-in-links", "")).Path, service.SignInPath+"#")
}

func (m *member) signIn() {
	response, _ := m.browse("POST "+service.SignInPath, url.Values{"link": {m.link()}}.Encode())
	m.cookie = response.Cookies()[0]
}

// browse asks for a page under one name whatever the node, as through a load balancer.
func (m *member) browse(call, form string) (*http.Response, string) {
	method, target, _ := strings.Cut(call, " ")
	request, err := http.NewRequest(method, m.server.AdminURL+target, strings.NewReader(form))
	require.NoError(m.t, err)
	request.Host, request.Close = "relay.test", true
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if m.cookie != nil {
		request.AddCookie(m.cookie)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	require.NoError(m.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(m.t, err)
	return response, string(text)
}

// finish runs a job to its end.
func (m *member) finish(action string) replay.Job {
	m.t.Helper()
	job := decode[replay.Job](m.t, m.must("POST /jobs", action))
	relaytest.Until(m.t, "the job to end", func() bool {
		job = decode[replay.Job](m.t, m.must("GET /jobs/"+job.ID, ""))
		return job.State == replay.Done
	})
	return job
}

func (a team) trail(query string) []audit.Entry { return rows[audit.Entry](a.admin(), "/audit?"+query) }

// rows reads a list to its end. Its path has a query.
func rows[Row any](m *member, path string) (all []Row) {
	m.t.Helper()
	for page := (history.Page[Row]{More: true}); page.More; all = append(all, page.Items...) {
		page = decode[history.Page[Row]](m.t, m.must("GET "+path+"&cursor="+page.Next, ""))
	}
	return all
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}
