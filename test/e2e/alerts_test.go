package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

func TestAlertsReachAChatThroughOrdinaryRules(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		billing, chat := relaytest.NewService(t), relaytest.NewService(t)
		billing.AnswerWith(http.StatusGone)
		relay := relaytest.Start(t, relaytest.Options{DB: dsn, Rules: fmt.Sprintf(`
sources:
  shop: {verify: none, id: .id}
  github: {provider: github, secret: github-secret, expect_every: 1s}
rules:
  - {name: orders, source: shop, to: "%s/?key=url-secret"}
  - {name: alerts, source: relay, transform: '. + {kind: $event.type}', to: %q}
`, billing.URL, chat.URL)})

		type alert struct{ Kind, Text, Source, Rule, Destination, Delivery, Reason string }
		heard := func(count int) map[string]alert {
			byKey, byKind := map[string]alert{}, map[string]alert{}
			relaytest.Until(t, "alerts", func() bool {
				for _, hit := range chat.Hits() {
					var a alert
					require.NoError(t, json.Unmarshal(hit.Body, &a))
					require.NotEmpty(t, a.Text)
					require.NotContains(t, string(hit.Body), "-secret")
					byKey[hit.Key()], byKind[a.Kind] = a, a
				}
				return len(byKind) >= count
			})
			require.Len(t, byKey, count)
			return byKind
		}

		// The relay dies as soon as it has recorded the causes.
		relay.Post("/hooks/shop", nil, []byte(`{"id": "order-1"}`))
		key := billing.Await(1)[0].Key()
		require.Equal(t, http.StatusUnauthorized, relay.Post("/hooks/github", nil, []byte("junk")).Code)
		relay.Kill()
		relay.Restart()
		alerts := heard(3)
		failed := alerts["delivery.failed"]
		require.Equal(t, alert{"delivery.failed", failed.Text, "shop", "orders", "orders", key, "answered 410 Gone (not retried)"}, failed)
		require.Equal(t, "github", alerts["source.rejecting"].Source)
		require.Equal(t, "github", alerts["source.silent"].Source)

		relay.Stop()
		relay.Restart()
		for range 50 {
			relay.Post("/hooks/github", nil, []byte("junk"))
		}
		relay.WriteRules("rules: [")
		require.Contains(t, heard(4)["rules.invalid"].Reason, "rules.yaml")
	})
}
