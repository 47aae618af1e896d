package webhook

import "time"

// Event is one thing that happened. A batched request holds several.
type Event struct {
	ID      ID
	Request ID
	Source  string
	// EventID is the provider's ID, or one that the relay made. It may hold any bytes.
	EventID    string
	Type       string
	ReceivedAt time.Time
	// Note says what went wrong in reading the ID, the type or the batch.
	Note string
	// Item is the event's own JSON after a split, and nil when the event is the whole body.
	Item []byte
	// Ruleset names the rules that were in force when the event arrived.
	Ruleset int64
}

// Plan is an event and what the rules make of it.
type Plan struct {
	Event Event
	// Dedupe is how long the event's ID stays claimed. With 0 it is never a duplicate.
	Dedupe time.Duration
	// Fingerprint is nil, or a 16-byte hash of what the claim covers besides the ID.
	// Events with one ID and different fingerprints are different events.
	Fingerprint []byte
	Deliveries  []Planned
	// Deferred says that the rules have not run yet, so that Deliveries is empty. All later events of the request are deferred too.
	Deferred bool
	// Deferral is set with Deferred, and is the same for all events of the request.
	Deferral *Deferral
}

// Planned is a delivery that is not stored yet.
type Planned struct {
	Rule        string
	Destination string
	// Output counts the transform's outputs from 0.
	Output int
	// Status is Pending, Skipped (the transform gave nothing) or Failed (a jq error).
	Status DeliveryStatus
	Reason string
	// Override is nil when the request travels as it came.
	Override *Override
	// Order is nil when the rule has none.
	Order *Order
}

// Size returns the bytes that p adds to its request: those of its override and its reason.
func (p *Planned) Size() int {
	if p.Override == nil {
		return len(p.Reason)
	}
	return len(p.Override.Body) + p.Override.HeadSize()
}

// Order places a delivery among those of its rule and destination.
type Order struct {
	// Key is the canonical JSON of what order.key gave.
	Key string
	// Version is an exact decimal number, a time being its Unix seconds, or "" for none.
	Version  string
	Debounce time.Duration
}
