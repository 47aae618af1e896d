package backoff

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func waits(s Schedule) (all []time.Duration) {
	for tries := 1; ; tries++ {
		wait, ok := s.Next(tries, 0)
		if !ok {
			return all
		}
		all = append(all, wait)
	}
}

func TestSchedule(t *testing.T) {
	t.Parallel()
	const second, minute, hour = time.Second, time.Minute, time.Hour
	assert.Equal(t, []time.Duration{minute, 5 * minute, 25 * minute, 2 * hour, 2 * hour}, waits(Schedule{Retries: 5}))
	assert.Equal(t, []time.Duration{second, minute, minute}, waits(Schedule{Retries: 3, Waits: []time.Duration{second, minute}}))
	assert.Empty(t, waits(Schedule{}))

	var total time.Duration
	for _, wait := range waits(Default) {
		total += wait
	}
	assert.Equal(t, 74*hour+31*minute, total)
}

func TestRetryAfterOnlyLengthensAWait(t *testing.T) {
	t.Parallel()
	for asked, want := range map[time.Duration]time.Duration{
		-time.Hour: time.Minute, time.Second: time.Minute, time.Hour: time.Hour, 100 * time.Hour: 24 * time.Hour,
	} {
		wait, ok := Default.Next(1, asked)
		assert.True(t, ok)
		assert.Equal(t, want, wait)
	}
	_, ok := Schedule{Retries: 1}.Next(2, time.Hour)
	assert.False(t, ok, "it grants no further retry")
}

func TestParseRetryAfter(t *testing.T) {
	t.Parallel()
	now := time.Date(2025, 3, 4, 10, 0, 0, 0, time.UTC)
	for header, want := range map[string]time.Duration{
		" 120 ": 2 * time.Minute, "1.5": 1500 * time.Millisecond,
		"99999999999999999999999": MaxRetryAfter, "1e999": MaxRetryAfter,
		"Tue, 04 Mar 2025 10:30:00 GMT":   30 * time.Minute,
		"Tuesday, 04-Mar-25 10:30:00 GMT": 30 * time.Minute,
		"Fri, 31 Dec 9999 00:00:00 GMT":   MaxRetryAfter,
		"Tue, 04 Mar 2025 09:00:00 GMT":   0,
		"":                                0, "0": 0, "-5": 0, "NaN": 0, "soon": 0,
	} {
		assert.Equal(t, want, ParseRetryAfter(header, now), header)
	}
}
