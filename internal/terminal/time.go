package terminal

import (
	"fmt"
	"strings"
	"time"
)

// Time formats t in the local zone, and the zero time as "".
func Time(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

// Span formats d in its two largest units, as in "2d3h", "5m10s" or "42ms".
func Span(d time.Duration) string {
	const day = 24 * time.Hour
	switch d = max(d, 0); {
	case d >= day:
		return fmt.Sprintf("%dd%dh", d/day, d%day/time.Hour)
	case d >= time.Hour:
		return fmt.Sprintf("%dh%dm", d/time.Hour, d%time.Hour/time.Minute)
	case d >= time.Second:
		return d.Truncate(time.Second).String()
	default:
		return fmt.Sprintf("%dms", d.Milliseconds())
	}
}

var zeroUnits = strings.NewReplacer("h0m0s", "h", "m0s", "m")

// Duration formats d exactly, as the rules would give it: "5m" and not "5m0s".
func Duration(d time.Duration) string { return zeroUnits.Replace(d.String()) }
