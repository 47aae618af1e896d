package webhook

import "time"

// DeliveryStatus says how far a delivery has come.
type DeliveryStatus string

// The statuses of a delivery. All but Pending are final, until a replay.
const (
	Pending   DeliveryStatus = "pending"
	Delivered DeliveryStatus = "delivered"
	Failed    DeliveryStatus = "failed"
	Skipped   DeliveryStatus = "skipped"
	Discarded DeliveryStatus = "discarded"
)

// Stage is a delivery's place in its destination's queue.
type Stage int64

// The stages of a delivery.
const (
	// Done is out of the queue.
	Done Stage = iota
	// Ready starts once it is due and the destination has room.
	Ready
	// Bulk is Ready for a bulk replay: it yields to live traffic.
	Bulk
	// Blocked waits for an earlier delivery with the same order key.
	Blocked
	// Running holds one of the destination's slots.
	Running
	// Retrying waits for its River job.
	Retrying
	// Incoming was stored without the lock on its destination, usually by another node. The owner has yet to queue it.
	Incoming
)

// Delivery is one event, through one rule, to one destination.
type Delivery struct {
	ID ID
	// Nonce is the random part of its [Delivery.Key].
	Nonce       int64
	Event       ID
	Rule        string
	Destination string
	Output      int
	Status      DeliveryStatus
	// Reason says why the last attempt failed, or why the delivery ended without success.
	Reason string
	Code   Code
	// Overridden says that an [Override] is stored with the delivery.
	Overridden bool
	// Unevaluated says that there is nothing to send: its rule failed in jq or gave no output, or its event was set aside.
	Unevaluated bool

	Stage Stage
	// DueAt is the earliest time of the next attempt.
	DueAt time.Time
	// Attempts counts every recorded attempt, and Tries those since the last replay that count against the rule's retries.
	Attempts, Tries int
	// Replays counts how often it was sent again after it had ended.
	Replays int
	// Replaces is the key of the delivery that this one replaces, or "".
	Replaces string
	// Job is the River job that makes its next retry, and Node the one that makes its attempt. Either may be 0.
	Job, Node int64
	// LeasedUntil is when the lease of its latest pulled attempt ends.
	LeasedUntil time.Time
	// Crashes counts the attempts in a row during which their node died.
	Crashes int
	// Generation rises at each start, so that only the latest start can record an outcome.
	Generation int64
	// Bulk says that the delivery belongs to a bulk replay.
	Bulk bool
	// Hurried says that the end of an outage has made its retry due early, which happens only once.
	Hurried bool

	// OrderKey is a hash of the rule, the destination and [Order.Key], or "" without order.
	OrderKey string
	Version  string
	Debounce time.Duration
	// ClaimedUntil is when its event's dedupe claim expires. Its order key remembers the newest version at least that long.
	ClaimedUntil time.Time
}

// Key returns the delivery's public ID, which is its Idempotency-Key.
func (d *Delivery) Key() string { return d.ID.Delivery(d.Nonce) }

// Message is all that an attempt needs from the database.
type Message struct {
	Delivery Delivery
	Event    Event
	// Request has no Body when Override replaces it.
	Request  *Request
	Override *Override
	// TraceParent and TraceState are the attempt's trace headers, or "" without tracing. They are not stored.
	TraceParent, TraceState string
}

// Attempt is one try at sending a delivery, with its answer.
type Attempt struct {
	Delivery  ID
	Number    int
	StartedAt time.Time
	Duration  time.Duration
	// StatusCode is 0 when no answer came.
	StatusCode int
	// Problem is a readable cause without secrets, and "" after a success.
	Problem string
	Code    Code
	// Answer is the start of the answer's body.
	Answer []byte
}
