package rules

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestParseDuration(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]time.Duration{
		"0": 0, "90s": 90 * time.Second, "30d": 720 * time.Hour, "1.5d": 36 * time.Hour, "1d 12h": 36 * time.Hour, "5 m": 5 * time.Minute,
	} {
		got, err := ParseDuration(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "30", "d", "-1s", "-1d", "1d-1h", "1w", "1h1d", "1..d", "999999d", "106751d24h"} {
		_, err := ParseDuration(text)
		assert.Error(t, err, text)
	}
}
