package rules

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"relay/internal/webhook"
	"relay/internal/yamlfile"
)

// A name goes into URLs, headers, metrics and command lines as it is.
var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// name checks the name of a source, destination or rule, and adds it to taken.
func (l *loader) name(name yamlfile.Text, taken map[string]place) {
	folded := strings.ToLower(name.Value)
	if !namePattern.MatchString(name.Value) {
		l.Errorf(name.At, "a name is 1 to 64 of a-z, A-Z, 0-9, '-', '_' and '.', and starts with a letter or digit")
	} else if other, ok := taken[folded]; ok {
		l.Errorf(name.At, "the name %q is used on %s already; rename one", name.Value, l.lineOf(other))
	} else {
		taken[folded] = place{l.File, name.At}
	}
}

// nonEmpty returns a list's items. It refuses an empty list, which could mean all or none.
func (l *loader) nonEmpty(list texts) []yamlfile.Text {
	if list.Given() && len(list.Items) == 0 {
		l.Errorf(list.At, "%s is an empty list; add an item, or remove the line", list.Key)
	}
	return list.Items
}

// maxDuration keeps every sum of a time and a few durations in range.
const (
	day         = 24 * time.Hour
	maxDuration = 3650 * day
)

// duration takes what is above zero and at most limit, which is whole hours.
func (l *loader) duration(text yamlfile.Text, fallback, limit time.Duration) time.Duration {
	if !text.Given() {
		return fallback
	}
	value, err := ParseDuration(text.Value)
	switch {
	case err != nil:
		l.Errorf(text.At, "%s is %v", text.Key, err)
	case value == 0:
		l.Errorf(text.At, "%s must be more than zero", text.Key)
	case value > limit && limit > day:
		l.Errorf(text.At, "%s must be at most %dd", text.Key, limit/day)
	case value > limit:
		l.Errorf(text.At, "%s must be at most %dh", text.Key, limit/time.Hour)
	}
	return value
}

func (l *loader) number(number yamlfile.Int, fallback, least, most int) int {
	if !number.Given() {
		return fallback
	}
	if number.Value < least || number.Value > most {
		l.Errorf(number.At, "%s must be from %d to %d", number.Key, least, most)
	}
	return number.Value
}

// choice returns the word in lower case, or "" if it is not one of the choices.
func (l *loader) choice(text yamlfile.Text, choices ...string) string {
	if word := strings.ToLower(text.Value); slices.Contains(choices, word) {
		return word
	}
	if text.Given() {
		l.Errorf(text.At, "%s has an unknown value%s", text.Key, l.Suggest(text.Value, slices.Values(choices)))
	}
	return ""
}

// isRelayHeader reports whether the relay sets a header, or keeps the name for itself, on every attempt.
func isRelayHeader(name string) bool {
	return name == "Idempotency-Key" || strings.HasPrefix(name, "Relay-")
}

// headerName returns the canonical form.
func (l *loader) headerName(text yamlfile.Text) string {
	name := http.CanonicalHeaderKey(text.Value)
	if !httpguts.ValidHeaderFieldName(name) {
		l.Errorf(text.At, "not a header's name: use letters, digits and '-'")
	} else if webhook.IsFramingHeader(name) {
		l.Errorf(text.At, "%s belongs to the connection, and the relay sets it itself; remove it", name)
	}
	return name
}

// headers expands the values, and passes whatever in them may be a secret to keep.
func (l *loader) headers(spec textsByName, keep func(...string)) http.Header {
	header := make(http.Header, len(spec.Entries))
	for _, entry := range spec.Entries {
		name, value := l.headerName(entry.Key), l.expand(entry.Value)
		text := strings.TrimSpace(value.text)
		if header[name] != nil {
			l.Errorf(entry.Key.At, "the header is given twice, since letter case does not count; keep one")
		}
		if !httpguts.ValidHeaderFieldValue(text) {
			l.Errorf(entry.Value.At, "the header's value holds a line break or another control character")
		}
		header[name] = []string{text}
		keep(value.parts...)
		keep(secretsOfField(name, text)...)
	}
	return header
}
