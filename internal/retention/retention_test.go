package retention

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/store"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
	"relay/internal/webhook"
)

const pastKeep = keep + time.Hour

var historyTables = []string{"requests", "events", "claims", "duplicates", "deliveries", "overrides", "attempts"}

func TestFinishedHistoryGoesOnlyOnceItIsOld(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		var batch []webhook.Plan
		for i := range 2100 { // more than one step of any sweep
			batch = append(batch, plan(strconv.Itoa(i), "good"))
		}
		f.receive(webhook.Accepted, batch...)
		f.receive(webhook.Accepted, plan("unmatched"))
		for _, status := range []webhook.RequestStatus{webhook.Rejected, webhook.Handshake, webhook.Captured} {
			f.receive(status)
		}

		f.sweep(keep - time.Hour)
		assert.Equal(t, 5, f.count("requests"))
		assert.Equal(t, 2101, f.count("events"))
		assert.Equal(t, 2101, f.count("claims"), "an expired claim still finds its event")

		f.sweep(pastKeep)
		for _, table := range historyTables {
			assert.Zero(t, f.count(table), table)
		}
		assert.Zero(t, f.count("sources WHERE rejected <> 0 OR rejected_bytes <> 0"))
	})
}

func TestUnfinishedEventsStayWholeUntilTheyEnd(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		f.receive(webhook.Accepted, plan("done", "good"), plan("failed", "good", "bad"))
		f.receive(webhook.Accepted, plan("pending", "good", "absent"))
		f.receive(webhook.Accepted, plan("running", "slow"))
		f.sweep(pastKeep)
		assert.Equal(t, []string{"failed", "pending", "running"}, f.events())
		for table, want := range map[string]int{"requests": 3, "claims": 3, "deliveries": 5, "overrides": 5, "attempts": 3} {
			assert.Equal(t, want, f.count(table), table)
		}

		f.change(`destination IN ('bad', 'absent')`, discard)
		f.sweep(pastKeep)
		assert.Equal(t, []string{"running"}, f.events())
		assert.Equal(t, 1, f.count("requests"))
	})
}

func TestABatchStaysWholeWhileAnyOfItsEventsMust(t *testing.T) {
	item := func(id, destination string) webhook.Plan {
		p := plan(id, destination)
		p.Event.Item, p.Dedupe = []byte(`{}`), time.Hour
		return p
	}
	eachFixture(t, func(t *testing.T, f fixture) {
		f.receive(webhook.Accepted, item("alone", "good"), item("repeated", "good"))
		f.receive(webhook.Accepted, item("done", "good"), item("repeated", "good"), item("failed", "bad"))
		f.sweep(pastKeep)
		assert.Equal(t, []string{"repeated", "done", "failed"}, f.events(), "an erasure finds a batch's bytes through its events")

		f.change(`destination = 'bad'`, discard)
		f.sweep(pastKeep)
		assert.Zero(t, f.count("events")+f.count("requests"))
	})
}

func TestAnEventReplayedInTheSameTransactionStays(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		f.receive(webhook.Accepted, plan("replayed", "good"))
		page := f.removableEvents()
		f.change(`true`, func(tx *store.Tx, d *store.Delivery) {
			assert.True(t, tx.Requeue(d, false))
			assert.NoError(t, page.Remove(tx))
		})
		f.settle()
		assert.Equal(t, 1, f.count("deliveries WHERE attempts = 2"))
		assert.Equal(t, []string{"replayed"}, f.events())
	})
}

func TestALiveClaimOutlastsItsEvent(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		claimed := plan("claimed", "good")
		claimed.Dedupe = time.Hour
		f.receive(webhook.Accepted, claimed)
		for range 2 {
			assert.Equal(t, webhook.Duplicate, f.receive(webhook.Accepted, claimed).Status)
			f.sweep(pastKeep)
			assert.Equal(t, 1, f.count("claims"))
			assert.Zero(t, f.count("events")+f.count("requests")+f.count("duplicates"))
		}
	})
}

func TestAnUnfinishedReplayKeepsWhatItMayReach(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		f.receive(webhook.Accepted, plan("before", "good"))
		first := f.receive(webhook.Accepted, plan("within", "good")).ID + 1
		page := f.removableEvents()
		f.exec(`INSERT INTO replays (id, revision, first_event, finished_at, progress) VALUES (1, 0, $1, 0, '{}')`, int64(first))
		f.sweep(pastKeep)
		assert.Equal(t, []string{"within"}, f.events())

		// A replay may also begin between the search and the removal.
		require.NoError(t, f.Write(t.Context(), page.Remove))
		assert.Equal(t, []string{"within"}, f.events())

		f.exec(`UPDATE replays SET finished_at = $1`, store.Micros(time.Now()))
		f.sweep(0)
		assert.Equal(t, 1, f.count("replays"))
		f.sweep(pastKeep)
		assert.Zero(t, f.count("events")+f.count("requests")+f.count("replays"))
	})
}

func TestAVersionMarkLastsAsLongAsAnyEventOrClaimOfItsKey(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		versioned := func(key, version string, dedupe time.Duration) {
			p := plan(key+version, "bad")
			p.Dedupe, p.Deliveries[0].Order = dedupe, &webhook.Order{Key: key, Version: version}
			f.receive(webhook.Accepted, p)
		}
		versioned("held", "1", 0)
		versioned("held", "2", 0)
		versioned("claimed", "2", time.Hour)
		versioned("free", "2", 0)
		f.change(`version = '2'`, discard)
		f.sweep(pastKeep)
		assert.Equal(t, []string{"held1"}, f.events())
		assert.Equal(t, 2, f.count("order_keys"))

		f.change(`true`, func(tx *store.Tx, d *store.Delivery) { tx.Requeue(d, false) })
		versioned("claimed", "1", 0)
		assert.Equal(t, []string{"skipped", "skipped"}, f.list(`SELECT ending FROM deliveries`))
		f.sweep(pastKeep)
		assert.Equal(t, 1, f.count("order_keys"))
	})
}

func TestRulesetsStayWhileInUseOrNamedByAnEvent(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		for id := range int64(3) {
			require.NoError(t, f.UseRules(t.Context(), store.Ruleset{ID: id - 1, Conditions: []byte("{}")}))
		}
		failed := plan("failed", "bad")
		failed.Event.Ruleset = 0
		f.receive(webhook.Accepted, failed)
		f.sweep(keep)
		assert.Equal(t, 3, f.count("rulesets"))
		f.exec(`UPDATE rulesets SET used_at = $1 WHERE id = 1`, store.Micros(time.Now().Add(pastKeep)))
		f.sweep(pastKeep)
		assert.Equal(t, []string{"0", "1"}, f.list(`SELECT id FROM rulesets ORDER BY id`))
	})
}

func TestTalliesAndCatchesExpire(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		for _, span := range store.TallySpans {
			f.exec(`INSERT INTO tallies VALUES ($1, $2, 'metric', 'name', 1)`, int64(span.Seconds()), store.Micros(time.Now()))
		}
		for _, lifetime := range []time.Duration{0, time.Hour, time.Microsecond} {
			err := f.AddCatch(t.Context(), store.NewCatch(lifetime, 1, time.Minute))
			require.NoError(t, err)
		}
		f.sweep(24 * time.Hour)
		assert.Equal(t, 2, f.count("tallies"))
		assert.Equal(t, 2, f.count("catches"))
		f.sweep(30 * 24 * time.Hour)
		assert.Equal(t, []string{"3600"}, f.list(`SELECT span FROM tallies`))
		f.sweep(40 * 24 * time.Hour)
		assert.Zero(t, f.count("tallies"))
	})
}

func TestStateOfVanishedNamesGoesWithTheirLastRow(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		f.receive(webhook.Accepted, plan("one", "good", "absent"))
		require.NoError(t, f.Pause(t.Context(), "paused", true))
		for _, name := range []string{"listed", "source", "vanished"} {
			f.exec(`INSERT INTO sources VALUES ($1, 0, 0, 0, 0) ON CONFLICT DO NOTHING`, name)
		}
		f.sweep(pastKeep)
		assert.Equal(t, []string{"absent", "good", "paused"}, f.list(`SELECT name FROM destinations ORDER BY name`))
		assert.Equal(t, []string{"listed", "source"}, f.list(`SELECT name FROM sources ORDER BY name`))

		f.change(`destination = 'absent'`, discard)
		f.sweep(pastKeep)
		assert.Equal(t, []string{"good", "paused"}, f.list(`SELECT name FROM destinations ORDER BY name`))
	})
}

func TestIncidentsGoOnceTheyAreLongOver(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		f.receive(webhook.Accepted, plan("failed", "bad"))
		for name, since := range map[string]time.Time{"over": {}, "open": time.Now()} {
			incident := store.Incident{IncidentKey: store.IncidentKey{Name: name}, Since: since, AlertedAt: time.Now(), Alerts: 1}
			require.NoError(t, f.UpdateIncident(t.Context(), incident, nil, nil))
		}
		f.sweep(incidentsKept - time.Hour)
		assert.Equal(t, 3, f.count("incidents"))
		before, err := f.Incidents(t.Context())
		require.NoError(t, err)
		f.sweep(incidentsKept + time.Hour)
		assert.Equal(t, []string{"bad", "open"}, f.list(`SELECT name FROM incidents ORDER BY name`), "the unreported and the open stay")

		for range 2 { // as two nodes that read the row before it went
			alert := &webhook.Request{Source: webhook.AlertSource, Status: webhook.Accepted}
			require.NoError(t, f.UpdateIncident(t.Context(), before[store.IncidentKey{Name: "over"}], alert, nil))
		}
		assert.Equal(t, 1, f.count("requests WHERE source = 'relay'"))
	})
}

func TestAnotherNodeForgetsARemovedDestinationToo(t *testing.T) {
	t.Parallel()
	dsn := testenv.Postgres(t)
	sweeping, other := open(t, dsn), open(t, dsn)
	other.receive(webhook.Accepted, plan("first", "absent"))
	sweeping.change(`true`, discard)
	require.NoError(t, sweeping.Write(t.Context(), func(tx *store.Tx) error {
		store.ForgetDestinations(tx, []string{"absent"})
		return nil
	}))
	require.Zero(t, sweeping.count("destinations"))
	other.receive(webhook.Accepted, plan("second", "absent"))
	relaytest.Until(t, "the destination to be made anew", func() bool { return other.count("destinations WHERE pending = 1") == 1 })
}
