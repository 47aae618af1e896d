// Package pull serves the two calls by which workers fetch a destination's deliveries and report on them.
package pull

import (
	"net/http"
	"time"
)

// The limits of the two calls.
const (
	// MaxMessages is how many messages or results one call has at most.
	MaxMessages = 1000
	MaxWait     = time.Minute
	// MaxAckBytes is the largest body of an ack.
	MaxAckBytes = 8 << 20
)

// Request is the body of POST /pull/NAME. Every field is optional.
type Request struct {
	// Max is 1 by default.
	Max int `json:"max,omitempty"`
	// Wait is a duration, 30s by default.
	Wait string `json:"wait,omitempty"`
	// URL is where the worker will send the messages. Their paths, queries and signatures are then those for it.
	URL string `json:"url,omitempty"`
}

// Message is an attempt: the HTTP request that the relay would have made. A pull is answered with {"messages": [...]}.
type Message struct {
	Lease string `json:"lease"`
	// Timeout is what is left of the lease, as a duration.
	Timeout string `json:"timeout"`
	// AnswerLimit is how many bytes of an answer the relay reads.
	AnswerLimit int `json:"answer_limit"`

	// ID is the Idempotency-Key.
	ID      string `json:"id"`
	EventID string `json:"event_id"`
	Type    string `json:"type"`
	Source  string `json:"source"`
	Attempt int    `json:"attempt"`

	Method string `json:"method"`
	// Path and Query are escaped, and may be "".
	Path    string      `json:"path"`
	Query   string      `json:"query"`
	Headers http.Header `json:"headers"`
	Body    []byte      `json:"body,omitempty"`
}

// Ack is the body of POST /pull/NAME/ack.
type Ack struct {
	Results []Result `json:"results"`
}

// Result is how an attempt ended. It is judged as an HTTP answer would be.
type Result struct {
	Lease  string `json:"lease"`
	Status int    `json:"status"`
	Answer string `json:"answer,omitempty"`
	// Problem, if the attempt failed, is shown in place of the status.
	Problem string `json:"problem,omitempty"`
	// RetryAfter is as the HTTP header.
	RetryAfter string `json:"retry_after,omitempty"`
}

// ValidStatus reports whether a [Result] may have this status.
func ValidStatus(status int) bool { return status >= 200 && status <= 599 }

// Acked is the answer to an ack.
type Acked struct {
	// Ignored has the leases that had run out or had a result already.
	Ignored []string `json:"ignored"`
}

// Refusal is the body of every answer but a 200.
type Refusal struct {
	Error string `json:"error"`
}
