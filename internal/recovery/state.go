package recovery

import (
	"time"

	"relay/internal/recovery/feed"
	"relay/internal/schedule"
)

// state is what is stored of a source's recovery. It holds no secret, and nothing of a payload.
type state struct {
	// Settings is a hash of the keys of recover that say where the webhook is.
	Settings string
	// SettingsChangedAt is zero unless those have changed since the list was last read.
	SettingsChangedAt time.Time
	// Hook is the webhook that the settings lead to, and ListedHook identifies the one whose list was last read.
	Hook       feed.Hook
	ListedHook string
	// BeganAt is when recovery was turned on for that webhook. Only --since fetches anything older.
	BeganAt time.Time

	// The provider's list has been checked up to CheckedUntil, by its clock.
	CheckedUntil time.Time
	// Serial is the serial number of the newest entry that was checked. It is nil before the first check.
	Serial      *int64
	NextCheckAt time.Time
	// Requested is a check that has yet to begin, and Check the one under way. Either may be nil.
	Requested *checkRequest
	Check     *check
	Counts    Counts
	// Busy says that a check or a fetch is under way, or about to be.
	Busy bool

	// Failures counts the calls that have failed in a row, since FailingSince. Problem is why the last one did.
	Failures     int
	FailingSince time.Time
	Problem      string
	// ResendFailed says that the last failure was that of a resend, so reading the list successfully does not clear it.
	ResendFailed bool
	// Stuck says that the problem needs a person's attention.
	Stuck bool
	// RetryAt is the end of the wait after a failure, which a requested check cuts short. LimitedUntil is the end of a rate
	// limit, which nothing does.
	RetryAt, LimitedUntil time.Time

	// OverdueSince is when an event first stayed missing although it had been asked for.
	OverdueSince time.Time
	Gap          *gap
}

// checkRequest asks for a check ahead of the schedule.
type checkRequest struct {
	Since time.Time
	// Manual says that a person asked, which also clears the last problem and the counts.
	Manual bool
}

// gap describes events that cannot be recovered.
type gap struct {
	Text      string
	NoticedAt time.Time
}

// addRequest merges a request with any that is still waiting, and keeps the earlier Since.
func (s *state) addRequest(wanted checkRequest) {
	if wanted.Manual {
		s.Gap, s.Counts = nil, Counts{}
		s.clearProblem()
	}
	if s.Requested != nil {
		wanted.Since = schedule.Earliest(wanted.Since, s.Requested.Since)
	}
	s.Requested, s.RetryAt, s.Busy = &wanted, time.Time{}, true
}

// clearProblem records that calls to the provider work again.
func (s *state) clearProblem() { s.Failures, s.Problem, s.Stuck, s.ResendFailed = 0, "", false, false }
