package history

import (
	"fmt"
	"net/http"
	"time"

	"relay/internal/redact"
	"relay/internal/rules"
)

// Story is all that is known about an ID.
type Story struct {
	// ID is the relay's ID for what was asked about.
	ID string `json:"id"`
	// Request is the request asked about, or else the first that carried the event.
	Request RequestDetail `json:"request"`
	// Events are those of a request, or the one asked about. A provider's ID may name several, newest first.
	Events []EventStory `json:"events"`
	// MoreEvents counts the events that are left out.
	MoreEvents int `json:"more_events"`
}

// RequestDetail is a request with what it held.
type RequestDetail struct {
	Request
	RemoteIP string `json:"remote_ip"`
	// Path is what followed the source's own URL.
	Path    string      `json:"path"`
	Query   string      `json:"query"`
	Headers http.Header `json:"headers,omitempty"`
	Body    Content     `json:"body"`
	// Erased says that the query, headers and body were removed for good.
	Erased bool `json:"erased"`
	// Next says what can be done about a request that has no events.
	Next string `json:"next,omitempty"`
}

// EventStory is an event and what became of it.
type EventStory struct {
	Event
	// Requests carried the event: the first, then the newest duplicates.
	Requests []Request `json:"requests"`
	// MoreRequests counts the duplicates that are left out.
	MoreRequests int `json:"more_requests"`
	// Payload is the event's own part of a batch, or else the request's body.
	Payload Content `json:"payload"`
	// Rules are the rules as they were when the event arrived.
	Rules []Verdict `json:"rules"`
	// Unexplained says why Rules is empty, if the rules could not be run again.
	Unexplained string          `json:"unexplained,omitempty"`
	Deliveries  []DeliveryStory `json:"deliveries"`
	// MoreDeliveries counts the deliveries that are left out.
	MoreDeliveries int `json:"more_deliveries"`
}

// Verdict says why a rule did or did not match an event.
type Verdict struct {
	Rule    string `json:"rule"`
	Matched bool   `json:"matched"`
	// Reason gives the condition that decided, and what it gave.
	Reason string `json:"reason"`
}

// DeliveryStory is a delivery, what it sends and how it was answered.
type DeliveryStory struct {
	Delivery
	// Sent is null when there is nothing to send.
	Sent *Sent `json:"sent" jsonschema:"nullable"`
	// History has the newest attempts, oldest first.
	History []Attempt `json:"history"`
	// MoreAttempts counts the earlier attempts that are left out.
	MoreAttempts int `json:"more_attempts"`
	// Steps has the newest replays and discards, oldest first.
	Steps []DeliveryStep `json:"steps"`
	// MoreSteps counts the earlier steps that are left out.
	MoreSteps int `json:"more_steps"`
	// Next says what happens next, or what can be done.
	Next string `json:"next"`
}

// Sent is the part of an attempt that comes from the event and the rule. The
// destination's own headers may hold secrets, and are left out.
type Sent struct {
	Kind rules.Kind `json:"kind" jsonschema:"enum=http,enum=pull,enum=kafka,enum=nats,enum=amqp,enum=sqs,enum=river"`
	// Method is "" for a broker.
	Method string `json:"method"`
	// URL has the destination's address in today's rules. For any kind but http it is a description.
	URL string `json:"url"`
	// Headers are those that the rule's request gave.
	Headers http.Header `json:"headers,omitempty"`
	// Unchanged says that the body is the provider's own.
	Unchanged bool    `json:"unchanged"`
	Body      Content `json:"body"`
	// Copyable says that [Reader.Command] would give this reader a command for it.
	Copyable bool `json:"-"`
}

// Attempt is one try of a delivery.
type Attempt struct {
	Number     int       `json:"number"`
	StartedAt  time.Time `json:"started_at"`
	DurationMS float64   `json:"duration_ms"`
	// StatusCode is 0 when no answer came, and for a broker.
	StatusCode int `json:"status_code"`
	// Problem is "" after a success.
	Problem string `json:"problem"`
	// Answer is the start of the answer's body.
	Answer string `json:"answer"`
}

// Content is the start of a [Body], as text.
type Content struct {
	Text        string `json:"text"`
	ContentType string `json:"content_type"`
	// Size is the length of the whole, in bytes.
	Size      int  `json:"size"`
	Truncated bool `json:"truncated"`
	Redacted  bool `json:"redacted"`
}

// Body is a whole body as it may be shown.
type Body = redact.Body

// Outcome says in a few words how the attempt ended.
func (a Attempt) Outcome() string {
	switch {
	case a.Problem != "":
		return a.Problem
	case a.StatusCode == 0:
		return "confirmed by the broker"
	}
	return fmt.Sprint("answered ", a.StatusCode)
}
