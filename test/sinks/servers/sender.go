package servers

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/rules"
	"relay/internal/sink"
	"relay/internal/sink/kinds"
	"relay/internal/testenv/relaytest"
	"relay/internal/webhook"
)

// Destination loads a server's keys.
func Destination(t testing.TB, keys string) *rules.Destination {
	set, err := rules.Parse("rules.yaml", fmt.Appendf(nil, "destinations: {out: {%s, timeout: %s}}", keys, relaytest.Patience), rules.Options{})
	require.NoError(t, err)
	return set.Destinations["out"]
}

// Sender returns a function that makes single attempts to a destination, without a relay.
func Sender(t testing.TB, keys string) func(*webhook.Message) sink.Result {
	to, pool, ctx := Destination(t, keys), kinds.NewPool(), t.Context()
	t.Cleanup(pool.Close)
	return func(m *webhook.Message) sink.Result { return pool.Attempt(ctx, m, to, nil) }
}

// NewMessage returns a new delivery of a JSON body.
func NewMessage(body string) *webhook.Message {
	return &webhook.Message{
		Delivery: webhook.Delivery{ID: webhook.IDAt(time.Now()), Nonce: rand.Int64()},
		Event:    webhook.Event{Source: "shop", EventID: "evt_1"},
		Request:  &webhook.Request{Method: http.MethodPost, Header: http.Header{"Content-Type": {"application/json"}}, Body: []byte(body)},
	}
}
