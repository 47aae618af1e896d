package health

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"relay/internal/rules"
)

// Status is the state of the whole relay.
type Status struct {
	Destinations []Destination `json:"destinations"`
	Sources      []Source      `json:"sources"`
	Nodes        []Node        `json:"nodes"`
	// RulesHash names the rules in force on the node that answered.
	RulesHash string `json:"rules_hash"`
	// RulesError says why that node could not load its rules file again, if it could not.
	RulesError string `json:"rules_error"`
	// Concerns lists everything that needs attention, with the critical ones first.
	Concerns []Concern `json:"concerns"`
	// Incomplete says that the database could not be read, so that the lists may be empty.
	Incomplete bool `json:"incomplete,omitempty"`
}

// Destination returns one of the destinations, or an error that names them all.
func (s Status) Destination(name string) (Destination, error) {
	if s.Incomplete {
		return Destination{}, errors.New("the database cannot be read")
	}
	var names []string
	for _, d := range s.Destinations {
		if d.Name == name {
			return d, nil
		}
		names = append(names, d.Name)
	}
	return Destination{}, fmt.Errorf("there is no destination %q. There are: %s", name, strings.Join(names, ", "))
}

// DestinationState sums up a destination's health.
type DestinationState string

// The states of a destination. Where several hold, the first is given.
const (
	StateMissing  DestinationState = "missing" // has deliveries, but is not in the rules
	StatePaused   DestinationState = "paused"
	StateDown     DestinationState = "down"
	StateFailing  DestinationState = "failing"  // its last attempt failed
	StateDegraded DestinationState = "degraded" // a large share of its recent attempts failed, and some of those deliveries have not succeeded since
	StateOK       DestinationState = "ok"
)

// States lists them in that order.
var States = []DestinationState{StateMissing, StatePaused, StateDown, StateFailing, StateDegraded, StateOK}

// Destination is a service and its queue.
type Destination struct {
	Name  string           `json:"name"`
	State DestinationState `json:"state" jsonschema:"enum=missing,enum=paused,enum=down,enum=failing,enum=degraded,enum=ok"`
	// Kind is "" for a destination that has left the rules.
	Kind rules.Kind `json:"kind,omitempty" jsonschema:"enum=http,enum=pull,enum=kafka,enum=nats,enum=amqp,enum=sqs,enum=river"`
	// Address says where deliveries go, without anything that could be a secret.
	Address string `json:"address"`
	// Shared says, to a reader who is limited to some sources, that others use it too. The counts are then of the reader's own deliveries.
	Shared bool `json:"shared,omitempty"`
	// Pending is the backlog, which includes Running.
	Pending int64 `json:"pending"`
	Running int64 `json:"running"`
	Failed  int64 `json:"failed"`
	// OldestPendingAt is when the oldest pending delivery was made.
	OldestPendingAt time.Time `json:"oldest_pending_at,omitzero"`
	// FailingSince is the time of the first failure after the last success.
	FailingSince  time.Time `json:"failing_since,omitzero"`
	LastProblem   string    `json:"last_problem"`
	LastSuccessAt time.Time `json:"last_success_at,omitzero"`
	// RecentAttempts counts those of the last one to two minutes, or at low traffic of up to fifteen.
	RecentAttempts int64 `json:"recent_attempts"`
	RecentFailures int64 `json:"recent_failures"`
	// FailedSince is when the oldest failed delivery had its last attempt.
	FailedSince time.Time `json:"failed_since,omitzero"`
	// LastFailure says why the newest failed delivery failed.
	LastFailure string `json:"last_failure,omitempty"`
}

// Source is a URL that a provider posts to.
type Source struct {
	Name           string    `json:"name"`
	LastAcceptedAt time.Time `json:"last_accepted_at,omitzero"`
	// Rejected counts the rejected requests that are kept.
	Rejected int64 `json:"rejected"`
	// RejectedSince is when the oldest of them came.
	RejectedSince time.Time `json:"rejected_since,omitzero"`
	// PushedOut counts the rejected requests that were deleted to make room for newer ones.
	PushedOut int64 `json:"pushed_out"`
	// LastRejection is the reason of the newest rejected request.
	LastRejection string `json:"last_rejection"`
}

// Node is one running relay.
type Node struct {
	Name      string    `json:"name"`
	Version   string    `json:"version"`
	RulesHash string    `json:"rules_hash"`
	StartedAt time.Time `json:"started_at"`
	SeenAt    time.Time `json:"seen_at"`
	// RoundTripMS is the time of a round trip to the database.
	RoundTripMS float64 `json:"round_trip_ms"`
	// Slow says that its link is so slow that it leaves its deliveries to the other nodes.
	Slow bool `json:"slow"`
}
