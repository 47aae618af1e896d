package sqssink

import (
	"context"
	"errors"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"

	"relay/internal/rules"
	"relay/internal/sink"
	"relay/internal/sink/broker"
	"relay/internal/sink/httpconn"
)

// Check asks for an attribute of the queue.
func Check(ctx context.Context, to *rules.Destination) sink.Result {
	return broker.Check(to, func() (string, error) {
		s := New(httpconn.NewNode(), to).(*sqsSink)
		defer s.Close()
		err := s.call(ctx, func(api *sqs.Client, option func(*sqs.Options)) error {
			_, err := api.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{
				QueueUrl: s.url, AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameQueueArn},
			}, option)
			return err
		})
		// A policy that allows only sending is right for the relay. Failing to get credentials is another operation's refusal.
		if refusal, ok := errors.AsType[smithy.APIError](err); ok && strings.Contains(refusal.ErrorCode(), "AccessDenied") && !strings.Contains(err.Error(), "get identity") {
			return "SQS knows the credentials, which may not look at the queue", nil
		}
		return "the queue exists", explain(err)
	})
}
