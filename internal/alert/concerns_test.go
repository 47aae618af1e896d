package alert

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/health"
	"relay/internal/webhook"
)

func TestAPartialFailureAlertsOnce(t *testing.T) {
	each(t, func(t *testing.T, dsn string) {
		n := start(t, dsn, testRules)
		for i := range 20 {
			n.Post("shop", fmt.Sprintf(`{"id":%d}`, i))
			if i%10 == 9 {
				n.finish("orders", webhook.Delivered)
			} else {
				n.finish("orders", webhook.Pending)
			}
		}
		n.AwaitAttempts(20)
		require.Empty(t, n.alertsAfter(0, "destination."))
		alerts := n.alertsAfter(confirmAfter, "destination.")
		require.Len(t, alerts, 1)
		require.Equal(t, alert{
			Type: "destination.degraded", Destination: "billing", Reason: "answered 500 Internal Server Error", Count: 18, Since: alerts[0].Since,
			Text: "billing is degraded: 90% of its last 20 attempts failed. Cause: answered 500 Internal Server Error. Waiting: 18. " +
				"Fix the service, and the relay goes on by itself. To see what waits: relay deliveries --status pending --destination billing",
		}, alerts[0])

		n.Stop()
		n = start(t, dsn, testRules)
		for minutes := range 14 {
			require.Len(t, n.alertsAfter(time.Duration(minutes+1)*time.Minute, "destination."), 1)
		}
	})
}

func TestABacklogAlertsOnce(t *testing.T) {
	each(t, func(t *testing.T, dsn string) {
		n := start(t, dsn, `
sources: {shop: {verify: none, id: .id}}
destinations: {slow: {url: "http://127.0.0.1/unused", rate: 1/h}}
rules: [{name: slow, source: shop, to: slow}, {name: alerts, source: relay, to: "http://127.0.0.1/chat"}]`)
		for i := range 5 {
			n.Post("shop", fmt.Sprintf(`{"id":%d}`, i))
		}
		require.Empty(t, n.alertsAfter(time.Minute, "destination."))
		for _, wait := range []time.Duration{time.Minute + confirmAfter, 5 * time.Minute, time.Hour} {
			alerts := n.alertsAfter(wait, "destination.")
			require.Len(t, alerts, 1)
			require.Equal(t, "destination.backlog", alerts[0].Type)
			require.Contains(t, alerts[0].Text, "slow has a backlog: its rate limit holds deliveries back. Waiting: 5.")
		}
	})
}

func TestAConcernThatComesAndGoesIsOneIncident(t *testing.T) {
	each(t, func(t *testing.T, dsn string) {
		n := start(t, dsn, testRules)
		var concerns []health.Concern
		n.health.Add(func(context.Context) ([]health.Concern, error) { return concerns, nil })
		var passed time.Duration
		look := func(wait time.Duration, holds bool) int {
			if concerns, passed = nil, passed+wait; holds {
				concerns = []health.Concern{{Kind: "own", Name: "shop", Alert: "source.own", Title: "Own", Detail: "a payload"}}
			}
			alerts := n.alertsAfter(passed, "source.own")
			for _, a := range alerts {
				require.Equal(t, alert{Type: "source.own", Text: "Own.", Source: "shop", Since: a.Since}, a)
			}
			return len(alerts)
		}
		require.Equal(t, []int{0, 0, 0, 1, 1, 1, 1, 1, 2}, []int{
			look(0, true), look(concernInterval, false), look(time.Minute, true), look(confirmAfter, true),
			look(time.Minute, false), look(time.Minute, true), look(overAfter, false), look(time.Minute, true), look(confirmAfter, true),
		})
	})
}
