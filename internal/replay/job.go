package replay

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"relay/internal/store"
	"relay/internal/webhook"
)

// State says how far a job has come.
type State string

// The states of a job.
const (
	// Selecting is still looking through what is stored, and may be sending already.
	Selecting State = "selecting"
	// Sending has queued everything. An erasure is then removing the last traces.
	Sending State = "sending"
	// Waiting has only deliveries left that wait: for a retry, a pause, an outage or a missing destination.
	Waiting    State = "waiting"
	Cancelling State = "cancelling"
	Cancelled  State = "cancelled"
	Done       State = "done"
)

// Job is an action that has been started.
type Job struct {
	ID   string `json:"id"`
	Verb Verb   `json:"verb"`
	// Rejected says that the replay verifies rejected requests again.
	Rejected bool `json:"rejected,omitempty"`
	// Summary spells the action as a command, without its IDs or its jq.
	Summary string `json:"summary"`
	// StartedBy is the actor who asked for it.
	StartedBy string `json:"started_by,omitempty"`
	// Sources are those that it can touch, and are left out if it can touch all.
	Sources []string `json:"sources,omitempty"`
	State   State    `json:"state" jsonschema:"enum=selecting,enum=sending,enum=waiting,enum=cancelling,enum=cancelled,enum=done"`
	Counts  Counts   `json:"counts"`
	// Queued counts the deliveries that the job has set going, and Ended those of them that are over.
	Queued int64 `json:"queued"`
	Ended  Ended `json:"ended"`
	// Problem is why the last step failed, which is tried again, or what a finished job had to leave.
	Problem    string    `json:"problem,omitempty"`
	StartedAt  time.Time `json:"started_at"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
}

// Ended counts deliveries by how they ended.
type Ended struct {
	Delivered int64 `json:"delivered"`
	Failed    int64 `json:"failed"`
	Skipped   int64 `json:"skipped"`
	Discarded int64 `json:"discarded"`
	// Cancelled were taken back by a cancellation.
	Cancelled int64 `json:"cancelled"`
}

// Total returns how many deliveries have ended in any way.
func (e Ended) Total() int64 { return e.Delivered + e.Failed + e.Skipped + e.Discarded + e.Cancelled }

func (e *Ended) count(status webhook.DeliveryStatus) {
	switch status {
	case webhook.Delivered:
		e.Delivered++
	case webhook.Failed:
		e.Failed++
	case webhook.Skipped:
		e.Skipped++
	default:
		e.Discarded++
	}
}

// progress is the part of a job's row that changes.
type progress struct {
	Verb                   Verb
	Rejected               bool
	Summary                string
	Sources                []string
	StartedBy, CancelledBy string
	// AuditEntry is the ID of the entry that has its counts.
	AuditEntry webhook.ID
	position
	Counts                       Counts
	Queued                       int64
	Ended                        Ended
	Selected, Waiting, Cancelled bool
	// Expanding says that some of its requests are still getting their deliveries.
	Expanding bool
	// WaitingSince is when its deliveries were last found all waiting.
	WaitingSince time.Time
	Problem      string
}

func (p *progress) outstanding() bool { return p.Expanding || p.Ended.Total() < p.Queued }

// row is a job as it is stored.
type row struct {
	id         webhook.ID
	revision   int64
	finishedAt time.Time
	progress   progress
}

func decodeRow(stored store.Action) (row, error) {
	r := row{id: stored.ID, revision: stored.Revision, finishedAt: stored.FinishedAt, progress: progress{Counts: Counts{}}}
	if stored.ID == 0 {
		return r, nil
	}
	err := json.Unmarshal(stored.Progress, &r.progress)
	return r, err
}

func (r *row) job() Job {
	p, state := r.progress, Sending
	switch finished := !r.finishedAt.IsZero(); {
	case finished && p.Cancelled:
		state = Cancelled
	case finished:
		state = Done
	case p.Cancelled:
		state = Cancelling
	case !p.Selected:
		state = Selecting
	case p.Waiting:
		state = Waiting
	}
	return Job{
		ID: jobID(r.id), Verb: p.Verb, Rejected: p.Rejected, Summary: p.Summary, State: state, Counts: p.Counts, Queued: p.Queued, Ended: p.Ended,
		StartedBy: p.StartedBy, Sources: p.Sources, Problem: p.Problem, StartedAt: r.id.Time(), FinishedAt: r.finishedAt,
	}
}

const jobPrefix = "job_"

func jobID(id webhook.ID) string { return fmt.Sprintf("%s%014x", jobPrefix, int64(id)) }

// parseJobID returns 0, which no job has, for any other text.
func parseJobID(text string) webhook.ID {
	id, err := strconv.ParseInt(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), jobPrefix), 16, 64)
	if err != nil {
		return 0
	}
	return webhook.ID(id)
}

func encode(value any) []byte {
	encoded, _ := json.Marshal(value) // tasks and progress hold only plain data
	return encoded
}
