// Package backoff decides how long a failed delivery waits for its next attempt.
package backoff

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// MaxRetryAfter is the longest wait that a service can ask for.
const MaxRetryAfter = 24 * time.Hour

// Schedule says how often a delivery is retried, and after what waits.
type Schedule struct {
	// Retries counts the attempts after the first: 4 allows five attempts, and 0 only one.
	Retries int
	// Waits come after the first attempt, the second and so on. The last
	// repeats. Without any, those of [Default] apply.
	Waits []time.Duration
}

// Default retries for about three days.
var Default = Schedule{
	Retries: 40,
	Waits:   []time.Duration{time.Minute, 5 * time.Minute, 25 * time.Minute, 2 * time.Hour},
}

// Next returns the wait after tries failed attempts, and false when no retry
// is left. A longer retryAfter replaces the wait, up to [MaxRetryAfter].
func (s Schedule) Next(tries int, retryAfter time.Duration) (wait time.Duration, ok bool) {
	if tries > s.Retries {
		return 0, false
	}
	waits := s.Waits
	if len(waits) == 0 {
		waits = Default.Waits
	}
	wait = waits[min(max(tries, 1), len(waits))-1]
	return max(wait, min(retryAfter, MaxRetryAfter)), true
}

// ParseRetryAfter reads a Retry-After header, in seconds or as a date. The
// result is at most [MaxRetryAfter], and 0 for a past date or unreadable text.
func ParseRetryAfter(header string, now time.Time) time.Duration {
	header = strings.TrimSpace(header)
	seconds, err := strconv.ParseFloat(header, 64)
	if (err == nil || errors.Is(err, strconv.ErrRange)) && seconds > 0 {
		return time.Duration(min(seconds, MaxRetryAfter.Seconds()) * float64(time.Second))
	}
	date, err := http.ParseTime(header)
	if err != nil {
		return 0
	}
	return min(max(date.Sub(now), 0), MaxRetryAfter)
}

// Sleep waits until the time is up or ctx ends, and returns false if ctx has ended.
func Sleep(ctx context.Context, wait time.Duration) bool {
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
