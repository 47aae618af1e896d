// Package kafkasink delivers to a Kafka topic. A record is delivered once all in-sync replicas have it.
package kafkasink

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/sync/semaphore"

	"relay/internal/rules"
	"relay/internal/sink"
	"relay/internal/sink/broker"
	"relay/internal/webhook"
)

// maxRecord is just under the largest request that a broker takes by default.
const maxRecord = 99 << 20

type kafkaSink struct {
	shared *broker.Link[*kgo.Client]
	// A broker refuses a batch as a whole, so a refused record is sent again
	// by itself, with the client named alone. That also lets the topic's own size limit decide.
	alone     *broker.Link[*kgo.Client]
	aloneTurn *semaphore.Weighted
}

// New returns the sink of a destination that has kafka.
func New(to *rules.Destination) sink.Sink {
	return &kafkaSink{shared: newLink(to), alone: newLink(to, kgo.ProducerBatchMaxBytes(maxRecord)), aloneTurn: semaphore.NewWeighted(1)}
}

func newLink(to *rules.Destination, options ...kgo.Opt) *broker.Link[*kgo.Client] {
	k := to.Kafka
	options = append(options,
		kgo.SeedBrokers(k.Brokers...), kgo.DefaultProduceTopic(k.Topic), kgo.ClientID("relay"), kgo.DisableClientMetrics(),
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerLinger(0),
		kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)), // hashes keys as Java's client does
		// The client rides out a change of leader. Longer trouble is for the relay's retries, which show its cause.
		kgo.RecordRetries(5), kgo.AllowIdempotentProduceCancellation(), kgo.MetadataMinAge(250*time.Millisecond),
	)
	if to.TLS != nil {
		options = append(options, kgo.DialTLSConfig(to.TLS))
	}
	switch user := (scram.Auth{User: k.Username, Pass: string(k.Password)}); k.Mechanism {
	case "plain":
		options = append(options, kgo.SASL(plain.Auth{User: user.User, Pass: user.Pass}.AsMechanism()))
	case "scram-sha-256":
		options = append(options, kgo.SASL(user.AsSha256Mechanism()))
	case "scram-sha-512":
		options = append(options, kgo.SASL(user.AsSha512Mechanism()))
	}
	return &broker.Link[*kgo.Client]{Hangup: (*kgo.Client).Close, Dial: func(ctx context.Context) (*kgo.Client, error) {
		client, err := kgo.NewClient(options...)
		if err != nil {
			return nil, err
		}
		// A ping fails at once and with its cause, where a record would wait.
		if err = client.Ping(ctx); err != nil {
			client.Close()
		}
		if errors.Is(err, io.EOF) {
			err = &broker.Fault{Code: webhook.CodeClosed, Detail: "a broker does so if tls or sasl is missing or wrong"}
		}
		return client, err
	}}
}

func (s *kafkaSink) Close() {
	s.shared.Close()
	s.alone.Close()
}

func (s *kafkaSink) Send(ctx context.Context, message *webhook.Message, to *rules.Destination, _ *rules.Source) sink.Result {
	return broker.Send(message, to, func(m *broker.Message) (string, error) {
		receipt, err := produce(ctx, s.shared, m)
		if concernsRecord(err) {
			if err = s.aloneTurn.Acquire(ctx, 1); err != nil {
				return "", err
			}
			defer s.aloneTurn.Release(1)
			receipt, err = produce(ctx, s.alone, m)
		}
		if code := codeOf(err); code != "" {
			err = broker.Refusal(code, err)
		}
		return receipt, err
	})
}

func produce(ctx context.Context, link *broker.Link[*kgo.Client], m *broker.Message) (string, error) {
	client, err := link.Get(ctx)
	if err != nil {
		return "", err
	}
	record := &kgo.Record{Value: m.Body, Headers: make([]kgo.RecordHeader, 0, len(m.Header))}
	if m.Body == nil {
		record.Value = []byte{} // null would delete the key from a compacted topic
	}
	if m.OrderKey != "" {
		record.Key = []byte(m.OrderKey)
	}
	for name, values := range m.Header {
		for _, value := range values {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
		}
	}

	done := make(chan error, 1)
	client.Produce(ctx, record, func(_ *kgo.Record, err error) { done <- err })
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err == nil {
		return fmt.Sprintf("partition %d, offset %d", record.Partition, record.Offset), nil
	}
	if !staysUsable(err) {
		link.Drop(client)
	}
	return "", err
}

// staysUsable reports whether a client may be kept after a record has failed. A record that got no answer could still arrive much
// later. And a client never gets over some refusals, such as of its producer ID, or for a topic that was deleted and made again.
func staysUsable(err error) bool {
	refusal, answered := errors.AsType[*kerr.Error](err)
	return concernsRecord(err) || answered && refusal.Retriable && codeOf(err) != webhook.CodeUnroutable
}

func concernsRecord(err error) bool {
	code := codeOf(err)
	return code == webhook.CodeTooLarge || code == webhook.CodeUnfit
}

// codeOf returns "" unless err is a refusal of a known kind.
func codeOf(err error) webhook.Code {
	switch refusal, _ := errors.AsType[*kerr.Error](err); refusal {
	case kerr.MessageTooLarge, kerr.RecordListTooLarge:
		return webhook.CodeTooLarge
	case kerr.InvalidRecord:
		return webhook.CodeUnfit
	case kerr.UnknownTopicOrPartition, kerr.UnknownTopicID:
		return webhook.CodeUnroutable
	case kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed:
		return webhook.CodeDenied
	}
	return ""
}
