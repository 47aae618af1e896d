package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"relay/internal/history"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

func TestRetentionLeavesOnlyTheFailedEventAndTheClaims(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		service := relaytest.NewService(t)
		service.Handle(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Relay-Event-Id") == "3" {
				w.WriteHeader(http.StatusGone)
			}
		})
		relay := relaytest.Start(t, relaytest.Options{DB: dsn, Rules: numberedRules(service, "", ""), Args: []string{"--retention", "1s"}})
		for n := range 10 {
			acceptNumber(t, relay, n)
		}
		relaytest.Until(t, "the others to go", func() bool { return len(relaytest.List[history.Request](relay, "requests", "--source", "in")) == 1 })
		assert.Equal(t, "3", relay.AwaitDeliveries("failed", 1)[0].EventID)
		assert.Contains(t, relay.Run("show", "3"), "410")

		relay.Stop()
		relay = relaytest.Start(t, relaytest.Options{DB: dsn, Rules: numberedRules(service, "", "")})
		again := postNumber(relay, 5)
		assert.Equal(t, "duplicate-ignored", again.Status)
		assert.Contains(t, relay.Run("show", again.ID), "duplicate")
		assert.Len(t, service.Hits(), 10)
	})
}
