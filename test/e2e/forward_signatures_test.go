package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-github/v93/github"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"
	stripe "github.com/stripe/stripe-go/v85/webhook"

	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

const forwardSigningSecret = "whsec_dGhlIGtleSBvZiB0aGUgYmlsbGluZyBzZXJ2aWNl"

func requireSignedByRelay(t *testing.T, hit relaytest.Hit) {
	t.Helper()
	verifier, err := standardwebhooks.NewWebhook(forwardSigningSecret)
	require.NoError(t, err)
	require.NoError(t, verifier.Verify(hit.Body, hit.Header))
	require.Equal(t, hit.Key(), hit.Header.Get("Webhook-Id"))
}

func TestGitHubPayloadsPassByteForByteAndThroughATransform(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(testenv.Shared(t), "payloads", "github", "*.json"))
	require.NoError(t, err)
	require.Len(t, files, 12)
	eachRelayed(t, relaytest.Options{Rules: `
sources:
  github: {provider: github, secret: s3cret}
destinations:
  shaped: {url: "SERVICE/shaped", secret: ` + forwardSigningSecret + `}
rules:
  - {name: same, source: github, to: "SERVICE/same"}
  - {name: shaped, source: github, to: shaped, transform: '{by: .sender.login, type: $event.type, all: .}'}
`}, func(t *testing.T, r relayed) {
		bodies := map[string][]byte{}
		for _, file := range files {
			name := strings.TrimSuffix(filepath.Base(file), ".json")
			event, _, _ := strings.Cut(name, ".")
			body, err := os.ReadFile(file)
			require.NoError(t, err)
			bodies[name] = body
			r.accept("/hooks/github", relaytest.GitHub("s3cret", event, name, body), string(body))
		}
		hits := r.hitsBy(2 * len(files))
		for name, body := range bodies {
			same := hits["/same"][name]
			require.Equal(t, body, same.Body, name)
			require.NoError(t, github.ValidateSignature(same.Header.Get(github.SHA256SignatureHeader), same.Body, []byte("s3cret")), name)
			require.Equal(t, name, same.Header.Get(github.DeliveryIDHeader))

			var sent struct{ Sender struct{ Login string } }
			require.NoError(t, json.Unmarshal(body, &sent))
			shaped := hits["/shaped"][name]
			require.JSONEq(t, fmt.Sprintf(`{"by":%q,"type":%q,"event_id":%[2]q,"all":%s}`, sent.Sender.Login, name, body), string(shaped.Body))
			require.Empty(t, shaped.Header.Get(github.SHA256SignatureHeader))
			requireSignedByRelay(t, shaped)
		}
	})
}

func TestStripeCheckHoldsOnFirstTryRetryAndReplay(t *testing.T) {
	eachRelayed(t, relaytest.Options{Rules: `
sources:
  stripe: {provider: stripe, secret: [whsec_new, whsec_old]}
destinations:
  billing: {url: "SERVICE", secret: ` + forwardSigningSecret + `}
rules:
  - {name: all, source: stripe, to: billing, retries: 1, backoff: 100ms}
`}, func(t *testing.T, r relayed) {
		const body = `{ "z":"a\/b",  "a":1.0, "h":"<&>" }` + "\n"
		signed := stripe.GenerateTestSignedPayload(&stripe.UnsignedPayload{
			Payload: []byte(body), Secret: "whsec_old", Timestamp: time.Now().Add(-200 * time.Second),
		})
		r.service.AnswerWith(http.StatusInternalServerError)
		r.accept("/hooks/stripe", http.Header{"Stripe-Signature": {signed.Header}}, body)
		failed := r.AwaitDeliveries("failed", 1)[0]
		r.service.AnswerWith(http.StatusOK)
		r.Run("replay", failed.ID)

		for i, hit := range r.service.Await(3) {
			require.Equal(t, body, string(hit.Body))
			require.Equal(t, failed.ID, hit.Key())
			require.Equal(t, fmt.Sprint(i+1), hit.Header.Get("Relay-Attempt"))
			// The header that arrived is too old for this tolerance.
			require.NoError(t, stripe.ValidatePayloadWithTolerance(hit.Body, hit.Header.Get("Stripe-Signature"), "whsec_old", 190*time.Second))
			requireSignedByRelay(t, hit)
		}
	})
}

func TestSignatureOverTheURLHoldsAtTheNextHop(t *testing.T) {
	const source = "sources: {sms: {provider: twilio, secret: auth-token}}\n"
	eachRelayed(t, relaytest.Options{Rules: source}, func(t *testing.T, r relayed) {
		// A second relay stands for a service that checks Twilio's signature.
		next := relaytest.Start(t, relaytest.Options{DB: testenv.SQLite(t), Rules: source})
		r.Reload(source + "rules: [{name: all, source: sms, to: '" + next.URL + "/hooks/sms/in?team=a', retries: 0}]")
		require.NoError(t, os.WriteFile(filepath.Join(r.Dir, "sms.json"), []byte(`{"Body":"hello"}`), 0o600))
		r.Run("send", "sms", "sms.json")

		require.Equal(t, http.StatusOK, r.attemptsOf("all")[0].StatusCode, next.Run("requests"))
	})
}

func TestEventInALoopIsStopped(t *testing.T) {
	eachRelayed(t, relaytest.Options{Rules: openSource}, func(t *testing.T, r relayed) {
		r.Reload(openSource + "rules: [{name: back, source: in, transform: '{n: (.n + 1)}', retries: 0, to: '" + r.URL + "/hooks/in'}]")
		r.accept("/hooks/in", nil, `{"n":0}`)

		r.AwaitDeliveries("failed", 1)
		r.AwaitDeliveries("delivered", 4)
		requests := r.requests()
		require.Len(t, requests, 6)
		require.Contains(t, requests[0].Reason, "leads back to this source")
	})
}
