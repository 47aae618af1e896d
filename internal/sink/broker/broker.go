// Package broker holds what the sinks of queues and streams share.
package broker

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"strconv"

	"relay/internal/payload"
	"relay/internal/rules"
	"relay/internal/sink"
	"relay/internal/webhook"
)

// Message is a delivery as a broker gets it. Its body and header values are shared, and must not be changed.
type Message struct {
	Header http.Header
	Body   []byte
	// Key is the Idempotency-Key, and OrderKey the hash of the order key or "".
	Key, OrderKey string
	Replays       int
}

// DedupeID lets a broker deduplicate a repeated attempt, but not a deliberate replay.
func (m *Message) DedupeID() string {
	if m.Replays == 0 {
		return m.Key
	}
	return m.Key + "." + strconv.Itoa(m.Replays)
}

// Send makes an attempt with publish, which returns the broker's receipt once it has confirmed the message.
// Any error but a final [Fault] holds for every message alike, so it counts towards an outage.
func Send(message *webhook.Message, to *rules.Destination, publish func(*Message) (receipt string, err error)) sink.Result {
	hide := sink.Secrets{To: to}
	m, err := newMessage(message, to)
	if err != nil {
		return sink.Result{NoRetry: true, Unsent: true, Attempt: hide.Failure(webhook.CodeDamaged, "not sent: "+err.Error())}
	}
	receipt, err := publish(m)
	if err == nil {
		return sink.Result{Success: true, Attempt: webhook.Attempt{Answer: []byte(receipt)}}
	}
	return failure(err, to)
}

func failure(err error, to *rules.Destination) sink.Result {
	hide := sink.Secrets{To: to}
	if fault, ok := errors.AsType[*Fault](err); ok {
		final := fault.Code == webhook.CodeTooLarge || fault.Code == webhook.CodeUnfit
		return sink.Result{NoRetry: final, Unsent: final, Unreachable: !final, Attempt: hide.Failure(fault.Code, fault.Error())}
	}
	code, text := sink.Cause(err, to.Timeout)
	if code == webhook.CodeOther {
		code, text = webhook.CodeBroker, webhook.CodeBroker.Text()+": "+text
	}
	return sink.Result{Unreachable: true, Attempt: hide.Failure(code, text)}
}

// Fault is a refusal whose cause is known. One with CodeTooLarge or CodeUnfit is final, and is not retried.
type Fault struct {
	Code   webhook.Code
	Detail string
}

func (f *Fault) Error() string { return f.Code.Text() + ": " + f.Detail }

// Refusal returns err as a [Fault].
func Refusal(code webhook.Code, err error) error { return &Fault{Code: code, Detail: err.Error()} }

// newMessage decompresses the body, since no consumer of a queue expects a Content-Encoding.
func newMessage(message *webhook.Message, to *rules.Destination) (*Message, error) {
	d, override := &message.Delivery, to.Kind().Carried(message.Override, "")
	m := &Message{Header: make(http.Header, 12), Body: override.Body, Key: d.Key(), OrderKey: d.OrderKey, Replays: d.Replays}
	contentType := override.ContentType
	if !override.Replaced {
		arrived, err := payload.Of(message.Request)
		if err != nil {
			return nil, err
		}
		m.Body, contentType = arrived.Bytes(), cmp.Or(contentType, message.Request.Header.Get("Content-Type"))
	}
	if contentType != "" {
		m.Header["Content-Type"] = []string{contentType}
	}
	for name, values := range override.Header {
		m.Header[http.CanonicalHeaderKey(name)] = values
	}
	maps.Copy(m.Header, to.Header)
	sink.Stamp(m.Header, message)
	sink.Respell(m.Header, override.Header, to)
	return m, nil
}
