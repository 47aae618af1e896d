package amqpsink

import (
	"context"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"

	"relay/internal/rules"
	"relay/internal/sink"
	"relay/internal/sink/broker"
)

// Check connects, and asks whether the exchange exists or, for the default exchange, the queue. AMQP has no way to ask for bindings.
func Check(ctx context.Context, to *rules.Destination) sink.Result {
	return broker.Check(to, func() (string, error) {
		s := New(to).(*amqpSink)
		defer s.Close()
		c, err := s.link.Get(ctx)
		if err != nil {
			return "", explain(err)
		}
		confirmed, err := broker.Await(ctx, func() (string, error) { return c.find(to.AMQP) })
		if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Code == amqp.AccessRefused {
			return "the broker takes the credentials, which may not look up exchanges or queues", nil
		}
		return confirmed, explain(err)
	})
}

// find declares passively, which creates nothing and ignores every argument but the name.
func (c *connection) find(to *rules.AMQP) (confirmed string, err error) {
	ch, err := c.Channel()
	if err != nil {
		return "", err
	}
	if to.Exchange != "" {
		return "the broker has the exchange", ch.ExchangeDeclarePassive(to.Exchange, amqp.ExchangeDirect, true, false, false, false, nil)
	}
	_, err = ch.QueueDeclarePassive(to.RoutingKey, true, false, false, false, nil)
	return "the broker has the queue", err
}
