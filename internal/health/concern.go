package health

import (
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"relay/internal/webhook"
)

// Kind says what is wrong.
type Kind string

// The kinds of concern. Of those from KindMissing to KindBacklog, a destination has only the first that applies.
const (
	KindDatabase    Kind = "database"
	KindRules       Kind = "rules"
	KindRulesDiffer Kind = "rules_differ"
	KindSlowNode    Kind = "slow_node"

	KindMissing  Kind = "missing"
	KindPaused   Kind = "paused"
	KindDown     Kind = "down"
	KindFailing  Kind = "failing"
	KindDegraded Kind = "degraded"
	KindBacklog  Kind = "backlog"
	KindFailed   Kind = "failed"

	KindRefusing Kind = "refusing"
	KindRejected Kind = "rejected"
	KindSilent   Kind = "silent"
	KindDeferred Kind = "deferred"
)

// Severity says how soon a concern needs a person.
type Severity string

// The severities. Concerns are sorted by these words, so the more urgent must come first in the alphabet.
const (
	// Critical means that webhooks will not arrive unless somebody acts.
	Critical Severity = "critical"
	Warning  Severity = "warning"
)

// Concern is something that needs attention.
type Concern struct {
	Kind Kind `json:"kind"`
	// Name is that of the destination, the source or the node.
	Name  string    `json:"name"`
	Since time.Time `json:"since"`
	// Text says what is wrong, why, and how much waits. It is the Title and then the Detail.
	Text   string `json:"text"`
	Title  string `json:"title"`
	Detail string `json:"detail"`
	// Count is how many deliveries or requests wait because of it.
	Count int64 `json:"count"`
	// Next is the step to take, which usually ends in a command.
	Next     string   `json:"next"`
	Severity Severity `json:"severity" jsonschema:"enum=critical,enum=warning"`

	// Alert, if set, is the type of an alert that is raised once while the concern lasts. The alert shows
	// Title and Next, and cannot be erased, so only Detail may quote a payload or an answer.
	Alert string       `json:"-"`
	Code  webhook.Code `json:"-"`
}

// Summary is the text of a concern's alert. Nothing in it comes from a payload or an answer.
func (c Concern) Summary() string {
	var cause, waits string
	if c.Code != "" {
		cause = labelled("Cause", c.Code.Text())
	}
	if c.Count > 0 {
		waits = "Waiting: " + humanize.Comma(c.Count)
	}
	return strings.TrimSpace(sentences(c.Title, cause, waits) + " " + c.Next)
}
