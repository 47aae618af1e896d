// Package natssink delivers to a NATS subject. A message is delivered once JetStream acknowledges it.
package natssink

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"relay/internal/rules"
	"relay/internal/sink"
	"relay/internal/sink/broker"
	"relay/internal/webhook"
)

// These are JetStream's codes for a message, and for its headers, that exceed the stream's limit.
const (
	messageTooLarge jetstream.ErrorCode = 10054
	headersTooLarge jetstream.ErrorCode = 10097
)

type natsSink struct {
	link broker.Link[*connection]
}

type connection struct {
	jetstream.JetStream
	// denied is set once the server has reported a lack of permission. It does so on the side, and never answers the message.
	denied atomic.Pointer[error]
}

// New returns the sink of a destination that has nats.
func New(to *rules.Destination) sink.Sink {
	return &natsSink{link: broker.Link[*connection]{
		Dial:   func(ctx context.Context) (*connection, error) { return dial(ctx, to) },
		Hangup: func(c *connection) { c.Conn().Close() },
	}}
}

// dialer keeps the last error, which the client would report only as "no servers available".
type dialer struct {
	ctx context.Context
	err error
}

func (d *dialer) Dial(network, address string) (conn net.Conn, err error) {
	conn, d.err = (&net.Dialer{Timeout: broker.ConnectTimeout / 3}).DialContext(d.ctx, network, address)
	return conn, d.err
}

func dial(ctx context.Context, to *rules.Destination) (*connection, error) {
	c, d := &connection{}, &dialer{ctx: ctx}
	options := []nats.Option{
		nats.Name("relay"), nats.NoReconnect(), nats.SetCustomDialer(d), nats.SkipHostLookup(),
		nats.Timeout(broker.ConnectTimeout), nats.FlusherTimeout(broker.ConnectTimeout), nats.PingInterval(15 * time.Second),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrPermissionViolation) {
				c.denied.Store(&err)
			}
		}),
	}
	if to.TLS != nil {
		options = append(options, nats.Secure(to.TLS))
	}
	if credentials := to.NATS.Credentials; credentials != "" {
		options = append(options, nats.UserCredentialBytes([]byte(credentials)))
	}
	conn, err := nats.Connect(string(to.NATS.URLs), options...)
	if errors.Is(err, nats.ErrNoServers) && d.err != nil {
		err = d.err
	}
	if err != nil {
		return nil, err
	}
	c.JetStream, err = jetstream.New(conn)
	return c, err
}

func (s *natsSink) Close() { s.link.Close() }

func (s *natsSink) Send(ctx context.Context, message *webhook.Message, to *rules.Destination, _ *rules.Source) sink.Result {
	return broker.Send(message, to, func(m *broker.Message) (string, error) {
		// Such headers are commands, one of which empties the stream, so no payload may give them.
		maps.DeleteFunc(m.Header, func(name string, _ []string) bool {
			return strings.HasPrefix(strings.ToLower(name), "nats-") && to.Header.Values(name) == nil
		})
		m.Header[jetstream.MsgIDHeader] = []string{m.DedupeID()}
		msg := &nats.Msg{Subject: to.NATS.Subject, Header: nats.Header(m.Header), Data: m.Body}
		receipt, err := s.publish(ctx, msg)
		if errors.Is(err, nats.ErrConnectionClosed) {
			// It may have closed while idle. The ID makes a second try safe.
			receipt, err = s.publish(ctx, msg)
		}
		return receipt, explain(err)
	})
}

func (s *natsSink) publish(ctx context.Context, msg *nats.Msg) (string, error) {
	js, err := s.link.Get(ctx)
	if err != nil {
		return "", err
	}
	// A write to a full socket heeds no context.
	ack, err := broker.Await(ctx, func() (*jetstream.PubAck, error) { return js.PublishMsg(ctx, msg) })
	switch {
	case err == nil && ack.Duplicate:
		return fmt.Sprintf("stream %s had it already, as sequence %d", ack.Stream, ack.Sequence), nil
	case err == nil:
		return fmt.Sprintf("stream %s, sequence %d", ack.Stream, ack.Sequence), nil
	case ctx.Err() != nil:
		if denied := js.denied.Load(); denied != nil {
			err = *denied
		}
		s.link.Drop(js)
	case js.Conn().IsClosed():
		s.link.Drop(js)
	}
	return "", err
}

func explain(err error) error {
	refusal, _ := errors.AsType[*jetstream.APIError](err)
	switch {
	case errors.Is(err, nats.ErrMaxPayload), refusal != nil && (refusal.ErrorCode == messageTooLarge || refusal.ErrorCode == headersTooLarge):
		return broker.Refusal(webhook.CodeTooLarge, err)
	case errors.Is(err, jetstream.ErrNoStreamResponse):
		return &broker.Fault{Code: webhook.CodeUnroutable, Detail: "no JetStream stream listens to the subject"}
	case errors.Is(err, nats.ErrAuthorization), errors.Is(err, nats.ErrPermissionViolation),
		errors.Is(err, nats.ErrAuthExpired), errors.Is(err, nats.ErrAccountAuthExpired), errors.Is(err, nats.ErrAuthRevoked):
		return broker.Refusal(webhook.CodeDenied, err)
	}
	return err
}
