package store_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/schedule"
	"relay/internal/store"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
	"relay/internal/testenv/storetest"
	"relay/internal/webhook"
)

func TestDestinationsThatHangTogetherShareTheNodesBudget(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		const hanging = 50
		limits := map[string]store.Limits{"well": {Concurrency: 64}}
		var everywhere []webhook.Planned
		for i := range hanging {
			limits[fmt.Sprint(i)], everywhere = store.Limits{Concurrency: 64}, append(everywhere, to(fmt.Sprint(i), nil))
		}
		var underWay atomic.Int64
		n := startNode(t, dsn, nodeConfig{limits: limits, attempt: func(ctx context.Context, p *webhook.Message) *store.Outcome {
			if p.Delivery.Destination == "well" {
				return success()
			}
			underWay.Add(1)
			<-ctx.Done()
			return nil
		}})
		for i := range 70 {
			n.receive(plan(fmt.Sprint("wide", i), everywhere...))
		}
		relaytest.Until(t, "the budget to be used", func() bool { return underWay.Load() > schedule.MaxAttempts*9/10 })
		n.receive(numbered(100, to("well", nil))...)
		relaytest.Until(t, "the other destination", func() bool { return n.delivered() == 100 })
		require.LessOrEqual(t, underWay.Load(), int64(schedule.MaxAttempts))
		require.Zero(t, n.count("destinations WHERE running < 20 AND name <> 'well'"), "each has its share")
	})
}

func TestADeliveryThatKeepsKillingTheProcessIsSetAside(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		const poison = "7"
		config := store.Config{Limits: func(string) (store.Limits, bool) { return store.Limits{Concurrency: 64}, true }}
		for crashes := 0; ; crashes++ {
			require.LessOrEqual(t, crashes, schedule.SetAsideAfter)
			opened := storetest.Open(t, dsn, config)
			n := &node{Store: opened.Store, t: t}
			if crashes == 0 {
				n.receive(numbered(12, to("a", nil))...)
			}
			// An attempt that starts beside the poison dies with it.
			var crashed atomic.Bool
			opened.Start(func(ctx context.Context, leases []store.Lease) {
				messages, err := n.Messages(ctx, leases)
				if err != nil || crashed.Load() || slices.ContainsFunc(messages, func(m store.Message) bool { return m.Event.EventID == poison }) {
					crashed.Store(true)
					return
				}
				for _, lease := range leases {
					outcome := success()
					outcome.Lease = lease
					_ = n.Finish(ctx, outcome) // it may be cut short by the crash
				}
			})
			relaytest.Until(t, "a crash or the end", func() bool { return crashed.Load() || n.count("pending") == 0 })
			if !crashed.Load() {
				require.Equal(t, 11, n.delivered())
				require.Equal(t, 1, n.count("deliveries d JOIN events e ON e.id = d.event WHERE code = 'crashing' AND ending = 'failed' AND attempts = 0"))
				return
			}
			opened.Stop()
		}
	})
}
