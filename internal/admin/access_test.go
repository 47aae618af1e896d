package admin_test

import (
	"cmp"
	"fmt"
	"html"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/auth"
	"relay/internal/dashboard"
	"relay/internal/history"
	"relay/internal/service"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

// What a call does for an actor who is limited to the source shop.
type reach int

const (
	own     reach = iota // it works
	refused              // 403
	unseen               // 404, as if there were no such thing
)

// A trial is one call of a route, and who may make it.
type trial struct {
	least   auth.Role
	limited reach
	// target is the path and the query, if they are more than the route's pattern. Words in capitals are filled in.
	target, body string
	// status is that of a call which is allowed, unless it is 200.
	status int
}

const viewer, operator, administrator = auth.Viewer, auth.Operator, auth.Admin

func listTrials(path string) []trial {
	return []trial{
		{viewer, own, "", "", 0},
		{viewer, own, path + "?text=e", "", 0},
		{viewer, own, path + "?where=error(tojson)", "", 0},
		{viewer, own, path + "?destination=common", "", 0},
		{viewer, own, path + "?rule=zebr-rule&destination=zebr-app", "", 0},
		{viewer, refused, path + "?source=zebra", "", 0},
	}
}

func apiListTrials(path string) []trial {
	return append(listTrials(path), trial{administrator, own, path + "?where=.email&unredacted=true", "", 0})
}

// idTrials take a path that ends in the name of a parameter.
func idTrials(least auth.Role, path string) []trial {
	return []trial{
		{least, own, path + "=OWN_EVENT", "", 0},
		{least, own, path + "=OWN_DELIVERY", "", 0},
		{least, unseen, path + "=OTHER_EVENT", "", 0},
		{least, unseen, path + "=OTHER_REQUEST", "", 0},
		{least, unseen, path + "=OTHER_DELIVERY", "", 0},
		{least, unseen, path + "=zebra-1", "", 0},
	}
}

// The actions find nothing to do, so that every actor meets the same relay.
var actionTrials = []trial{
	{operator, own, "", `{"verb":"replay","pending":true}`, 0},
	{operator, own, "", `{"verb":"discard","pending":true,"filter":{"source":"shop"}}`, 0},
	{operator, refused, "", `{"verb":"discard","pending":true,"filter":{"source":"zebra"}}`, 0},
	{operator, unseen, "", `{"verb":"discard","pending":true,"ids":["OTHER_DELIVERY"]}`, 0},
	{operator, unseen, "", `{"verb":"replay","pending":true,"ids":["zebra-1"]}`, 0},
	{administrator, own, "", `{"verb":"replay","pending":true,"filter":{"where":".email","unredacted":true}}`, 0},
	{administrator, own, "", `{"verb":"erase","filter":{"type":"none"}}`, 0},
	{administrator, refused, "", `{"verb":"erase","filter":{"type":"none","source":"zebra"}}`, 0},
}

func pauseTrials(verb string, status int) []trial {
	return []trial{
		{operator, own, "/destinations/app/" + verb, "", status},
		{operator, refused, "/destinations/common/" + verb, "", status},
		{operator, refused, "/destinations/zebra-app/" + verb, "", status},
	}
}

func cancelTrials(status int) []trial {
	return []trial{
		{operator, own, "/jobs/OWN_JOB/cancel", "", status},
		{operator, unseen, "/jobs/OTHER_JOB/cancel", "", status},
		{administrator, own, "/jobs/ERASURE/cancel", "", status},
	}
}

var jobTrials = []trial{{viewer, own, "/jobs/OWN_JOB", "", 0}, {viewer, unseen, "/jobs/OTHER_JOB", "", 0}}

// apiTable says what is allowed of each route of the API. The source shop has no recover and no handovers, which gives 400.
var apiTable = map[string][]trial{
	"GET /openapi.json":   {{viewer, own, "", "", 0}},
	"POST /sign-in-links": {{viewer, own, "", "", 0}},
	"GET /status":         {{viewer, own, "", "", 0}},
	"GET /traffic":        {{viewer, own, "", "", 0}},
	"GET /causes":         {{viewer, own, "", "", 0}},
	"GET /requests":       apiListTrials("/requests"),
	"GET /events":         apiListTrials("/events"),
	"GET /deliveries":     apiListTrials("/deliveries"),
	"GET /story":          append(idTrials(viewer, "/story?id"), trial{viewer, own, "/story?id=order-1", "", 0}, trial{viewer, unseen, "/story?id=zebra-2", "", 0}),
	"GET /body":           idTrials(viewer, "/body?id"),
	"GET /diff":           idTrials(viewer, "/diff?a=OWN_EVENT&b"),
	"GET /copies":         {{operator, own, "/copies?source=shop", "", 0}, {operator, refused, "/copies?source=zebra", "", 0}},

	"POST /deliveries/lookup": {{viewer, own, "", `{"ids":["OWN_DELIVERY","OTHER_DELIVERY"]}`, 0}},
	"POST /rules/compare":     {{viewer, own, "", `{"rules":"c291cmNlczoge2E6IHt2ZXJpZnk6IG5vbmUsIGlkOiAuaWR9fQ=="}`, 0}},
	"POST /trials": {
		{viewer, own, "", `{"id":"OWN_EVENT","rule":"everything"}`, 0},
		{viewer, unseen, "", `{"id":"OWN_EVENT","rule":"zebra-rule"}`, 0},
		{viewer, unseen, "", `{"id":"OTHER_EVENT"}`, 0},
	},

	"GET /jobs":              {{viewer, own, "", "", 0}},
	"GET /jobs/{id}":         jobTrials,
	"POST /jobs":             actionTrials,
	"POST /jobs/preview":     actionTrials,
	"POST /jobs/{id}/cancel": cancelTrials(0),

	"POST /destinations/{name}/pause":  pauseTrials("pause", 0),
	"POST /destinations/{name}/resume": pauseTrials("resume", 0),
	"GET /sources/{name}/recovery":     {{viewer, own, "/sources/shop/recovery", "", 400}, {viewer, refused, "/sources/zebra/recovery", "", 400}},
	"POST /sources/{name}/recovery":    {{operator, own, "/sources/shop/recovery", "", 400}, {operator, refused, "/sources/zebra/recovery", "", 400}},
	"GET /sources/{name}/handovers":    {{administrator, own, "/sources/shop/handovers", "", 400}, {administrator, refused, "/sources/zebra/handovers", "", 400}},

	"GET /catches":           {{operator, refused, "", "", 0}},
	"POST /catches":          {{operator, refused, "", "", 0}},
	"DELETE /catches/{name}": {{operator, refused, "/catches/NEW_CATCH", "", 0}},
	"GET /keys":              {{administrator, refused, "", "", 0}},
	"POST /keys":             {{administrator, refused, "", `{"name":"NEW_NAME","role":"viewer"}`, 0}},
	"DELETE /keys/{name}":    {{administrator, refused, "/keys/NEW_KEY", "", 0}},
	"GET /audit":             {{administrator, refused, "", "", 0}},
	"GET /rekey":             {{administrator, refused, "", "", 0}},
	"POST /rekey":            {{administrator, refused, "", "", 409}},
	"GET /backup":            {{administrator, refused, "", "", 0}},
}

// pageTable says what is allowed of each route of the dashboard.
var pageTable = map[string][]trial{
	"/":               {{viewer, own, "/nothing", "", 404}},
	"GET /{$}":        {{viewer, own, "/", "", 0}},
	"GET /status":     {{viewer, own, "", "", 0}},
	"GET /failures":   {{viewer, own, "", "", 0}},
	"GET /requests":   append(listTrials("/requests"), trial{viewer, own, "/requests?status=rejected", "", 0}, trial{viewer, refused, "/requests?source=NEW_CATCH", "", 0}),
	"GET /events":     listTrials("/events"),
	"GET /deliveries": append(listTrials("/deliveries"), trial{viewer, own, "/deliveries?status=failed", "", 0}),
	"GET /search":     {{viewer, own, "/search?q=order-1", "", 303}},
	"GET /show":       append(idTrials(viewer, "/show?id"), trial{viewer, own, "/show?id=order-1", "", 0}),
	"GET /body":       idTrials(viewer, "/body?id"),
	"GET /download":   idTrials(viewer, "/download?id"),
	"GET /compare":    idTrials(viewer, "/compare?id=OWN_EVENT&id"),
	"GET /curl":       idTrials(operator, "/curl?id"),
	"GET /playground": {{viewer, own, "", "", 0}, {viewer, own, "/playground?rule=everything", "", 0}, {viewer, own, "/playground?id=OTHER_EVENT", "", 0}},
	"GET /preview": {
		{operator, own, "/preview?verb=replay&status=failed&wait=1", "", 0},
		{operator, unseen, "/preview?verb=replay&id=OTHER_DELIVERY&wait=1", "", 0},
		{operator, refused, "/preview?verb=discard&status=failed&source=zebra&wait=1", "", 0},
		{administrator, own, "/preview?verb=erase&status=rejected&wait=1", "", 0},
	},
	"POST /jobs": {
		{operator, own, "/jobs?verb=discard&status=pending&through=1", "", 303},
		{administrator, own, "/jobs?verb=erase&status=rejected&through=1", "", 303},
	},
	"GET /jobs/{id}":         jobTrials,
	"POST /jobs/{id}/cancel": cancelTrials(303),

	"GET /sources/{name}": {
		{viewer, own, "/sources/shop", "", 0}, {viewer, refused, "/sources/zebra", "", 0}, {administrator, own, "/sources/shop?handovers=show", "", 400},
	},
	"GET /destinations/{name}": {
		{viewer, own, "/destinations/app", "", 0}, {viewer, own, "/destinations/common", "", 0}, {viewer, unseen, "/destinations/zebra-app", "", 0},
	},
	"POST /destinations/{name}/pause":  pauseTrials("pause", 303),
	"POST /destinations/{name}/resume": pauseTrials("resume", 303),
	"POST /sources/{name}/recover":     {{operator, own, "/sources/shop/recover", "", 400}, {operator, refused, "/sources/zebra/recover", "", 400}},

	"GET /catches":                {{operator, refused, "", "", 0}},
	"POST /catches":               {{operator, refused, "", "", 303}},
	"POST /catches/{name}/delete": {{operator, refused, "/catches/NEW_CATCH/delete", "", 303}},
	"GET /keys":                   {{administrator, refused, "", "", 0}},
	"POST /keys":                  {{administrator, refused, "", "name=NEW_NAME&role=viewer", 0}},
	"POST /keys/{name}/revoke":    {{administrator, refused, "/keys/NEW_KEY/revoke", "", 303}},
	"GET /audit":                  {{administrator, refused, "", "", 0}},
	"POST /sign-out":              {{viewer, own, "", "", 303}},
}

// matrix tries the tables on one relay.
type matrix struct {
	team
	postgres bool
	words    map[string]string
	names    int
}

func newMatrix(t *testing.T, dsn string) *matrix {
	m := &matrix{team: startTeam(t, dsn), postgres: strings.HasPrefix(dsn, "postgres"), words: map[string]string{}}
	root := m.admin()
	for whose, source := range map[string]string{"OWN": "shop", "OTHER": "zebra"} {
		delivery := rows[history.Delivery](root, "/deliveries?source="+source)[0]
		m.words[whose+"_DELIVERY"], m.words[whose+"_EVENT"] = delivery.ID, delivery.Event
		m.words[whose+"_REQUEST"] = rows[history.Request](root, "/requests?source="+source)[0].ID
		m.words[whose+"_JOB"] = root.finish(`{"verb":"discard","pending":true,"filter":{"source":"` + source + `"}}`).ID
	}
	m.words["ERASURE"] = root.finish(`{"verb":"erase","filter":{"source":"shop","type":"none"}}`).ID
	relaytest.Until(t, "the counts for charts", func() bool { return strings.Contains(root.must("GET /traffic", ""), "zebra-app") })
	return m
}

var word = regexp.MustCompile(`\b(OWN_|OTHER_|NEW_|ERASURE)[A-Z]*`)

func (m *matrix) fill(text string) string {
	return word.ReplaceAllStringFunc(text, func(name string) string {
		m.names++
		switch fresh := fmt.Sprint("name-", m.names); name {
		case "NEW_NAME":
			return fresh
		case "NEW_KEY":
			return m.member(fresh, viewer).Name
		case "NEW_CATCH":
			return decode[service.Catch](m.t, m.call(200, "POST /catches", "")).Name
		}
		require.Contains(m.t, m.words, name)
		return m.words[name]
	})
}

func (m *matrix) expected(pattern string, trial trial, by *member) int {
	switch {
	case slices.Index(auth.Roles, by.Role) < slices.Index(auth.Roles, trial.least):
		return http.StatusForbidden
	case by.Limited() && trial.limited == refused:
		return http.StatusForbidden
	case by.Limited() && trial.limited == unseen:
		return http.StatusNotFound
	case pattern == "GET /backup" && m.postgres:
		return http.StatusConflict
	}
	return cmp.Or(trial.status, http.StatusOK)
}

// try makes each call of a table, and returns the answers to those that were allowed.
func (m *matrix) try(table map[string][]trial, by *member, send func(call, body string) (int, string)) (answers []string) {
	// In this order each pause is resumed, and signing out comes late.
	for _, pattern := range slices.Sorted(maps.Keys(table)) {
		method, path, _ := strings.Cut(cmp.Or(map[string]string{"/": "GET /"}[pattern], pattern), " ")
		for _, trial := range table[pattern] {
			call, body := method+" "+m.fill(cmp.Or(trial.target, path)), m.fill(trial.body)
			status, answer := send(call, body)
			label := fmt.Sprintf("%s %s by %s", call, body, by.Name)
			assert.Equal(m.t, m.expected(pattern, trial, by), status, "%s: %.300s", label, answer)
			if pattern != "GET /backup" {
				assert.NotContains(m.t, answer, "zelda", label)
			}
			// An error may repeat what was asked for.
			if asked := regexp.MustCompile(`zebra[-\w]*`).FindString(call + body); asked != "" && status != http.StatusOK {
				answer = regexp.MustCompile(asked+`([^-\w])`).ReplaceAllString(answer, "$1")
			}
			if before, _, found := strings.Cut(answer, "zebra"); found && by.Limited() {
				m.t.Errorf("%s tells of another source, after %q", label, before[max(0, len(before)-200):])
			}
			if status == http.StatusOK {
				answers = append(answers, answer)
			}
		}
	}
	return answers
}

var control = regexp.MustCompile(`<a [^>]*href="(/[^"#]*)|<form [^>]*method="post"[^>]* action="(/[^"]*)|formaction="(/[^"]*)`)

// checkControls follows each link on an actor's pages, and looks each form up in the table. None may lead to a refusal.
func (m *matrix) checkControls(by *member, pages []string) {
	routes, seen := http.NewServeMux(), map[string]bool{}
	for pattern := range pageTable {
		routes.Handle(pattern, http.NotFoundHandler())
	}
	for _, found := range control.FindAllStringSubmatch(strings.Join(pages, ""), -1) {
		link, form := html.UnescapeString(found[1]), html.UnescapeString(found[2]+found[3])
		if seen[link+" "+form] {
			continue
		}
		if seen[link+" "+form] = true; link != "" {
			response, _ := by.browse("GET "+link, "")
			assert.NotEqual(m.t, http.StatusForbidden, response.StatusCode, "%s is offered a link to %s", by.Name, link)
			continue
		}
		request, err := http.NewRequest(http.MethodPost, form, nil)
		require.NoError(m.t, err)
		_, pattern := routes.Handler(request)
		at := max(0, slices.IndexFunc(pageTable[pattern], func(t trial) bool { return t.target == form }))
		assert.NotEqual(m.t, http.StatusForbidden, m.expected(pattern, pageTable[pattern][at], by), "%s is offered a form for %s", by.Name, form)
	}
}

func TestEveryRouteWithEveryRole(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		m := newMatrix(t, dsn)
		require.ElementsMatch(t, m.patterns, slices.Collect(maps.Keys(apiTable)), "each route of the API needs a row in apiTable")
		require.ElementsMatch(t, dashboard.Patterns(), slices.Collect(maps.Keys(pageTable)), "each route of the dashboard needs a row in pageTable")

		// One source and several take different ways through SQL.
		members := []*member{m.admin(), m.member("operator-of-two", operator, "shop", "mall")}
		for _, role := range auth.Roles {
			members = append(members, m.member(string(role), role), m.member(string(role)+"-of-shop", role, "shop"))
		}
		for _, by := range members {
			m.try(apiTable, by, by.ask)
			by.signIn()
			pages := m.try(pageTable, by, func(call, form string) (int, string) {
				response, page := by.browse(call, form)
				if call == "POST /sign-out" {
					by.signIn()
				}
				return response.StatusCode, page
			})
			if by.Role != administrator || by.Limited() {
				m.checkControls(by, pages)
			}
		}

		stranger := &member{api: m.api}
		for pattern := range pageTable {
			method, path, _ := strings.Cut(cmp.Or(map[string]string{"/": "GET /"}[pattern], pattern), " ")
			response, _ := stranger.browse(method+" "+path, "")
			assert.True(t, strings.HasPrefix(response.Header.Get("Location"), service.SignInPath), pattern)
		}
	})
}
