package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/replay"
	"relay/internal/testenv/relaytest"
)

func TestCancellingALateVerificationTakesBackItsDeferredDeliveries(t *testing.T) {
	const items = 20
	// The first event is slow, so it and all after it are deferred.
	rules := `
sources: {batch: {verify: bearer, secret: SECRET, split: '.[]', id: .n}, single: {verify: none, id: .n}}
destinations: {service: {url: $A}}
rules:
` + costlyRules(8) + "  - {name: all, source: batch, to: service, order: {key: .n % 3}}"
	eachReplaying(t, strings.Replace(rules, "SECRET", "the-wrong-secret", 1), func(t *testing.T, r replaying) {
		for _, body := range []string{batchOf(items), strings.ReplaceAll(batchOf(items), `"n":`, `"n":100`)} {
			r.Post("/hooks/batch", http.Header{"Authorization": {"Bearer the-right-secret"}}, []byte(body))
		}
		r.edit(strings.Replace(rules, "SECRET", "the-right-secret", 1))
		r.Run("pause", "service")
		rejected := relaytest.List[struct{ ID string }](r.Relay, "requests", "--status", "rejected")

		// One job is cancelled after its deliveries are made, and one most likely before.
		late := r.await(r.act("replay", "--rejected", rejected[0].ID), replay.Waiting)
		require.EqualValues(t, items, late.Queued)
		r.Run("cancel", late.ID)
		r.Run("cancel", r.act("replay", "--rejected", "--detach", rejected[1].ID).ID)
		r.Run("resume", "service")
		for _, delivery := range r.AwaitDeliveries("failed", 2*items) {
			require.Equal(t, "the replay was cancelled", delivery.Reason)
		}
		require.Empty(t, r.a.Hits())
		require.EqualValues(t, 2*items, r.finish("replay", "--failed").Ended.Delivered)
	})
}
