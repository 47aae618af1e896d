package health

import (
	"time"

	"relay/internal/store/query"
)

const (
	// Recent attempts are those of the current and the previous minute. If there are fewer
	// than enoughAttempts, earlier minutes are added, going back at most LongestWindow.
	enoughAttempts = 20
	LongestWindow  = 15 * time.Minute

	// Failures are a large share if there are at least minFailures, and at least one in failureShare attempts.
	failureShare = 5
	minFailures  = 5
)

// activity is a destination's minutes with attempts, newest first.
type activity []query.Activity

// recent adds up the recent attempts. The sum's Start is the earliest minute that had a failure.
func (minutes activity) recent(now time.Time) (sum query.Activity) {
	for _, minute := range minutes {
		if minute.Start.Before(previousMinute(now)) && sum.Successes+sum.Failures >= enoughAttempts {
			break
		}
		sum.Successes, sum.Failures, sum.GivenUp = sum.Successes+minute.Successes, sum.Failures+minute.Failures, sum.GivenUp+minute.GivenUp
		if minute.Failures > 0 {
			sum.Start = minute.Start
		}
	}
	return sum
}

func previousMinute(now time.Time) time.Time { return now.Truncate(time.Minute).Add(-time.Minute) }

func largeShareFailed(a query.Activity) bool {
	return a.Failures >= minFailures && a.Failures*failureShare >= a.Successes+a.Failures
}

// clearsWithin reports whether a backlog will be gone within limit, at the pace of the current and the previous minute.
func (minutes activity) clearsWithin(limit time.Duration, backlog int64, now time.Time) bool {
	var ended int64
	for _, minute := range minutes {
		if !minute.Start.Before(previousMinute(now)) {
			ended += minute.Successes + minute.GivenUp
		}
	}
	return float64(backlog) <= float64(ended)*limit.Seconds()/now.Sub(previousMinute(now)).Seconds()
}
