package provider_test

import (
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/provider"
	"relay/internal/testenv/keytest"
	"relay/internal/webhook"
)

const ourTopic = "arn:aws:sns:eu-west-1:111122223333:bounces"

// onLoopback returns a preset whose certificates come from server.
func onLoopback(t testing.TB, name string, server *keytest.Server) *provider.Provider {
	preset := lookup(t, name)
	preset.Topics, preset.Params, preset.Schemes = []string{ourTopic}, map[string]string{"webhook_id": "8PT597110X"}, slices.Clone(preset.Schemes)
	for i, scheme := range preset.Schemes {
		signature, _ := scheme.(provider.Signature)
		signature.Certificate = &provider.Certificate{URL: signature.Certificate.URL, Hosts: []string{server.Host()}}
		preset.Schemes[i] = signature
	}
	return build(t, preset)
}

func snsMessage(t testing.TB, p *provider.Provider, identity provider.Identity, fields string) *webhook.Request {
	t.Helper()
	req := post(`{"MessageId":"m1","Message":"hello","Timestamp":"2026-03-02T10:00:00.000Z","SignatureVersion":"2",` + fields + `}`)
	require.NoError(t, p.SignAs(identity, req, base))
	return req
}

const notification = `"Type":"Notification","TopicArn":"` + ourTopic + `"`

func TestACertificateOffTheListIsNeverFetched(t *testing.T) {
	t.Parallel()
	server, stranger := serveKey(t, "rsa"), serveKey(t, "rsa")
	p, forger := onLoopback(t, "sns", server), stranger.Identity()
	for _, forger.CertificateURL = range []string{
		stranger.URL + "/cert.pem",
		"https://" + server.Host() + "@" + stranger.Host() + "/cert.pem",
		stranger.URL + "/" + server.Host() + "/cert.pem",
		stranger.URL + "#" + server.Host(),
		"http://" + server.Host() + "/cert.pem",
		"https://user@" + server.Host() + "/cert.pem",
		server.URL + "/cert.pem?Action=Echo",
		"/cert.pem",
	} {
		require.ErrorContains(t, verify(t, p, snsMessage(t, p, forger, notification)), "wrong certificate: the URL", forger.CertificateURL)
	}
	theirs := snsMessage(t, p, server.Identity(), strings.Replace(notification, "1111", "4444", 1))
	require.ErrorContains(t, verify(t, p, theirs), "wrong topic")
	require.Empty(t, slices.Concat(server.Calls(), stranger.Calls()))

	good := snsMessage(t, p, server.Identity(), notification)
	require.NoError(t, verify(t, p, good))
	require.ErrorContains(t, verify(t, p, post(strings.Replace(string(good.Body), "hello", "hallo", 1))), "wrong signature")
	require.ErrorContains(t, verify(t, p, post(strings.Replace(string(good.Body), `{`, `{"Subject":"added",`, 1))), "wrong signature")
	good.ReceivedAt = good.ReceivedAt.Add(48 * time.Hour)
	require.ErrorContains(t, verify(t, p, good), "has expired")
	require.Len(t, server.Calls(), 1)
}

func TestStrangersCannotStarveAKnownCertificateOrAConfirmation(t *testing.T) {
	t.Parallel()
	server := serveKey(t, "rsa")
	before := onLoopback(t, "sns", server)
	good := snsMessage(t, before, server.Identity(), notification)
	require.NoError(t, verify(t, before, good))

	reloaded := onLoopback(t, "sns", server)
	exhaust := func() {
		for i := 0; ; i++ {
			madeUp := post(strings.Replace(string(good.Body), "/cert.pem", fmt.Sprintf("/%d.pem", i), 1))
			madeUp.RemoteIP = fmt.Sprint("192.0.2.", i%256)
			if strings.Contains(verify(t, reloaded, madeUp).Error(), "limit") {
				return
			}
		}
	}
	exhaust()
	require.NoError(t, verify(t, reloaded, good))

	confirmation := snsMessage(t, reloaded, server.Identity(),
		`"Type":"SubscriptionConfirmation","TopicArn":"`+ourTopic+`","Token":"t","SubscribeURL":"`+server.URL+`/confirm"`)
	exhaust()
	_, err := reloaded.Admit(confirmation, read(t, confirmation), base)
	require.NoError(t, err)
	require.Contains(t, server.Calls(), "/confirm")
}

func TestAMessageOfAnotherTopicCannotBeDividedAnew(t *testing.T) {
	t.Parallel()
	server := serveKey(t, "rsa")
	p := onLoopback(t, "sns", server)
	// The signed text is that of a message to the other topic, which ends in the lines from MessageId to Type.
	theirs := strings.Replace(ourTopic, "1111", "4444", 1)
	rest := `Notification\nMessageId\nm2\nTimestamp\n2026-03-02T10:00:00.000Z\nTopicArn\n` + theirs + `\nType\nNotification`
	forged := snsMessage(t, p, server.Identity(), `"TopicArn":"`+ourTopic+`","Type":"`+rest+`"`)
	require.EqualError(t, verify(t, p, forged), "malformed field .Type: it holds a line break")
	require.NoError(t, verify(t, p, snsMessage(t, p, server.Identity(), notification+`,"Message":"two\nlines"`)))
}

func TestAMessageCannotComeAgainWithoutItsID(t *testing.T) {
	t.Parallel()
	server := serveKey(t, "rsa")
	p := onLoopback(t, "sns", server)
	good := string(snsMessage(t, p, server.Identity(), notification).Body)
	folded := strings.NewReplacer(`"MessageId":"m1",`, "", `"hello"`, `"hello\nMessageId\nm1"`).Replace(good)
	require.NotContains(t, folded, `"MessageId"`)
	require.Error(t, verify(t, p, post(folded)))
}

func TestAPageThatQuotesACertificateIsNone(t *testing.T) {
	t.Parallel()
	server, forger := serveKey(t, "rsa"), keytest.Issue(keytest.NewKey("rsa"), nil)
	server.Instead(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<Name>\n"+forger.PEM()+"</Name>")
	}))
	p := onLoopback(t, "sns", server)
	req := snsMessage(t, p, provider.Identity{Key: forger.Key, CertificateURL: server.URL + "/page"}, notification)
	require.ErrorContains(t, verify(t, p, req), "is no certificate")
}

func TestASubscriptionIsConfirmedOnlyOnceVerifiedAndOnTheListedHosts(t *testing.T) {
	t.Parallel()
	server, stranger := serveKey(t, "rsa"), serveKey(t, "rsa")
	p := onLoopback(t, "sns", server)
	confirmation := func(identity provider.Identity, at *keytest.Server) *webhook.Request {
		identity.CertificateURL = server.Identity().CertificateURL
		return snsMessage(t, p, identity, `"Type":"SubscriptionConfirmation","TopicArn":"`+ourTopic+`","Token":"t0k3n","SubscribeURL":"`+at.URL+`/?Token=t0k3n"`)
	}
	require.ErrorContains(t, verify(t, p, confirmation(stranger.Identity(), server)), "wrong signature")
	require.ErrorContains(t, verify(t, p, confirmation(server.Identity(), stranger)), "not one of the provider's hosts")
	require.Equal(t, []string{"/cert.pem"}, slices.Concat(server.Calls(), stranger.Calls()))

	for status, again := range map[int]bool{http.StatusInternalServerError: true, http.StatusBadRequest: false} {
		server.Instead(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		err := verify(t, p, confirmation(server.Identity(), server))
		require.Equal(t, again, strings.Contains(err.Error(), provider.ErrUnavailable.Error()))
		require.NotContains(t, err.Error(), "t0k3n")
	}
}

// PayPal's libraries ask its API to verify, so the signature is spelled out as its documentation gives it.
func TestPayPalsSignatureIsForOneWebhookAndOneBody(t *testing.T) {
	t.Parallel()
	server := serveKey(t, "rsa")
	p, now := onLoopback(t, "paypal", server), time.Now().UTC().Format(time.RFC3339)
	send := func(webhookID, body string) *webhook.Request {
		sum := sha256.Sum256(fmt.Appendf(nil, "69cd13f0|%s|%s|%d", now, webhookID, crc32.ChecksumIEEE([]byte(body))))
		signature, err := server.Identity().Key.Sign(rand.Reader, sum[:], crypto.SHA256)
		require.NoError(t, err)
		return post(body, "PAYPAL-TRANSMISSION-ID: 69cd13f0", "PAYPAL-TRANSMISSION-TIME: "+now,
			"PAYPAL-CERT-URL: "+server.Identity().CertificateURL, "PAYPAL-TRANSMISSION-SIG: "+base64.StdEncoding.EncodeToString(signature))
	}
	require.ErrorContains(t, verify(t, p, send("ANOTHERS1", "{}")), "wrong signature")

	// These two words have one CRC32.
	genuine, forged := send("8PT597110X", "plumless"), send("8PT597110X", "plumless")
	forged.Body = []byte("buckeroo")
	for _, req := range []*webhook.Request{genuine, forged} {
		_, err := p.Admit(req, read(t, req), base)
		require.NoError(t, err)
	}
	require.Equal(t, genuine.Nonce.Value, forged.Nonce.Value)
	require.NotEqual(t, genuine.Nonce.Body, forged.Nonce.Body, "so the store refuses the second")
}
