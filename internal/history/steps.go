package history

import (
	"time"

	"relay/internal/webhook"
)

// DeliveryStep is what a replay or a discard did to a delivery.
type DeliveryStep struct {
	At   time.Time        `json:"at"`
	Kind webhook.StepKind `json:"kind" jsonschema:"enum=replayed,enum=hurried,enum=copied,enum=current_rules,enum=replaced,enum=discarded,enum=withdrawn,enum=cancelled"`
	// Actor is who asked for it.
	Actor string `json:"actor,omitempty"`
	// Text is the Kind as a sentence.
	Text string `json:"text"`
}

var stepTexts = map[webhook.StepKind]string{
	webhook.StepReplayed:  "Replayed under the same key",
	webhook.StepHurried:   "A replay brought its retry forward",
	webhook.StepCopied:    "Made by a replay, under a new key",
	webhook.StepPlanned:   "Made by a replay, with the rules of that day",
	webhook.StepReplaced:  "Replaced by a delivery under a new key",
	webhook.StepDiscarded: "Discarded on request",
	webhook.StepWithdrawn: "Discarded by a replay, since the rules of that day do not make it",
	webhook.StepCancelled: "Its replay was cancelled",
}

// steps returns a delivery's newest steps, oldest first, and counts the rest.
func (s *snapshot) steps(delivery webhook.ID) (views []DeliveryStep, more int, err error) {
	steps, more, err := s.rows.Steps(s.ctx, delivery, maxListed)
	views = []DeliveryStep{}
	for _, step := range steps {
		views = append(views, DeliveryStep{At: step.At, Kind: step.Kind, Actor: step.Actor, Text: stepTexts[step.Kind]})
	}
	return views, more, err
}
