// Package amqpsink delivers to a RabbitMQ exchange. A message is persistent, and is
// delivered once the broker confirms it without having returned it.
package amqpsink

import (
	"context"
	"errors"
	"fmt"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"relay/internal/rules"
	"relay/internal/sink"
	"relay/internal/sink/broker"
	"relay/internal/webhook"
)

const (
	// maxShortString is AMQP's limit for a header's name and for a property.
	maxShortString = 255
	// headerOverhead is what a header's lengths and type take in a frame, and frameOverhead covers all else but the content type.
	headerOverhead = 6
	frameOverhead  = 128
)

type amqpSink struct{ link broker.Link[*connection] }

// New returns the sink of a destination that has amqp.
func New(to *rules.Destination) sink.Sink {
	return &amqpSink{link: broker.Link[*connection]{
		Dial:   func(ctx context.Context) (*connection, error) { return dial(ctx, to) },
		Hangup: (*connection).hangup,
		Closed: (*connection).IsClosed,
	}}
}

func (s *amqpSink) Close() { s.link.Close() }

func (s *amqpSink) Send(ctx context.Context, message *webhook.Message, to *rules.Destination, _ *rules.Source) sink.Result {
	return broker.Send(message, to, func(m *broker.Message) (string, error) {
		c, err := s.link.Get(ctx)
		if err != nil {
			return "", explain(err)
		}
		publishing, err := newPublishing(m, c.Config.FrameSize)
		if err != nil {
			return "", err
		}
		receipt, err := broker.Await(ctx, func() (string, error) { return "confirmed", c.publish(ctx, to.AMQP, publishing) })
		if err != nil && ctx.Err() != nil {
			s.link.Drop(c) // which ends the call
		}
		return receipt, explain(err)
	})
}

// newPublishing refuses headers that do not fit in one frame, for which the broker would close the whole connection.
func newPublishing(m *broker.Message, frameSize int) (amqp.Publishing, error) {
	p := amqp.Publishing{DeliveryMode: amqp.Persistent, MessageId: m.Key, Body: m.Body, Headers: make(amqp.Table, len(m.Header))}
	if contentType := m.Header.Get("Content-Type"); len(contentType) <= maxShortString {
		p.ContentType = contentType
	}
	size := frameOverhead + len(p.ContentType)
	for name, values := range m.Header {
		if len(name) > maxShortString {
			return p, &broker.Fault{Code: webhook.CodeUnfit, Detail: "a header's name is longer than 255 bytes"}
		}
		// RabbitMQ reads CC and BCC as further routing keys.
		if name != "CC" && name != "BCC" {
			value := strings.Join(values, ", ")
			p.Headers[name], size = value, size+headerOverhead+len(name)+len(value)
		}
	}
	if frameSize > 0 && size > frameSize {
		return p, &broker.Fault{Code: webhook.CodeTooLarge, Detail: fmt.Sprintf("its headers exceed the broker's frame_max of %d bytes", frameSize)}
	}
	return p, nil
}

func isTooLarge(err error) bool {
	refusal, ok := errors.AsType[*amqp.Error](err)
	return ok && refusal.Code == amqp.PreconditionFailed && strings.Contains(refusal.Reason, "message size")
}

func explain(err error) error {
	refusal, ok := errors.AsType[*amqp.Error](err)
	switch {
	case !ok:
		return err
	case isTooLarge(err):
		return &broker.Fault{Code: webhook.CodeTooLarge, Detail: refusal.Reason}
	case refusal.Code == amqp.NotFound:
		return &broker.Fault{Code: webhook.CodeUnroutable, Detail: refusal.Reason}
	case refusal.Code == amqp.AccessRefused, refusal.Code == amqp.NotAllowed:
		return &broker.Fault{Code: webhook.CodeDenied, Detail: refusal.Reason}
	}
	return errors.New(refusal.Reason)
}
