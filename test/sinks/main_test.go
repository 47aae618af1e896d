// Package sinks_test runs one suite on every kind of destination, with the built binary. NATS, RabbitMQ
// and PostgreSQL are the real servers. franz-go's kfake stands in for Kafka, and moto for SQS.
package sinks_test

import (
	"net/http"
	"testing"

	"relay/internal/testenv/relaytest"
	"relay/test/sinks/servers"
)

func TestMain(m *testing.M) {
	servers.SetAWSEnvironment()
	relaytest.Main(m)
}

// A target is the far end of a destination. Each takes messages of up to maxMessage bytes.
type target interface {
	// Keys returns the destination, as YAML in flow style without its braces.
	Keys() string
	// received returns all that has arrived. Messages with one order key are in order.
	received() []message
	Kill()
	Restart()
}

const maxMessage = servers.MaxMessage

type message struct {
	header http.Header
	body   string
	// group is the record's key or the group ID, and id is the broker's own field for a message's ID.
	group, id string
}

func (m message) key() string { return m.header.Get("Idempotency-Key") }
