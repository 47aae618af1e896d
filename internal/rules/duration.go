package rules

import (
	"errors"
	"math"
	"regexp"
	"strings"
	"time"
)

var (
	leadingDays = regexp.MustCompile(`^([\d.]+)d`)
	// It leaves the text out, which the caller may know to be safe to show.
	errDuration = errors.New("not a duration: give a number and a unit, such as 500ms, 30s, 5m, 2h or 30d")
)

// ParseDuration is [time.ParseDuration] with the further unit d, for 24 hours, as in
// "30d" or "1d12h". It passes over spaces, and refuses a negative duration.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.ReplaceAll(text, " ", "")
	var days time.Duration
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		hours, err := time.ParseDuration(match[1] + "h")
		if err != nil || hours > math.MaxInt64/24 {
			return 0, errDuration
		}
		days = 24 * hours
		if text = text[len(match[0]):]; text == "" {
			return days, nil
		}
	}
	rest, err := time.ParseDuration(text)
	if err != nil || rest < 0 || rest > math.MaxInt64-days {
		return 0, errDuration
	}
	return days + rest, nil
}
