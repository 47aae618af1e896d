package natssink

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"relay/internal/rules"
	"relay/internal/sink"
	"relay/internal/sink/broker"
)

// Check connects, and asks whether a stream listens to the subject.
func Check(ctx context.Context, to *rules.Destination) sink.Result {
	return broker.Check(to, func() (string, error) {
		s := New(to).(*natsSink)
		defer s.Close()
		js, err := s.link.Get(ctx)
		if err != nil {
			return "", explain(err)
		}
		_, err = js.StreamNameBySubject(ctx, to.NATS.Subject)
		switch {
		case err != nil && js.denied.Load() != nil:
			return "the server takes the credentials, which may not look up streams", nil
		case errors.Is(err, jetstream.ErrStreamNotFound), errors.Is(err, nats.ErrNoResponders):
			err = jetstream.ErrNoStreamResponse
		}
		return "a stream listens to the subject", explain(err)
	})
}
