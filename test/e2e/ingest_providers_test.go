package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/testenv/relaytest"
)

func TestHandshakesAreAnsweredAndNeverForwarded(t *testing.T) {
	eachRelayed(t, relaytest.Options{Rules: `
sources:
  slack: {provider: slack, secret: slack-secret}
  meta: {provider: meta, secret: app-secret, verify_token: our-verify-token}
  graph: {provider: microsoft-graph, secret: client-state}
rules:
  - {name: all, source: [slack, meta, graph], to: "SERVICE"}
`}, func(t *testing.T, r relayed) {
		slack := func(secret, body string) relaytest.Answer {
			now, mac := strconv.FormatInt(time.Now().Unix(), 10), hmac.New(sha256.New, []byte(secret))
			mac.Write([]byte("v0:" + now + ":" + body))
			header := http.Header{"X-Slack-Request-Timestamp": {now}, "X-Slack-Signature": {fmt.Sprintf("v0=%x", mac.Sum(nil))}}
			return r.Post("/hooks/slack", header, []byte(body))
		}
		meta := func(token string) relaytest.Answer {
			answer, err := r.Send(http.MethodGet, "/hooks/meta?hub.mode=subscribe&hub.challenge=123&hub.verify_token="+token, nil, nil)
			require.NoError(t, err)
			return answer
		}
		const challenge = `{"type":"url_verification","challenge":"abc"}`
		for range 2 {
			require.Equal(t, "abc", string(slack("slack-secret", challenge).Body))
		}
		require.Equal(t, "123", string(meta("our-verify-token").Body))
		require.Equal(t, "a: b", string(r.Post("/hooks/graph?validationToken=a%3A+b", nil, nil).Body))
		require.Equal(t, http.StatusUnauthorized, slack("guess", challenge).Code)
		require.Equal(t, http.StatusUnauthorized, meta("guess").Code)
		require.Len(t, r.requests("--status", "handshake"), 4)

		command := slack("slack-secret", "command=%2Fdeploy&trigger_id=1")
		require.Equal(t, http.StatusOK, command.Code)
		require.Empty(t, command.Body, "Slack would post the body to the user")
		r.AwaitDeliveries("delivered", 1)
		require.Len(t, r.Deliveries(), 1)
		require.NotContains(t, r.everythingKept(), "our-verify-token")
	})
}

func TestBatchItemsAreDedupedHoweverARetryGroupsThem(t *testing.T) {
	eachRelayed(t, relaytest.Options{Rules: `
sources:
  mail: {provider: sendgrid, token: 0123456789abcdef}
rules:
  - {name: all, source: mail, to: "SERVICE/mail"}
`}, func(t *testing.T, r relayed) {
		item := func(id string) string { return `{"event":"open","sg_event_id":"` + id + `"}` }
		post := func(first, second string) string {
			return r.Post("/h/0123456789abcdef", nil, []byte("["+item(first)+",\r\n"+item(second)+"]\r\n")).Status
		}
		require.Equal(t, []string{"accepted", "accepted", "duplicate-ignored", "accepted"},
			[]string{post("a", "b"), post("b", "c"), post("c", "a"), post("d", "d")})

		r.AwaitDeliveries("delivered", 4)
		hits := r.hitsBy(4)["/mail"]
		require.Equal(t, []string{"a", "b", "c", "d"}, slices.Sorted(maps.Keys(hits)))
		for id, hit := range hits {
			require.JSONEq(t, item(id), string(hit.Body))
			require.Equal(t, "open", hit.Header.Get("Relay-Event-Type"))
		}
	})
}

func TestAllowIPsReadsForwardedForFromATrustedProxy(t *testing.T) {
	eachRelayed(t, relaytest.Options{
		Rules: "sources: {in: {verify: none, id: none, allow_ips: 192.0.2.0/24}}",
		Args:  []string{"--trusted-proxies", "10.0.0.0/8,127.0.0.1"},
	}, func(t *testing.T, r relayed) {
		r.accept("/hooks/in", http.Header{"X-Forwarded-For": {"192.0.2.7, 10.1.1.1"}}, "{}")
		require.Equal(t, http.StatusUnauthorized, r.Post("/hooks/in", http.Header{"X-Forwarded-For": {"192.0.2.7, 198.51.100.1"}}, nil).Code)
		require.Contains(t, r.requests()[0].Reason, "198.51.100.1 is not in allow_ips")
	})
}
