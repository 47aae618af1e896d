package doctor

import (
	"context"
	"fmt"
	"time"

	"relay/internal/terminal"
)

const (
	// noticeableSkew is far more than a time service leaves.
	noticeableSkew = 2 * time.Second
	// harmfulSkew is the usual tolerance for the timestamp in a provider's signature.
	harmfulSkew = 5 * time.Minute

	synchronise = "Switch on a time service, as with timedatectl set-ntp true. In a container, do that on the host."
)

func (e *examination) checkClock(_ context.Context, found *findings) {
	if e.database != nil && e.database.Server != nil {
		judgeSkew(e.database.Server.ClockAhead, found)
	} else if ahead := time.Until(e.activity.LastSeen); ahead > harmfulSkew {
		found.warn("the clock has gone back by at least "+terminal.Span(ahead)+" since the relay last ran", "Check the date. "+synchronise)
	}
	switch synchronised, err := clockIsSynchronised(); {
	case err != nil: // not every system tells
	case synchronised:
		found.ok("a time service keeps this machine's clock right")
	default:
		found.warn("no time service keeps this machine's clock right, and signed webhooks are rejected once it is minutes off", synchronise)
	}
}

func judgeSkew(databaseAhead time.Duration, found *findings) {
	direction := "behind"
	if databaseAhead < 0 {
		direction = "ahead of"
	}
	text := fmt.Sprintf("this machine's clock is %s %s PostgreSQL's", terminal.Span(databaseAhead.Abs()), direction)
	const next = "Run a time service on both machines."
	switch {
	case databaseAhead.Abs() >= harmfulSkew:
		found.fail(text+", so one of them is further off than signed webhooks allow", next)
	case databaseAhead.Abs() >= noticeableSkew:
		found.warn(text, next)
	default:
		found.ok("this machine's clock agrees with PostgreSQL's")
	}
}
