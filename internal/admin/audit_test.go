package admin_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/audit"
	"relay/internal/history"
	"relay/internal/replay"
	"relay/internal/service"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

func TestTheTrailSaysWhoDidWhat(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		a := startTeam(t, dsn)
		ann, delivery := a.member("ann", operator), rows[history.Delivery](a.admin(), "/deliveries?destination=app")[0]
		ann.signIn()
		ann.finish(`{"verb":"replay","ids":["` + delivery.ID + `"]}`)
		ann.must("POST /destinations/app/pause", "")
		waiting := decode[replay.Job](t, ann.must("POST /jobs", `{"verb":"replay","failed":true,"filter":{"destination":"app","text":"paid"}}`))
		a.admin().must("POST /jobs/"+waiting.ID+"/cancel", "")
		relaytest.Until(t, "the job to end", func() bool {
			return decode[replay.Job](t, ann.must("GET /jobs/"+waiting.ID, "")).State == replay.Cancelled
		})
		ann.must("POST /destinations/app/resume", "")
		ann.finish(`{"verb":"discard","failed":true,"filter":{"source":"zebra"}}`)
		for range 3 {
			ann.must("GET /copies?source=shop", "")
		}
		ann.browse("GET /curl?id="+delivery.ID, "")
		catch := decode[service.Catch](t, ann.must("POST /catches", ""))
		ann.must("DELETE /catches/"+catch.Name, "")
		ann.ask("DELETE /catches/"+catch.Name, "")
		ann.ask("GET /backup", "")
		ann.browse("POST /sign-out", "")

		var lines []string
		for _, e := range slices.Backward(a.trail("actor=ann&limit=4")) {
			assert.Equal(t, []string{"key", "127.0.0.1"}, []string{e.Via, e.Address})
			lines = append(lines, fmt.Sprint(e.Action, " ", e.Target, " ", e.Counts))
		}
		assert.Equal(t, []string{
			"link.create dashboard map[]",
			"sign-in dashboard map[]",
			"replay " + delivery.ID + " map[resent:1]",
			"pause app map[pending:0]",
			"replay --failed --destination app --text … map[resent:1]",
			"resume app map[pending:0]",
			"discard --failed --source zebra map[discarded:4]",
			"listen shop map[]",
			"command.copy " + delivery.ID + " map[]",
			"catch.create " + catch.Name + " map[]",
			"catch.delete " + catch.Name + " map[captures:0]",
			"refused GET /api/v1/backup map[]",
			"sign-out dashboard map[]",
		}, lines)
		assert.Equal(t, "admin token", a.trail("action=job.cancel&target=" + waiting.ID)[0].Actor)
		assert.Empty(t, a.trail("until=1h"))
		a.call(200, "GET /audit", "")
		a.call(400, "GET /audit?action=reply", "")
		a.call(400, "GET /audit?cursor=x", "")
		a.call(200, "GET /audit?actor=%00%ff", "")

		var actors []string
		for _, told := range decode[history.Story](t, ann.must("GET /story?id="+delivery.ID, "")).Events[0].Deliveries {
			for _, step := range told.Steps {
				actors = append(actors, step.Actor)
			}
		}
		assert.Equal(t, []string{"ann", "ann", "admin token"}, actors)
	})
}

func TestCallsThatStartNoJobOrNameNoSourceAreRecorded(t *testing.T) {
	t.Parallel()
	a := startTeam(t, testenv.SQLite(t))
	a.call(400, "POST /jobs", `{"verb":"erase","through":1,"filter":{"where":".email == \"zelda@hyrule.example\"","unredacted":true}}`)
	a.admin().must("GET /copies?order=oldest&cursor=0", "")
	for _, action := range []audit.Action{audit.Unredacted, audit.Listen} {
		entries := a.trail("action=" + string(action))
		require.Len(t, entries, 1, action)
		assert.Equal(t, "all sources", entries[0].Target)
		assert.NotContains(t, fmt.Sprint(entries), "zelda")
	}
}

func TestAnActionFailsWithoutItsEntry(t *testing.T) {
	t.Parallel()
	dsn := testenv.SQLite(t)
	a := startTeam(t, dsn)
	_, err := testenv.SQL(t, dsn).Exec(`CREATE TRIGGER no_audit BEFORE INSERT ON audit BEGIN SELECT RAISE(ABORT, 'no entries'); END`)
	require.NoError(t, err)
	before := a.call(200, "GET /deliveries", "") + a.call(200, "GET /keys", "") + a.call(200, "GET /catches", "") + a.call(200, "GET /jobs", "")
	a.call(500, "POST /jobs", `{"verb":"discard","failed":true}`)
	a.call(500, "POST /keys", `{"name":"ann","role":"admin"}`)
	a.call(500, "POST /catches", "")
	a.call(500, "POST /destinations/app/pause", "")
	assert.NotContains(t, a.call(200, "GET /status", ""), "paused")
	assert.Equal(t, before, a.call(200, "GET /deliveries", "")+a.call(200, "GET /keys", "")+a.call(200, "GET /catches", "")+a.call(200, "GET /jobs", ""))

	// A backup is most needed when the database is in trouble, so its entry waits.
	a.admin().must("GET /backup", "")
	_, err = testenv.SQL(t, dsn).Exec(`DROP TRIGGER no_audit`)
	require.NoError(t, err)
	assert.Len(t, a.trail("action=backup"), 1)
}

func TestAFloodOfRefusalsIsCounted(t *testing.T) {
	t.Parallel()
	a := team{start(t, testenv.SQLite(t), quietRules)}
	ann := a.member("ann", viewer)
	for n := range 50 {
		ann.ask("GET /keys", "")
		a.send(http.MethodGet, a.server.AdminURL+"/api/v1/status", []string{"", "Bearer wrong", "Bearer relay_key_wrong"}[n%3], "")
	}
	for actor, most := range map[string]int{"ann": 45, audit.Strangers: 2} {
		var calls int64
		entries := a.trail("action=refused&actor=" + url.QueryEscape(actor))
		for _, e := range entries {
			calls += max(1, e.Counts["calls"])
		}
		assert.EqualValues(t, 50, calls, actor)
		assert.LessOrEqual(t, len(entries), most, actor)
	}
}

func TestEditedRedactPathsTellAViewerNothing(t *testing.T) {
	t.Parallel()
	a := startTeam(t, testenv.SQLite(t))
	ann := a.member("ann", viewer)
	guess := func(start string) string {
		draft, err := json.Marshal(service.Draft{Rules: fmt.Appendf(nil, `
sources: {shop: {verify: none, id: .id, type: .type, redact: ['select(.email // "" | startswith(%q)) | .type']}}
rules: [{name: orders, source: shop, to: "http://127.0.0.1:9/", transform: error(.type)}]`, start)})
		require.NoError(t, err)
		return ann.must("POST /rules/compare", string(draft))
	}
	assert.Contains(t, guess("a"), "paid")
	assert.Equal(t, guess("a"), guess("z"))
}
