package recovery

import (
	"context"
	"time"

	"relay/internal/schedule"
)

// gapShown is how long events that cannot be recovered stay a concern.
const gapShown = 3 * 24 * time.Hour

// State says what a recovery is doing.
type State string

// The states of a recovery.
const (
	Checking State = "checking"
	Fetching State = "fetching"
	// Waiting is held up by a rate limit or a temporary failure, and Failing by something that needs a person. Both try again.
	Waiting State = "waiting"
	Failing State = "failing"
	Idle    State = "idle"
)

// Counts are those of the latest round of work.
type Counts struct {
	// Checked counts the entries of the provider's list, and Missing those whose event had not arrived.
	Checked int64 `json:"checked"`
	Missing int64 `json:"missing"`
	// Resent counts the events that the provider was asked to send again, Imported those taken from its list, and Lost those
	// given up.
	Resent   int64 `json:"resent"`
	Imported int64 `json:"imported"`
	Lost     int64 `json:"lost"`
}

// Progress is how far the recovery of a source has come.
type Progress struct {
	Source   string `json:"source"`
	Provider string `json:"provider"`
	State    State  `json:"state" jsonschema:"enum=checking,enum=fetching,enum=waiting,enum=failing,enum=idle"`
	Counts
	// Left counts the missing events that are still to be asked for.
	Left         int64     `json:"left"`
	CheckedUntil time.Time `json:"checked_until"`
	// Problem is why the last call failed, which is made again at RetryAt.
	Problem string    `json:"problem,omitempty"`
	RetryAt time.Time `json:"retry_at,omitzero"`
	// Gap describes events that cannot be recovered.
	Gap string `json:"gap,omitempty"`
	// Examples are the oldest missing events. Only a dry run has them.
	Examples []Example `json:"examples,omitempty"`
}

// Example is a missing event.
type Example struct {
	EventID string    `json:"event_id"`
	At      time.Time `json:"at"`
}

// Progress returns how far the recovery of a source has come.
func (s *Service) Progress(ctx context.Context, name string) (Progress, error) {
	source, err := s.source(name, time.Time{})
	if err != nil {
		return Progress{}, err
	}
	r, err := s.load(ctx, source)
	if err != nil {
		return Progress{}, err
	}
	missing, err := s.stored.Summary(ctx, name)
	p := r.progress()
	p.Left = missing.Untried
	return p, err
}

func (r *run) progress() Progress {
	p := Progress{Source: r.source.Name, Provider: r.traits.Title, State: Idle, Counts: r.Counts, CheckedUntil: r.CheckedUntil, Problem: r.Problem}
	switch retryAt := schedule.Latest(r.RetryAt, r.LimitedUntil); {
	case r.Stuck:
		p.State, p.RetryAt = Failing, retryAt
	case retryAt.After(r.now()):
		p.State, p.RetryAt = Waiting, retryAt
	case r.Check != nil || r.Requested != nil:
		p.State = Checking
	case r.Busy:
		p.State = Fetching
	}
	if r.Gap != nil && r.now().Sub(r.Gap.NoticedAt) < gapShown {
		p.Gap = r.Gap.Text
	}
	return p
}
