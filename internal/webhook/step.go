package webhook

import "time"

// StepKind says what a replay or a discard did to a delivery.
type StepKind string

// The kinds of step.
const (
	StepReplayed  StepKind = "replayed"
	StepHurried   StepKind = "hurried"
	StepCopied    StepKind = "copied"
	StepPlanned   StepKind = "current_rules"
	StepReplaced  StepKind = "replaced"
	StepDiscarded StepKind = "discarded"
	StepWithdrawn StepKind = "withdrawn"
	StepCancelled StepKind = "cancelled"
)

// Step is something other than an attempt that happened to a delivery after its event arrived.
type Step struct {
	Kind StepKind
	At   time.Time
	// Actor is who asked for it.
	Actor string
}
