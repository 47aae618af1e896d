package store_test

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"relay/internal/schedule"
	"relay/internal/store"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
	"relay/internal/webhook"
)

// The retry that is picked as a probe is suspected of crashes, and may not run beside the suspect that is running.
func TestAProbeThatMustYieldKeepsItsRetryTimeAndIsNotPickedAgainAtOnce(t *testing.T) {
	t.Parallel()
	n := startNode(t, testenv.SQLite(t), nodeConfig{
		limits: map[string]store.Limits{"down": {Concurrency: 10, Outage: true}, "hanging": {Concurrency: 1}},
		probe:  time.Hour,
		attempt: func(ctx context.Context, message *webhook.Message) *store.Outcome {
			if message.Delivery.Destination == "down" {
				return failure(http.StatusServiceUnavailable, time.Hour)
			}
			<-ctx.Done()
			return nil
		},
	})
	n.pause("hanging", true)
	n.receive(plan("suspect", to("hanging", nil)))
	n.receive(numbered(10, to("down", nil))...)
	relaytest.Until(t, "the outage", func() bool { return !n.state("down").DownSince.IsZero() })
	before := n.all()
	for _, d := range before {
		n.change(d.ID, func(_ *store.Tx, d *store.Delivery) { d.Crashes = schedule.SetAsideAfter - 1 })
	}
	n.pause("hanging", false)
	relaytest.Until(t, "the first suspect to run", func() bool { return n.state("hanging").Running == 1 })

	n.execute(`UPDATE destinations SET next_start = 0, revision = 2 WHERE name = 'down'`) // the probe is due
	var yielded int
	relaytest.Until(t, "the probe to yield", func() bool {
		yielded = slices.IndexFunc(n.all(), func(d webhook.Delivery) bool { return d.Tries > 0 && d.Job == 0 })
		return yielded >= 0
	})
	assert.Equal(t, before[yielded].DueAt, n.all()[yielded].DueAt, "an earlier time would spend a retry")
	assert.Greater(t, time.Until(n.state("down").NextStart), time.Hour/2, "the next probe")
	relaytest.Until(t, "its job to be cancelled", func() bool { return n.count(`river_job WHERE state = 'cancelled'`) == 1 })
}
