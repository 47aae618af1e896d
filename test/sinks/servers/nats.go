package servers

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"relay/internal/testenv/relaytest"
)

// NATS is a server whose stream "HOOKS" listens to "hooks.>".
type NATS struct {
	*Process
	options []nats.Option
}

// NewNATS takes lines of the server's configuration, and the options that a client then needs.
func NewNATS(t testing.TB, settings string, options ...nats.Option) *NATS {
	address, _ := freeAddress(t)
	config := File(t, fmt.Appendf(nil, "listen: %q\njetstream: {store_dir: %q}\n%s", address, t.TempDir(), settings))
	server := &Process{t: t, Address: address, line: []string{Installed(t, "nats-server", "/usr/sbin/nats-server"), "-c", config}}
	n := &NATS{server.start(), append(options, nats.NoReconnect(), nats.Timeout(relaytest.Patience))}
	_, err := n.Connect().CreateStream(t.Context(), jetstream.StreamConfig{Name: "HOOKS", Subjects: []string{"hooks.>"}, MaxMsgSize: MaxMessage, AllowRollup: true})
	require.NoError(t, err)
	return n
}

// Keys has no credentials.
func (n *NATS) Keys() string {
	return fmt.Sprintf(`nats: {url: "nats://%s", subject: hooks.shop}`, n.Address)
}

// Connect returns a new client.
func (n *NATS) Connect() jetstream.JetStream {
	conn, err := nats.Connect("nats://"+n.Address, n.options...)
	require.NoError(n.t, err)
	n.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(relaytest.Patience))
	require.NoError(n.t, err)
	return js
}
