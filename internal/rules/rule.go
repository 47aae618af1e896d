package rules

import (
	"path/filepath"
	"strings"
	"time"

	"relay/internal/backoff"
	"relay/internal/transform"
)

// DefaultIDField is the key under which a transformed object keeps the event ID.
const DefaultIDField = "event_id"

// AllSources, as a rule's source, stands for every source but [AlertSource].
const AllSources = "*"

// Rule says which events go where, in what shape. Each program may be nil.
type Rule struct {
	Name string
	// File is the path of the file that holds the rule.
	File string
	// Sources has every source that the rule takes, and may be shared with other rules.
	Sources []string
	// AllSources says that the file gives [AllSources] for them.
	AllSources bool
	// Events has patterns for the type, in which * matches any characters. With none, all types match.
	Events []string
	When   *transform.Program

	Transform *transform.Program
	// IDField is the key under which a transformed object gets the event ID, and "" to leave it out.
	IDField string
	// ContentType is that of a transformed body, and "" for JSON.
	ContentType string
	Request     *transform.Program
	Order       *Order

	// To names destinations.
	To []string
	// ToURL says that the file gives a URL, which makes a destination of the rule's name.
	ToURL bool
	Retry backoff.Schedule
}

// sourcesAsWritten is Sources with [AllSources] in place of the names that it stands for.
func (r *Rule) sourcesAsWritten() []string {
	switch {
	case !r.AllSources:
		return r.Sources
	case r.Sources[len(r.Sources)-1] == AlertSource:
		return []string{AllSources, AlertSource}
	}
	return []string{AllSources}
}

// Selected reports whether a selector names the rule or its file. In a selector, * matches any characters.
func (r *Rule) Selected(selector string) bool {
	return matchPattern(selector, r.Name) || isYAML(selector) && matchPattern(selector, filepath.Base(r.File))
}

// Order makes the deliveries of a rule go one at a time for each key.
type Order struct {
	// Key is nil when the whole rule has one key.
	Key *transform.Program
	// Version is nil when arrival alone decides.
	Version  *transform.Program
	Debounce time.Duration
}

// takes reports whether patterns match an event's type or, with parents, what comes before its first dot.
func takes(patterns []string, eventType string, parents bool) bool {
	for _, pattern := range patterns {
		if matchPattern(pattern, eventType) || parents && pattern == parentType(eventType) {
			return true
		}
	}
	return len(patterns) == 0
}

func parentType(eventType string) string {
	parent, _, _ := strings.Cut(eventType, ".")
	return parent
}

// matchPattern differs from path.Match, whose * stops at the slash in Shopify's "orders/create".
func matchPattern(pattern, text string) bool {
	piece, pattern, starred := strings.Cut(pattern, "*")
	if !starred {
		return piece == text
	}
	text, found := strings.CutPrefix(text, piece)
	for found {
		if piece, pattern, starred = strings.Cut(pattern, "*"); !starred {
			return strings.HasSuffix(text, piece)
		}
		_, text, found = strings.Cut(text, piece)
	}
	return false
}
