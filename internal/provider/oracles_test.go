package provider_test

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"strconv"
	"testing"
	"time"

	paddle "github.com/PaddleHQ/paddle-go-sdk/v4"
	"github.com/PagerDuty/go-pagerduty/webhookv3"
	"github.com/bwmarrin/discordgo"
	"github.com/google/go-github/v93/github"
	"github.com/sendgrid/sendgrid-go/helpers/eventwebhook"
	"github.com/slack-go/slack"
	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"
	stripe "github.com/stripe/stripe-go/v85/webhook"
	twilio "github.com/twilio/twilio-go/client"

	"relay/internal/webhook"
)

func refusedUnless(ok bool) error {
	if !ok {
		return errors.New("the SDK refused the signature")
	}
	return nil
}

func githubSDK(r *http.Request, _ []byte, secret string) error {
	_, err := github.ValidatePayload(r, []byte(secret))
	return err
}

func standardSDK(r *http.Request, body []byte, secret string) error {
	hook, err := standard.NewWebhook(secret)
	if err != nil {
		return err
	}
	return hook.Verify(body, r.Header)
}

func twilioSDK(r *http.Request, body []byte, secret string) error {
	validator := twilio.NewRequestValidator(secret)
	return refusedUnless(validator.ValidateBody(r.URL.String(), body, r.Header.Get("X-Twilio-Signature")))
}

// Each check is what a service does with its provider's own library.
var oracles = []struct {
	preset, contentType, body string
	check                     func(r *http.Request, body []byte, secret string) error
}{
	{"github", "application/json", `{"zen": "Ünïcode <&>"}` + "\n", githubSDK},
	{"github", formType, "payload=%7B%22a%22%3A1%7D", githubSDK},
	{"bitbucket", "application/json", `{"push":{}}`, githubSDK},
	{"intercom", "application/json", `{"id":"notif_1"}`, githubSDK},
	{"standard-webhooks", "application/json", `{"type":"a.b"}`, standardSDK},
	{"gitlab", "application/json", `{"object_kind":"push"}`, standardSDK},
	{"twilio", formType, "To=%2B15005550006&Body=a+b%26c&MessageSid=SM1", twilioSDK},
	{"twilio", "application/json", `{"event":"x"}`, twilioSDK},
	{"stripe", "application/json", `{"id":"evt_1"}`, func(r *http.Request, body []byte, secret string) error {
		return stripe.ValidatePayload(body, r.Header.Get("Stripe-Signature"), secret)
	}},
	{"slack", formType, "command=%2Fdeploy&text=now", func(r *http.Request, body []byte, secret string) error {
		verifier, err := slack.NewSecretsVerifier(r.Header, secret)
		if err != nil {
			return err
		}
		_, err = verifier.Write(body)
		return errors.Join(err, verifier.Ensure())
	}},
	{"pagerduty", "application/json", `{"event":{"id":"01"}}`, func(r *http.Request, _ []byte, secret string) error {
		return webhookv3.VerifySignature(r, secret)
	}},
	{"paddle", "application/json", `{"event_id":"evt_1"}`, func(r *http.Request, _ []byte, secret string) error {
		ok, err := paddle.NewWebhookVerifier(secret, paddle.VerifierWithTimestampTolerance(time.Hour)).Verify(r)
		return errors.Join(err, refusedUnless(ok))
	}},
}

func TestProvidersOwnLibrariesAcceptWhatIsSignedAndForwarded(t *testing.T) {
	t.Parallel()
	for _, oracle := range oracles {
		t.Run(oracle.preset+" "+oracle.contentType, func(t *testing.T) {
			t.Parallel()
			sender := named(t, oracle.preset, secret)
			check := func(req *webhook.Request, target string, header http.Header, secret string) error {
				return oracle.check(received(req, target+"?"+req.Query, header), req.Body, secret)
			}
			arrive := func(at time.Time) *webhook.Request {
				req := post(oracle.body, "Content-Type: "+oracle.contentType)
				req.ReceivedAt, req.Query = at, "tenant=a%20b"
				return signed(t, sender, req)
			}

			fresh := arrive(time.Now())
			require.NoError(t, check(fresh, origin+base, fresh.Header, secret))
			require.Error(t, check(fresh, origin+base, fresh.Header, otherSecret))

			// Two days later, during a rotation, the secret that matched is the second.
			old := arrive(time.Now().Add(-48 * time.Hour))
			before := clone(old)
			rotating := named(t, oracle.preset, otherSecret, secret)
			require.NoError(t, verify(t, rotating, old))
			header := rotating.Forward(old, base, old.Method, service+"?"+old.Query, time.Now())
			require.NoError(t, check(old, service, header, secret))
			require.Equal(t, before, old)
		})
	}
}

func TestForwardSignsWithTheFirstSecretOnceTheMatchingOneIsGone(t *testing.T) {
	t.Parallel()
	req := signed(t, named(t, "stripe", "whsec_gone"), post(`{"id":"evt_1"}`))
	header := named(t, "stripe", secret, otherSecret).Forward(req, base, req.Method, service, time.Now())
	require.NoError(t, stripe.ValidatePayload(req.Body, header.Get("Stripe-Signature"), secret))
}

func TestWhatStripesLibrarySignsIsAccepted(t *testing.T) {
	t.Parallel()
	made := stripe.GenerateTestSignedPayload(&stripe.UnsignedPayload{Payload: []byte(`{"id":"evt_1"}`), Secret: secret})
	require.NoError(t, verify(t, named(t, "stripe", secret), post(string(made.Payload), "Stripe-Signature: "+made.Header)))
}

func TestWhatTheStandardLibrarySignsIsAcceptedUnderEitherPrefix(t *testing.T) {
	t.Parallel()
	hook, err := standard.NewWebhook(secret)
	require.NoError(t, err)
	now := time.Now()
	signature, err := hook.Sign("msg_1", now, []byte("{}"))
	require.NoError(t, err)
	for _, name := range []string{"standard-webhooks", "svix", "clerk", "resend", "openai"} {
		for _, prefix := range []string{"webhook", "svix"} {
			req := post("{}", prefix+"-id: msg_1", prefix+"-timestamp: "+strconv.FormatInt(now.Unix(), 10),
				prefix+"-signature: v1a,AAAA v1,b2xk "+signature)
			require.NoError(t, verify(t, named(t, name, secret), req), "%s as %s", name, prefix)
		}
	}
}

// discord returns the public key, and a function that posts as Discord does.
func discord(t *testing.T) (ed25519.PublicKey, func(body string) *webhook.Request) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	return public, func(body string) *webhook.Request {
		const stamp = "1700000000"
		return post(body, "X-Signature-Timestamp: "+stamp,
			"X-Signature-Ed25519: "+hex.EncodeToString(ed25519.Sign(private, []byte(stamp+body))))
	}
}

func TestDiscordsLibraryAgrees(t *testing.T) {
	t.Parallel()
	public, send := discord(t)
	p := named(t, "discord", webhook.Secret(hex.EncodeToString(public)))
	req := send(`{"id":"1","type":2}`)
	for _, valid := range []bool{true, false} {
		require.Equal(t, valid, verify(t, p, req) == nil)
		forwarded := received(req, service, p.Forward(req, base, req.Method, service, time.Now()))
		require.Equal(t, valid, discordgo.VerifyInteraction(forwarded, public))
		req.Body[7]++
	}
	require.ErrorContains(t, p.Sign(req, base), "only the provider can sign")
}

func TestSendGridsLibraryAgrees(t *testing.T) {
	t.Parallel()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	der, err := x509.MarshalPKIXPublicKey(&private.PublicKey)
	require.NoError(t, err)
	const stamp, body = "1700000000", "[{\"event\":\"open\"}]\r\n"
	sum := sha256.Sum256([]byte(stamp + body))
	signature, err := ecdsa.SignASN1(rand.Reader, private, sum[:])
	require.NoError(t, err)

	key := base64.StdEncoding.EncodeToString(der)
	asPEM := "-----BEGIN PUBLIC KEY-----\r\n" + key + "\r\n-----END PUBLIC KEY-----"
	req := post(body, eventwebhook.TimestampHTTPHeader+": "+stamp,
		eventwebhook.VerificationHTTPHeader+": "+base64.StdEncoding.EncodeToString(signature))
	require.NoError(t, verify(t, named(t, "sendgrid", webhook.Secret(asPEM)), req))

	p := named(t, "sendgrid", webhook.Secret(key))
	for _, valid := range []bool{true, false} {
		require.Equal(t, valid, verify(t, p, req) == nil)
		forwarded := received(req, service, p.Forward(req, base, req.Method, service, time.Now()))
		sent, err := io.ReadAll(forwarded.Body)
		require.NoError(t, err)
		ok, err := eventwebhook.VerifySignature(&private.PublicKey, sent,
			forwarded.Header.Get(eventwebhook.VerificationHTTPHeader), forwarded.Header.Get(eventwebhook.TimestampHTTPHeader))
		require.NoError(t, err)
		require.Equal(t, valid, ok)
		req.Body[12]++
	}
}
