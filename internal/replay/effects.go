package replay

import "github.com/dustin/go-humanize/english"

// Effect is what an action does about one delivery, event or request.
type Effect string

// The effects that change something.
const (
	Resent         Effect = "resent"
	Hurried        Effect = "hurried"
	Evaluated      Effect = "evaluated"
	Copied         Effect = "copied"
	Changed        Effect = "changed"
	Added          Effect = "added"
	Discarded      Effect = "discarded"
	Verified       Effect = "verified"
	ErasedEvents   Effect = "erased_events"
	ErasedRequests Effect = "erased_requests"
	ErasedParts    Effect = "erased_parts"
)

// The effects that say why nothing is sent.
const (
	LeftBroken    Effect = "jq_error"
	LeftEmpty     Effect = "no_output"
	LeftUnchanged Effect = "unchanged"
	LeftAccepted  Effect = "accepted_before"
	LeftFailed    Effect = "failed_again"
	LeftPending   Effect = "already_pending"
	LeftRunning   Effect = "under_way"
	LeftEnded     Effect = "ended"
	LeftReplaced  Effect = "replaced"
	LeftRuleGone  Effect = "rule_gone"
	LeftNoSource  Effect = "source_gone"
	LeftErased    Effect = "payload_erased"
	LeftDamaged   Effect = "payload_damaged"
	LeftUnmatched Effect = "no_delivery"
	LeftRejected  Effect = "still_rejected"
	LeftDuplicate Effect = "duplicate"
	LeftNoEvent   Effect = "no_event"
)

// Counts says how often each effect came about.
type Counts map[Effect]int64

// A Line is one count in words.
type Line struct {
	Count int64
	// Text follows the count, with its noun, and suits both what is done and what would be.
	Text string
	// Acts says that the effect changes something.
	Acts bool
}

var wordings = []struct {
	effect          Effect
	one, many, text string
	acts            bool
}{
	{Resent, "delivery", "deliveries", "to send again under the same key", true},
	{Hurried, "retry", "retries", "to make now", true},
	{Evaluated, "delivery", "deliveries", "to send for the first time, now that the rule works", true},
	{Copied, "delivery", "deliveries", "to send again under a new key", true},
	{Changed, "delivery", "deliveries", "with a changed result, to send under a new key", true},
	{Added, "new delivery", "new deliveries", "to send", true},
	{Discarded, "delivery", "deliveries", "to discard", true},
	{Verified, "request", "requests", "to accept, now verified", true},
	{ErasedEvents, "event", "events", "to erase", true},
	{ErasedRequests, "request", "requests", "to erase", true},
	{ErasedParts, "batch", "batches", "to erase a part of", true},

	{LeftBroken, "delivery", "deliveries", "not sent: the rule fails in jq", false},
	{LeftEmpty, "delivery", "deliveries", "not sent: the rule gives nothing for the event", false},
	{LeftUnchanged, "delivery", "deliveries", "unchanged", false},
	{LeftAccepted, "delivery", "deliveries", "left out: accepted already (see --include-delivered)", false},
	{LeftFailed, "delivery", "deliveries", "left out: unchanged, and failed in an earlier replay (see --failed)", false},
	{LeftPending, "delivery", "deliveries", "left out: pending already", false},
	{LeftRunning, "event", "events", "left out: an attempt is under way, so run this again once it has ended", false},
	{LeftEnded, "delivery", "deliveries", "left out: neither pending nor failed", false},
	{LeftReplaced, "delivery", "deliveries", "left out: replaced by a later delivery", false},
	{LeftRuleGone, "delivery", "deliveries", "not sent: never evaluated, and its rule is gone or sends elsewhere (see --current-rules)", false},
	{LeftNoSource, "payload", "payloads", "left out: the source is not in the rules", false},
	{LeftErased, "payload", "payloads", "left out: erased", false},
	{LeftDamaged, "payload", "payloads", "left out: damaged in the database", false},
	{LeftUnmatched, "event", "events", "with no such delivery", false},
	{LeftRejected, "request", "requests", "still rejected", false},
	{LeftDuplicate, "request", "requests", "verified, but a duplicate", false},
	{LeftNoEvent, "request", "requests", "left out: no event (for a rejected one, see --rejected)", false},
}

// Lines returns the counts in words, those that change something first.
func (c Counts) Lines() (lines []Line) {
	for _, w := range wordings {
		if c[w.effect] > 0 {
			lines = append(lines, Line{c[w.effect], english.PluralWord(int(c[w.effect]), w.one, w.many) + " " + w.text, w.acts})
		}
	}
	return lines
}

// Acting returns the sum of the effects that change something.
func (c Counts) Acting() (total int64) {
	for _, line := range c.Lines() {
		if line.Acts {
			total += line.Count
		}
	}
	return total
}
