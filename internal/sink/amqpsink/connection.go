package amqpsink

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"relay/internal/rules"
	"relay/internal/sink/broker"
	"relay/internal/webhook"
)

// maxUnconfirmed is how many messages wait for their confirmation at once.
const maxUnconfirmed = 256

// A connection sends most messages on one channel, so that the broker can store and confirm many together.
//
// The broker does not tell its size limit, and refuses a larger message by closing the channel, which
// fails all that is unconfirmed there. So a message that is larger than any before it gets a channel of its own.
type connection struct {
	*amqp.Connection
	socket net.Conn
	// slots has an entry for each unconfirmed message.
	slots chan struct{}

	mu     sync.Mutex
	shared *channel
	// largest is the size of the largest body that the broker has confirmed.
	largest int
}

func dial(ctx context.Context, to *rules.Destination) (*connection, error) {
	c := &connection{}
	config := amqp.Config{TLSClientConfig: to.TLS.Clone(), Properties: amqp.NewConnectionProperties()}
	config.Properties.SetClientConnectionName("relay")
	config.Dial = func(network, address string) (_ net.Conn, err error) {
		if c.socket, err = (&net.Dialer{}).DialContext(ctx, network, address); err != nil {
			return nil, err
		}
		deadline, _ := ctx.Deadline()
		return c.socket, c.socket.SetDeadline(deadline) // the client lifts it after the handshake
	}
	var err error
	if c.Connection, err = amqp.DialConfig(string(to.AMQP.URL), config); err != nil {
		if c.socket != nil {
			_ = c.socket.Close() // it may be closed already
		}
		return nil, err
	}
	// Each message may need a channel beside the shared one.
	c.slots = make(chan struct{}, max(min(maxUnconfirmed, int(c.Config.ChannelMax)-1), 1))
	return c, nil
}

// hangup does not wait long, since a broker that is short of memory or disk stops reading.
func (c *connection) hangup() {
	force := time.AfterFunc(time.Second, func() { _ = c.socket.Close() })
	defer force.Stop()
	_ = c.Close() // nothing is waiting for it
}

// publish heeds ctx only until it has a slot. After that, only the end of the connection stops it.
func (c *connection) publish(ctx context.Context, to *rules.AMQP, publishing amqp.Publishing) error {
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	size := len(publishing.Body)
	shared, err := c.sharedChannel(size)
	if err != nil {
		return err
	}
	if shared != nil {
		if err := shared.publish(to, publishing); !isTooLarge(err) {
			return err
		}
		// The broker's limit has been lowered, and any of the channel's messages may be the one at fault.
		c.mu.Lock()
		c.largest = 0
		c.mu.Unlock()
	}

	own, err := c.openChannel(1)
	if err != nil {
		return err
	}
	defer own.Close()
	if err = own.publish(to, publishing); err == nil {
		c.mu.Lock()
		c.largest = max(c.largest, size)
		c.mu.Unlock()
	}
	return err
}

// sharedChannel returns nil if a body of this size might close it.
func (c *connection) sharedChannel(size int) (_ *channel, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if size > c.largest || c.Config.ChannelMax == 1 {
		return nil, nil
	}
	if c.shared == nil || c.shared.IsClosed() {
		c.shared, err = c.openChannel(cap(c.slots))
	}
	return c.shared, err
}

type channel struct {
	*amqp.Channel
	// cause waits until the channel has closed, and says why it did.
	cause func() error
	// returns has room for every unconfirmed message, since the client drops a return that must wait.
	returns chan amqp.Return

	mu sync.Mutex
	// returned counts, by message ID, the returns whose senders have yet to look.
	returned map[string]int
}

func (c *connection) openChannel(messages int) (*channel, error) {
	opened, err := c.Channel()
	if err != nil {
		return nil, err
	}
	closed := opened.NotifyClose(make(chan *amqp.Error, 1))
	ch := &channel{Channel: opened, returns: opened.NotifyReturn(make(chan amqp.Return, messages)), returned: map[string]int{}}
	ch.cause = sync.OnceValue(func() error {
		if cause := <-closed; cause != nil {
			return cause
		}
		return io.EOF
	})
	if err := ch.Confirm(false); err != nil {
		return nil, err
	}
	return ch, nil
}

func (ch *channel) publish(to *rules.AMQP, publishing amqp.Publishing) error {
	const mandatory, immediate = true, false
	confirmation, err := ch.PublishWithDeferredConfirm(to.Exchange, to.RoutingKey, mandatory, immediate, publishing)
	confirmed := err == nil && confirmation.Wait()
	switch {
	case !confirmed && ch.IsClosed():
		return ch.cause()
	case err != nil:
		return err
	case ch.wasReturned(publishing.MessageId):
		return &broker.Fault{Code: webhook.CodeUnroutable, Detail: "no queue is bound to the exchange with this routing key"}
	case !confirmed:
		return errors.New("a queue rejected it, perhaps because it is full")
	}
	return nil
}

// wasReturned must be called after a message's confirmation. The client reports any return before that.
func (ch *channel) wasReturned(id string) bool {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	for len(ch.returns) > 0 {
		ch.returned[(<-ch.returns).MessageId]++
	}
	count := ch.returned[id]
	if count > 1 {
		ch.returned[id]--
	} else {
		delete(ch.returned, id)
	}
	return count > 0
}
