package kafkasink

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"relay/internal/rules"
	"relay/internal/sink"
	"relay/internal/sink/broker"
)

// Check connects, and asks whether the topic exists. It does not let the broker create it.
func Check(ctx context.Context, to *rules.Destination) sink.Result {
	return broker.Check(to, func() (string, error) {
		err := findTopic(ctx, to)
		if code := codeOf(err); code != "" {
			err = broker.Refusal(code, err)
		}
		return "the broker has the topic", err
	})
}

func findTopic(ctx context.Context, to *rules.Destination) error {
	link := newLink(to)
	defer link.Close()
	client, err := link.Get(ctx)
	if err != nil {
		return err
	}
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &to.Kafka.Topic}}
	answer, err := request.RequestWith(ctx, client)
	if err != nil {
		return err
	} else if len(answer.Topics) != 1 {
		return errors.New("its answer does not name the topic")
	}
	return kerr.ErrorForCode(answer.Topics[0].ErrorCode)
}
