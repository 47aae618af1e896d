package store

import (
	"relay/internal/db"
	"relay/internal/webhook"
)

var insertSteps = db.Insert("steps", `delivery bigint, taken_at bigint, kind text, actor text`, "ON CONFLICT DO NOTHING")

// Steps collects what an action does to deliveries within one transaction, for their stories.
type Steps struct {
	tx     *Tx
	actor  string
	values []any
	// matched are the events that got a new delivery, which may be their first.
	matched []int64
}

// NewSteps returns an empty list of the steps that an actor takes in tx.
func NewSteps(tx *Tx, actor string) *Steps { return &Steps{tx: tx, actor: actor} }

// Add notes a step.
func (s *Steps) Add(d *Delivery, kind webhook.StepKind) {
	s.values = append(s.values, int64(d.ID), Micros(s.tx.Now), string(kind), s.actor)
	if d.stored.ID == 0 {
		s.matched = append(s.matched, int64(d.Event))
	}
}

// Write stores the steps.
func (s *Steps) Write() {
	s.tx.sql.Write(insertSteps, s.values, nil)
	if len(s.matched) > 0 {
		// The CASE keeps the planner on the primary key.
		s.tx.sql.Exec(`UPDATE events SET unmatched = false WHERE id = ANY($1) AND CASE WHEN unmatched THEN true ELSE false END`, s.matched)
	}
}
