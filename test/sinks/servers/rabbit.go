package servers

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"relay/internal/testenv/testnet"
)

// Rabbit is a RabbitMQ whose exchange "hooks" leads to the durable queue "shop".
type Rabbit struct{ *Process }

// NewRabbit gives the node a port mapper of its own, and keeps both to loopback. settings are lines of rabbitmq.conf.
func NewRabbit(t testing.TB, settings string) *Rabbit {
	server, dir := Installed(t, "/usr/lib/rabbitmq/bin/rabbitmq-server", "rabbitmq-server"), t.TempDir()
	mapper, mapperPort := freeAddress(t)
	(&Process{t: t, Address: mapper, line: []string{Installed(t, "epmd"), "-address", "127.0.0.1", "-port", mapperPort}}).start()

	address, _ := freeAddress(t)
	config := filepath.Join(dir, "rabbitmq.conf")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, "listeners.tcp.1 = %s\nmax_message_size = %d\n%s", address, MaxMessage, settings), 0o600))
	r := &Rabbit{(&Process{t: t, Address: address, dir: dir, line: []string{server}, env: []string{
		"HOME=" + dir, "RABBITMQ_NODENAME=rabbit@localhost", "RABBITMQ_CONFIG_FILE=" + config,
		"RABBITMQ_CONF_ENV_FILE=" + filepath.Join(dir, "none"), "RABBITMQ_ENABLED_PLUGINS_FILE=" + filepath.Join(dir, "plugins"),
		"RABBITMQ_MNESIA_BASE=" + dir, "RABBITMQ_LOG_BASE=" + dir, fmt.Sprint("RABBITMQ_DIST_PORT=", testnet.StablePort(t)),
		"ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + mapperPort,
		"ERL_AFLAGS=+sbwt none +sbwtdcpu none +sbwtdio none -kernel inet_dist_use_interface {127,0,0,1}",
		"RUNNING_UNDER_SYSTEMD=true", // so that the script becomes the server, which can then be killed
	}}).start()}

	channel := r.Channel()
	require.NoError(t, channel.ExchangeDeclare("hooks", amqp.ExchangeDirect, true, false, false, false, nil))
	_, err := channel.QueueDeclare("shop", true, false, false, false, nil)
	require.NoError(t, err)
	require.NoError(t, channel.QueueBind("shop", "shop", "hooks", false, nil))
	return r
}

// URL holds the default user.
func (r *Rabbit) URL() string { return "amqp://guest:guest@" + r.Address }

// Keys reaches the queue through the exchange.
func (r *Rabbit) Keys() string {
	return fmt.Sprintf("amqp: {url: %q, exchange: hooks, routing_key: shop}", r.URL())
}

// Channel opens one, on a new connection.
func (r *Rabbit) Channel() *amqp.Channel {
	conn, err := amqp.Dial(r.URL())
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	channel, err := conn.Channel()
	require.NoError(r.t, err)
	return channel
}
