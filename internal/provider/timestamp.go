package provider

import (
	"fmt"
	"strconv"
	"time"
)

// DefaultTolerance is the usual limit on the age of a signed timestamp.
const DefaultTolerance = 5 * time.Minute

// TimeFormat names how a timestamp is written.
type TimeFormat string

// The formats of a timestamp.
const (
	Seconds      TimeFormat = "seconds"
	Milliseconds TimeFormat = "milliseconds"
	RFC3339      TimeFormat = "rfc3339"
)

// Timestamp says where a signed time is, and how far off it may be.
type Timestamp struct {
	// Place holds the timestamp. Leave it empty for one in the signature's own header.
	Place
	// Prefix marks the timestamp among the entries of the signature's own header, as "t=" does.
	Prefix string
	// First says that the timestamp is the first entry of that header, and has no prefix.
	First bool
	// Format is how the relay writes a timestamp. It defaults to the format of the one being replaced, or else Seconds. All
	// three formats are read.
	Format TimeFormat
	// Tolerance is the most by which it may differ, either way, from the time of arrival. 0 is no limit.
	Tolerance time.Duration
}

// AnyAge as a [Preset.Tolerance] lifts the limit.
const AnyAge time.Duration = -1

// timestamp returns a scheme's timestamp with the source's own tolerance, if it has one.
func (p *Provider) timestamp(t Timestamp) *Timestamp {
	p.needs.Timed = true
	if p.preset.Tolerance != 0 {
		t.Tolerance = max(p.preset.Tolerance, 0)
	}
	return &t
}

// parseTime reads a timestamp in any format. Seconds and milliseconds cannot
// be confused between the years 1973 and 5138.
func parseTime(stamp string) (time.Time, TimeFormat, bool) {
	const firstMillisecond = 1e11
	number, err := strconv.ParseInt(stamp, 10, 64)
	switch {
	case err != nil:
		at, err := time.Parse(time.RFC3339Nano, stamp)
		if err != nil {
			at, err = time.Parse("2006-01-02T15:04:05", stamp) // with no zone, and so in UTC
		}
		return at, RFC3339, err == nil
	case number >= firstMillisecond:
		return time.UnixMilli(number), Milliseconds, true
	}
	return time.Unix(number, 0), Seconds, true
}

// format writes at as the provider would. old is the timestamp that it replaces, if any.
func (t *Timestamp) format(at time.Time, old string) string {
	format := t.Format
	if _, used, ok := parseTime(old); ok && format == "" {
		format = used
	}
	switch format {
	case Milliseconds:
		return strconv.FormatInt(at.UnixMilli(), 10)
	case RFC3339:
		return at.UTC().Format(time.RFC3339)
	default:
		return strconv.FormatInt(at.Unix(), 10)
	}
}

func (t *Timestamp) checkAge(stamp string, arrival time.Time) error {
	if t == nil || t.Tolerance == 0 {
		return nil
	}
	at, _, ok := parseTime(stamp)
	if !ok {
		return fmt.Errorf("malformed timestamp %.40q: want Unix seconds, Unix milliseconds or RFC 3339", stamp)
	}
	if age := arrival.Sub(at).Truncate(time.Second); age > t.Tolerance {
		return fmt.Errorf("timestamp too old: signed %s before it arrived, which is %s over the limit of %s", age, age-t.Tolerance, t.Tolerance)
	}
	if lead := at.Sub(arrival).Truncate(time.Second); lead > t.Tolerance {
		return fmt.Errorf("timestamp in the future by %s, and the limit is %s: check this machine's clock", lead, t.Tolerance)
	}
	return nil
}
