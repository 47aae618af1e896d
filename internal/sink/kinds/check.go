package kinds

import (
	"context"

	"relay/internal/rules"
	"relay/internal/sink"
	"relay/internal/sink/amqpsink"
	"relay/internal/sink/httpsink"
	"relay/internal/sink/kafkasink"
	"relay/internal/sink/natssink"
	"relay/internal/sink/riversink"
	"relay/internal/sink/sqssink"
	"relay/internal/webhook"
)

// Check goes as far towards an attempt as it can without sending or changing anything, within the
// destination's timeout. After a success, the result's answer says in words what was confirmed.
func Check(ctx context.Context, to *rules.Destination) sink.Result {
	ctx, cancel := context.WithTimeout(ctx, to.Timeout)
	defer cancel()
	switch to.Kind() {
	case rules.KindPull:
		return sink.Result{Success: true, Attempt: webhook.Attempt{Answer: []byte("its workers call the relay, so there is nothing to connect to")}}
	case rules.KindKafka:
		return kafkasink.Check(ctx, to)
	case rules.KindNATS:
		return natssink.Check(ctx, to)
	case rules.KindAMQP:
		return amqpsink.Check(ctx, to)
	case rules.KindSQS:
		return sqssink.Check(ctx, to)
	case rules.KindRiver:
		return riversink.Check(ctx, to)
	default:
		return httpsink.Check(ctx, to)
	}
}
