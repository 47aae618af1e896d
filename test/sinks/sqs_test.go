package sinks_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"

	"relay/internal/testenv/dbproxy"
	"relay/internal/webhook"
	"relay/test/sinks/servers"
)

// queue is a FIFO queue of moto's. That keeps messages in memory, so a kill only cuts the way to it.
type queue struct {
	*servers.SQS
	t     testing.TB
	proxy *dbproxy.Proxy
	taken []message
}

func newQueue(t testing.TB) *queue {
	moto := servers.NewSQS(t, "hooks.fifo")
	return &queue{SQS: moto, t: t, proxy: dbproxy.New(t, *moto.URL)}
}

func (q *queue) Keys() string { return fmt.Sprintf("sqs: {url: %q}", through(q.proxy)) }
func (q *queue) Kill()        { q.proxy.Refuse(true) }
func (q *queue) Restart()     { q.proxy.Refuse(false) }

func (q *queue) received() []message {
	for {
		out, err := q.API.ReceiveMessage(q.t.Context(), &sqs.ReceiveMessageInput{
			QueueUrl: q.URL, MaxNumberOfMessages: 10, MessageAttributeNames: []string{"All"},
			MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameAll},
		})
		require.NoError(q.t, err)
		if len(out.Messages) == 0 {
			return q.taken
		}
		done := &sqs.DeleteMessageBatchInput{QueueUrl: q.URL}
		for _, got := range out.Messages {
			m := message{header: http.Header{}, body: *got.Body, group: got.Attributes["MessageGroupId"], id: got.Attributes["MessageDeduplicationId"]}
			for name, value := range got.MessageAttributes {
				m.header.Set(name, *value.StringValue)
			}
			q.taken = append(q.taken, m)
			done.Entries = append(done.Entries, types.DeleteMessageBatchRequestEntry{Id: got.MessageId, ReceiptHandle: got.ReceiptHandle})
		}
		_, err = q.API.DeleteMessageBatch(q.t.Context(), done)
		require.NoError(q.t, err)
	}
}

func (q *queue) refusals(t *testing.T) {
	requireOutage(t, strings.Replace(q.Keys(), "hooks.fifo", "absent", 1), webhook.CodeUnroutable)
	for _, body := range []string{"", "\x00", "\xff"} {
		result := servers.Sender(t, q.Keys())(servers.NewMessage(body))
		require.Equal(t, webhook.CodeUnfit, result.Attempt.Code)
		require.True(t, result.NoRetry)
	}
}
