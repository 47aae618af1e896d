package alert

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"relay/internal/store"
	"relay/internal/testenv"
	"relay/internal/webhook"
)

func TestFailedDeliveriesAreToldAtOnceAndThenSummed(t *testing.T) {
	each(t, func(t *testing.T, dsn string) {
		n := start(t, dsn, testRules)
		n.Post("shop", `{"id": "first"}`)
		n.finish("orders", webhook.Failed)
		alerts := n.alertsAfter(0, "delivery")
		require.Len(t, alerts, 1)
		require.Len(t, alerts[0].Delivery, 36)
		require.Equal(t, alert{
			Type: "delivery.failed", Source: "shop", EventID: "first", Rule: "orders", Destination: "billing", Count: 1,
			Delivery: alerts[0].Delivery, Reason: "answered 500 Internal Server Error (not retried)",
			Text: "1 delivery of the rule orders to billing failed: answered 500 Internal Server Error (not retried). See: relay deliveries --status failed --rule orders",
		}, alerts[0])

		for i := range 20 {
			n.Post("shop", fmt.Sprintf(`{"id": %d}`, i))
		}
		n.finish("orders", webhook.Failed)
		require.Len(t, n.alertsAfter(0, "delivery"), 1)

		n.Stop()
		n = start(t, dsn, testRules)
		require.Len(t, n.alertsAfter(0, "delivery"), 1, "a restart must not end the pause")
		alerts = n.alertsAfter(time.Minute, "delivery")
		require.Len(t, alerts, 2)
		require.Contains(t, alerts[1].Text, "20 more deliveries")

		n.Post("shop", `{"id": "last"}`)
		n.finish("orders", webhook.Failed)
		require.Len(t, n.alertsAfter(5*time.Minute, "delivery"), 2, "the pause must grow")
		alerts = n.alertsAfter(3*time.Hour, "delivery")
		require.Len(t, alerts, 3)
		require.Contains(t, alerts[2].Text, "1 delivery of", "after a long calm, a failure is a new incident")
	})
}

func TestAFloodOfFailuresGivesTwoAlerts(t *testing.T) {
	t.Parallel()
	n := start(t, testenv.SQLite(t), strings.Replace(testRules, "redact: [.card]", `split: "range(.from; .from + 1000) | {id: ., bad: 1}"`, 1))
	for from := 0; from < 10_000; from += 1000 {
		n.Post("shop", fmt.Sprintf(`{"from": %d}`, from))
		require.NoError(t, n.check(t.Context(), time.Unix(1e9, 0)))
	}
	alerts := n.alertsAfter(0, "delivery")
	require.Len(t, alerts, 2)
	require.EqualValues(t, 10_000, alerts[0].Count+alerts[1].Count)
}

func TestAlertsQuoteNoPayload(t *testing.T) {
	each(t, func(t *testing.T, dsn string) {
		n := start(t, dsn, testRules)
		n.Post("shop", `{"id": "4242424242424242", "card": "4242424242424242", "bad": "<!channel>\n@here"}`)
		n.reject("shop", "unknown encoding <https://example.com|click>")
		alerts := n.alertsAfter(0, "")
		require.Len(t, alerts, 2)
		for _, a := range alerts {
			require.NotContains(t, fmt.Sprint(a), "42424242")
			require.NotRegexp(t, "[<>@\n]|example.com", a.Text)
			require.NotRegexp(t, "channel|here|example.com", fmt.Sprint(a))
		}
	})
}

func TestAnAlertHoldsNoIDMadeOfARedactedValue(t *testing.T) {
	t.Parallel()
	n := start(t, testenv.SQLite(t), strings.Replace(testRules, "id: .id, redact", `id: '.card | @base64', redact`, 1))
	n.Post("shop", `{"card": "4242424242424242", "bad": 1}`)
	require.Equal(t, webhook.Hidden, n.alertsAfter(0, "delivery")[0].EventID)
}

func TestAReasonComesFromItsCode(t *testing.T) {
	t.Parallel()
	for status, want := range map[int]string{302: "answered 302 Found (no retries left)", 410: "answered 410 Gone (not retried)"} {
		n := start(t, testenv.SQLite(t), strings.Replace(testRules, "name: orders,", "name: orders, retries: 0,", 1))
		n.Post("shop", `{"id": 1}`)
		n.Answer(n.Running("orders")[0], webhook.Failed, status, "")
		n.Exec(`UPDATE deliveries SET reason = 'a redirect to /zelda'`)
		require.Equal(t, want, n.alertsAfter(0, "delivery")[0].Reason)
	}
}

func TestQuoteDisarmsChatMarkup(t *testing.T) {
	t.Parallel()
	require.Equal(t, "‹!channel› ＠here [a] (b)", quote("<!channel>\n@here [a](b)"))
}

func TestADestinationFailsAndRecoversOnce(t *testing.T) {
	each(t, func(t *testing.T, dsn string) {
		n := start(t, dsn, testRules)
		fail := func(id int) {
			n.Post("shop", fmt.Sprintf(`{"id": %d}`, id))
			n.finish("orders", webhook.Pending)
		}
		succeed := func(id int) {
			n.Post("shop", fmt.Sprintf(`{"id": %d}`, id))
			n.finish("orders", webhook.Delivered)
		}
		fail(1)
		require.Empty(t, n.alertsAfter(4*time.Minute, "destination"))
		succeed(2)
		require.Empty(t, n.alertsAfter(6*time.Minute, "destination"), "a short spell is no incident")

		fail(3)
		alerts := n.alertsAfter(5*time.Minute, "destination")
		require.Len(t, alerts, 1)
		require.Equal(t, "The destination billing has had failures and no success for 5 minutes: answered 500 Internal Server Error. Deliveries waiting: 2.", alerts[0].Text)
		n.finish("alerts", webhook.Delivered)
		fail(4)
		require.Len(t, n.alertsAfter(20*time.Minute, "destination"), 1, "a delivered alert is no recovery")

		// The recovery is told although no node looked before the next failure, and the relay stopped.
		succeed(5)
		fail(6)
		n.Stop()
		alerts = start(t, dsn, testRules).alertsAfter(0, "destination")
		require.Len(t, alerts, 2)
		require.Equal(t, "destination.recovered", alerts[1].Type)
		require.Equal(t, "billing", alerts[1].Destination)
	})
}

func TestDeliveringAlertsRaisesNone(t *testing.T) {
	each(t, func(t *testing.T, dsn string) {
		n := start(t, dsn, testRules+"  - {name: faulty, source: relay, transform: error, to: billing}\n")
		n.reject("shop", "no signature")
		require.Len(t, n.alertsAfter(0, ""), 1)
		n.finish("alerts", webhook.Failed)
		require.Len(t, n.alertsAfter(30*time.Minute, ""), 1)
	})
}

func TestJunkGivesOneAlertAndRareReminders(t *testing.T) {
	each(t, func(t *testing.T, dsn string) {
		n := start(t, dsn, testRules)
		for minute := range 12 {
			n.reject("shop", "no signature")
			require.Len(t, n.alertsAfter(time.Duration(minute)*5*time.Minute, "source.rejecting"), 1)
		}
		alerts := n.alertsAfter(time.Hour, "source.rejecting")
		require.Len(t, alerts, 2)
		require.Equal(t, "The source shop rejected 11 more requests. See why: relay requests --status rejected --source shop", alerts[1].Text)
		require.Regexp(t, "^req_", alerts[1].Request)
	})
}

func TestASourceThatNeverSpokeIsSilent(t *testing.T) {
	each(t, func(t *testing.T, dsn string) {
		n := start(t, dsn, testRules)
		require.Empty(t, n.alertsAfter(-30*time.Minute, ""))
		n.Stop()
		n = start(t, dsn, testRules)
		require.Empty(t, n.alertsAfter(29*time.Minute, ""))
		n.reject("cron", "no signature")
		alerts := n.alertsAfter(31*time.Minute, "source.silent")
		require.Len(t, alerts, 1, "neither a restart nor junk ends a silence")
		require.Equal(t, "The source cron has had no event for 1 hour, which is longer than its expect_every.", alerts[0].Text)
		require.Len(t, n.alertsAfter(100*time.Hour, "source.silent"), 1)
	})
}

func TestEachSilenceIsToldOnce(t *testing.T) {
	each(t, func(t *testing.T, dsn string) {
		n := start(t, dsn, testRules)
		require.Empty(t, n.alertsAfter(-2*time.Hour, ""))
		require.Len(t, n.alertsAfter(0, "source.silent"), 1)
		n.Post("cron", `{"id": 1}`)
		require.Len(t, n.alertsAfter(59*time.Minute, "source.silent"), 1)

		between := time.Now()
		n.Post("cron", `{"id": 1}`)
		require.NoError(t, n.check(t.Context(), between.Add(time.Hour)))
		require.Len(t, n.alertsAfter(0, "source.silent"), 1, "a duplicate shows that the source is alive")
		require.Len(t, n.alertsAfter(61*time.Minute, "source.silent"), 2)
	})
}

func TestNothingIsStoredOrSavedUpWithoutAListener(t *testing.T) {
	each(t, func(t *testing.T, dsn string) {
		n := start(t, dsn, rulesWithoutAlerts)
		require.Empty(t, n.alertsAfter(0, ""))
		n.reject("shop", "no signature")
		n.Post("shop", `{"id": 1}`)
		n.finish("orders", webhook.Failed)
		require.Error(t, n.Load("rules: ["))
		require.Empty(t, n.alertsAfter(2*time.Hour, ""))

		require.NoError(t, n.Load(testRules))
		var types []string
		for _, a := range n.alertsAfter(2*time.Hour, "") {
			types = append(types, a.Type)
		}
		require.ElementsMatch(t, []string{"destination.failing", "source.silent"}, types, "only what still holds is told")
	})
}

func TestNodesTellEachIncidentOnce(t *testing.T) {
	t.Parallel()
	dsn := testenv.Postgres(t)
	nodes := []*node{start(t, dsn, testRules), start(t, dsn, testRules), start(t, dsn, testRules)}
	require.Empty(t, nodes[0].alertsAfter(0, ""))
	nodes[0].Post("shop", `{"id": 1}`)
	nodes[1].finish("orders", webhook.Failed)
	var checks errgroup.Group
	for _, n := range nodes {
		n.reject("shop", "no signature")
		require.Error(t, n.Load("rules: ["))
	}
	for _, n := range nodes {
		checks.Go(func() error { return n.check(t.Context(), time.Now().Add(2*time.Hour)) })
	}
	require.NoError(t, checks.Wait())
	require.Len(t, nodes[0].alertsAfter(2*time.Hour, ""), 5)

	// The fix reaches one node after the other, and a later fault is a new incident.
	require.NoError(t, nodes[0].Load(testRules))
	for _, n := range nodes {
		require.Len(t, n.alertsAfter(0, "rules"), 1)
	}
	require.Error(t, nodes[0].Load("sorces: {}"))
	alerts := nodes[0].alertsAfter(0, "rules")
	require.Len(t, alerts, 2)
	require.Contains(t, alerts[1].Text, "sorces")
}

func TestANodeWithOldRulesSwallowsNoAlert(t *testing.T) {
	t.Parallel()
	dsn := testenv.Postgres(t)
	old, updated := start(t, dsn, rulesWithoutAlerts), start(t, dsn, testRules)
	old.reject("shop", "no signature")
	require.Empty(t, old.alertsAfter(0, ""))
	require.Len(t, updated.alertsAfter(0, ""), 1)
}

func TestAForgottenDestinationHasNotRecovered(t *testing.T) {
	each(t, func(t *testing.T, dsn string) {
		n := start(t, dsn, rulesWithoutAlerts+`  - {name: alerts, source: relay, to: "http://127.0.0.1/unused"}`)
		n.Post("shop", `{"id": 1}`)
		n.finish("orders", webhook.Discarded)
		require.Len(t, n.alertsAfter(5*time.Minute, "destination"), 1)
		require.NoError(t, n.store.Write(t.Context(), func(tx *store.Tx) error {
			store.ForgetDestinations(tx, []string{"billing"})
			return nil
		}))
		require.Len(t, n.alertsAfter(0, "destination"), 1)
		n.Post("shop", `{"id": 2}`)
		require.Len(t, n.alertsAfter(0, "destination"), 1)
	})
}
