package sinks_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/rules"
	"relay/internal/sink/kinds"
	"relay/internal/testenv/testnet"
	"relay/internal/webhook"
	"relay/test/sinks/servers"
)

type rabbit struct {
	*servers.Rabbit
	t           testing.TB
	taken       []message
	stoppedOnce bool
	// overTLS is a second address, whose certificate is in the file cert.
	overTLS, cert string
}

func newRabbit(t testing.TB) *rabbit {
	identity := testnet.NewIdentity(t, "broker")
	r := &rabbit{t: t, overTLS: fmt.Sprint("127.0.0.1:", testnet.StablePort(t)), cert: servers.File(t, identity.CertPEM)}
	r.Rabbit = servers.NewRabbit(t, fmt.Sprintf("frame_max = %d\nlisteners.ssl.1 = %s\nssl_options.certfile = %s\nssl_options.keyfile = %s\n",
		rabbitFrame, r.overTLS, r.cert, servers.File(t, identity.KeyPEM)))
	return r
}

const rabbitFrame = 16 << 10

// Kill is gentle the first time, since the broker writes new bindings to disk only after a while.
func (r *rabbit) Kill() {
	if !r.stoppedOnce {
		r.stoppedOnce = true
		r.Stop()
	}
	r.Rabbit.Kill()
}

func (r *rabbit) received() []message {
	for channel := r.Channel(); ; {
		d, found, err := channel.Get("shop", true)
		require.NoError(r.t, err)
		if !found {
			return r.taken
		}
		require.Equal(r.t, amqp.Persistent, d.DeliveryMode)
		m := message{header: http.Header{}, body: string(d.Body), id: d.MessageId}
		for name, value := range d.Headers {
			m.header.Set(name, value.(string))
		}
		r.taken = append(r.taken, m)
	}
}

// refusals is part of the suite, since the broker is slow to start.
func (r *rabbit) refusals(t *testing.T) {
	requireOutage(t, strings.Replace(r.Keys(), "routing_key: shop", "routing_key: unbound", 1), webhook.CodeUnroutable)
	requireOutage(t, strings.Replace(r.Keys(), "exchange: hooks", "exchange: absent", 1), webhook.CodeUnroutable)
	requireOutage(t, strings.Replace(r.Keys(), ":guest@", ":wrong-password@", 1), webhook.CodeDenied)

	_, err := r.Channel().QueueDeclare("full", true, false, false, false, amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	require.NoError(t, err)
	full := fmt.Sprintf("amqp: {url: %q, routing_key: full}", r.URL())
	requireDelivered(t, full)
	requireOutage(t, full, webhook.CodeBroker)

	secure := fmt.Sprintf(`amqp: {url: "amqps://guest:guest@%s", routing_key: shop`, r.overTLS)
	requireDelivered(t, fmt.Sprintf("%s, tls: {ca: %q}}", secure, r.cert))
	requireOutage(t, secure+"}", webhook.CodeCertificate)

	r.mixedMessages(t)
}

// mixedMessages sends good and bad messages at once over one connection. Each must get its own result, and a good one must arrive once.
func (r *rabbit) mixedMessages(t *testing.T) {
	pool, bound := kinds.NewPool(), servers.Destination(t, r.Keys())
	defer pool.Close()
	unbound := servers.Destination(t, strings.Replace(r.Keys(), "routing_key: shop", "routing_key: unbound", 1))
	require.Equal(t, bound.Transport, unbound.Transport)
	require.True(t, pool.Attempt(t.Context(), servers.NewMessage("{}"), bound, nil).Success)
	before := len(r.received())

	cases := []struct {
		to           *rules.Destination
		body, header string
		want         webhook.Code
	}{
		{to: bound, body: "{}"},
		{to: bound, body: noise(maxMessage)},
		{to: bound, body: "{}", header: noise(rabbitFrame - 1000)},
		{to: unbound, body: "{}", want: webhook.CodeUnroutable},
		{to: bound, body: noise(maxMessage + 1), want: webhook.CodeTooLarge},
		{to: bound, body: "{}", header: noise(rabbitFrame), want: webhook.CodeTooLarge},
	}
	const rounds, good = 20, 3
	var senders sync.WaitGroup
	for i := range rounds * len(cases) {
		senders.Go(func() {
			c := cases[i%len(cases)]
			m := servers.NewMessage(c.body)
			m.Override = &webhook.Override{Header: map[string][]string{"Note": {c.header}}}
			result := pool.Attempt(t.Context(), m, c.to, nil)
			assert.Equal(t, c.want, result.Attempt.Code, "case %d: %s", i%len(cases), result.Attempt.Problem)
		})
	}
	senders.Wait()
	require.Len(t, r.received(), before+rounds*good)
}
