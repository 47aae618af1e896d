package history

import (
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"relay/internal/rules"
	"relay/internal/store/query"
)

// Filter picks rows of a list. Empty fields pick everything, and the rest must
// all hold. A field of another list applies through the rows that belong together: Rule picks the events that
// have a delivery by that rule, and Source the deliveries of that source's events.
type Filter struct {
	Source      string `json:"source,omitempty"`
	Rule        string `json:"rule,omitempty"`
	Destination string `json:"destination,omitempty"`
	// Status is a request's on requests and a delivery's on deliveries. On
	// events it is that of any delivery, or "duplicate" or "unmatched".
	Status string `json:"status,omitempty"`
	// Type is an event type, or the start of one followed by *.
	Type string `json:"type,omitempty"`
	// Since is the earliest time at which a row was stored.
	Since time.Time `json:"since,omitzero"`
	// Until is the time before which a row was stored.
	Until time.Time `json:"until,omitzero"`
	// Where is a jq condition on the payload as it is shown, so after redaction.
	Where string `json:"where,omitempty"`
	// Unredacted makes Where see the redacted values. Its text and its errors are then never stored or shown.
	Unredacted bool `json:"unredacted,omitempty"`
	// Text is plain text to find, in any case, in the payload as it is shown or in the provider's ID.
	Text string `json:"text,omitempty"`
}

// FilterField describes a field of [Filter] as a flag or a query parameter.
type FilterField struct{ Name, Help string }

// FilterFields lists what [ParseFilter] reads.
var FilterFields = []FilterField{
	{"source", "only those from this source"},
	{"rule", "only those that went through this rule"},
	{"destination", "only those for this destination"},
	{"status", "only those with this status"},
	{"type", "only this event type, which may end in *"},
	{"since", "only those from this time on: 90m, 7d, 2026-03-01, 2026-03-01 14:30 or RFC 3339"},
	{"until", "only those before this time"},
	{"where", "only those whose payload meets this jq condition"},
	{"text", "only those whose payload or provider's ID holds this text, in any case"},
}

// ParseFilter reads the [FilterFields] through get, such as [url.Values.Get].
// A duration counts back from now, and a time without a zone is in now's.
func ParseFilter(get func(name string) string, now time.Time) (Filter, error) {
	filter := Filter{
		Source: get("source"), Rule: get("rule"), Destination: get("destination"),
		Status: strings.ToLower(get("status")), Type: get("type"), Where: get("where"), Text: get("text"),
	}
	var err error
	if filter.Since, err = parseTime("since", get("since"), now); err != nil {
		return Filter{}, err
	}
	if filter.Until, err = parseTime("until", get("until"), now); err != nil {
		return Filter{}, err
	}
	return filter, filter.check()
}

// Values undoes [ParseFilter], and adds Unredacted, which that does not read.
func (f Filter) Values() url.Values {
	values := url.Values{}
	for name, value := range map[string]string{
		"source": f.Source, "rule": f.Rule, "destination": f.Destination, "status": f.Status,
		"type": f.Type, "where": f.Where, "text": f.Text, "since": formatTime(f.Since), "until": formatTime(f.Until),
	} {
		if value != "" {
			values.Set(name, value)
		}
	}
	if f.Unredacted {
		values.Set("unredacted", "true")
	}
	return values
}

// IsZero reports whether f picks everything.
func (f Filter) IsZero() bool { return len(f.Values()) == 0 }

// The statuses that a [Filter] can name.
var (
	RequestStatuses  = query.RequestStatuses
	DeliveryStatuses = query.DeliveryStatuses
)

// ReadsPayloads reports whether f has a condition on payloads, which may itself quote one.
func (f Filter) ReadsPayloads() bool { return f.Where != "" || f.Text != "" }

// columns returns the part of f that the database can test.
func (f Filter) columns() query.Filter {
	return query.Filter{Source: f.Source, Rule: f.Rule, Destination: f.Destination, Status: f.Status, Type: f.Type, Since: f.Since, Until: f.Until}
}

func (f Filter) checkFor(l *query.List) error {
	if f.Status != "" && !slices.Contains(l.Statuses, f.Status) {
		return Invalid("%s have no status %q: use one of %s", l.Table, f.Status, strings.Join(l.Statuses, ", "))
	}
	return f.check()
}

func (f Filter) check() error {
	for name, values := range f.Values() {
		if !utf8.ValidString(values[0]) || strings.ContainsRune(values[0], 0) {
			return Invalid("%s holds a NUL or is not UTF-8", name)
		}
	}
	if f.Unredacted && f.Where == "" {
		return Invalid("unredacted goes with where")
	}
	if f.Text != "" && strings.TrimSpace(f.Text) == "" {
		return Invalid("text is only white space, and would pick everything")
	}
	if strings.Contains(strings.TrimSuffix(f.Type, "*"), "*") {
		return Invalid("type takes * only at its end: for other patterns use where, as in '$event.type | endswith(\".paid\")'")
	}
	if !f.Since.IsZero() && !f.Until.IsZero() && !f.Since.Before(f.Until) {
		return Invalid("since (%s) is not before until (%s)", f.Since.Format(time.RFC3339), f.Until.Format(time.RFC3339))
	}
	return nil
}

func parseTime(name, text string, now time.Time) (time.Time, error) {
	if text = strings.TrimSpace(text); text == "" {
		return time.Time{}, nil
	}
	if ago, err := rules.ParseDuration(strings.ToLower(text)); err == nil {
		return now.Add(-ago), nil
	}
	spelling := strings.NewReplacer("T", " ", "/", "-").Replace(strings.ToUpper(text))
	for _, clock := range []string{"", " 15:04", " 15:04:05"} {
		for _, zone := range []string{"", "Z07:00", " Z07:00", "Z0700", " Z0700"} {
			if t, err := time.ParseInLocation("2006-1-2"+clock+zone, spelling, now.Location()); err == nil {
				return t, nil
			}
		}
	}
	return time.Time{}, Invalid("%s: %q is not a duration (90m, 7d) or a time with the year first (2026-03-01, 2026-03-01 14:30, 2026-03-01T14:30:00Z)", name, text)
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}
