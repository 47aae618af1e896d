// Package replay acts on what is stored: it sends deliveries again, runs events
// through today's rules, verifies rejected requests again, discards and erases.
//
// Every [Action] becomes a row that River jobs work through in short steps. A
// step reads and runs jq before its transaction; inside, it decides on the
// deliveries as they are then, and commits with its cursor. A preview makes the
// same decisions, and writes nothing.
package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"relay/internal/history"
	"relay/internal/webhook"
)

// Verb names a kind of action.
type Verb string

// The verbs.
const (
	Replay  Verb = "replay"
	Discard Verb = "discard"
	Erase   Verb = "erase"
)

// Action says what to do, and to what. Its fields are the commands' flags.
type Action struct {
	Verb Verb `json:"verb" jsonschema:"enum=replay,enum=discard,enum=erase"`
	// IDs name deliveries, events or requests, or are providers' event IDs.
	IDs    []string       `json:"ids,omitempty"`
	Filter history.Filter `json:"filter,omitzero"`
	// Reason picks the failed deliveries whose stored reason is exactly this.
	Reason string `json:"reason,omitempty"`
	// InRule picks the failed deliveries whose rule failed in jq.
	InRule bool `json:"in_rule,omitempty"`

	Failed           bool `json:"failed,omitempty"`
	Pending          bool `json:"pending,omitempty"`
	Rejected         bool `json:"rejected,omitempty"`
	CurrentRules     bool `json:"current_rules,omitempty"`
	IncludeDelivered bool `json:"include_delivered,omitempty"`
	NewKey           bool `json:"new_key,omitempty"`
	// AsNew makes an event of each duplicate or capture among IDs.
	AsNew bool `json:"as_new,omitempty"`

	// Through is that of a preview, and keeps the action to what the preview counted.
	Through int64 `json:"through,omitempty"`
	// DryRun makes a preview store nothing. Its through then holds only while a new preview would count the same.
	DryRun bool `json:"dry_run,omitempty"`
}

// MaxIDs is how many IDs one action takes.
const MaxIDs = 1000

// Check returns a [history.InvalidError] for a combination that makes no sense.
func (a *Action) Check() error {
	f, byID := a.Filter, len(a.IDs) > 0
	ofDeliveries := len(a.statuses()) > 0
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{!slices.Contains([]Verb{Replay, Discard, Erase}, a.Verb), "the verb must be replay, discard or erase"},
		{len(a.IDs) > MaxIDs, fmt.Sprintf("give at most %d IDs, or use filters", MaxIDs)},
		{a.Verb != Replay && (a.Rejected || a.CurrentRules || a.IncludeDelivered || a.NewKey || a.AsNew),
			"--rejected, --current-rules, --include-delivered, --new-key and --as-new are for a replay"},
		{byID && (f.Type != "" || f.ReadsPayloads() || !f.Since.IsZero() || !f.Until.IsZero()), "IDs cannot go with --type, --since, --until, --where or --text"},
		{f.Unredacted && f.Where == "", "--unredacted goes with --where"},
		{f.Status != "" && (a.Failed || a.Pending || a.Rejected), "--status cannot go with --failed, --pending or --rejected"},
		{(a.Reason != "" || a.InRule) && !slices.Equal(a.statuses(), []webhook.DeliveryStatus{webhook.Failed}), "--reason needs --failed, alone"},

		{a.Verb == Erase && (a.Failed || a.Pending || a.Reason != "" || a.InRule), "erase takes --status, not --failed, --pending or --reason"},
		{a.Verb == Erase && !byID && f.IsZero(), "say what to erase: IDs, or at least one filter"},
		{a.Verb == Erase && byID && cmp.Or(f.Rule, f.Destination, f.Status) != "", "erase takes whole events: with IDs, its only filter is --source"},
		{a.Verb == Erase && f.Status != "" && len(a.lists()) == 0, fmt.Sprintf("nothing has the status %q along with these filters", f.Status)},

		{a.Verb == Discard && !byID && !ofDeliveries, "say what to discard: IDs, --failed or --pending"},
		{a.Verb == Discard && !slices.Contains([]string{"", "failed", "pending"}, f.Status), "only failed and pending deliveries can be discarded"},

		{a.AsNew && !byID, "--as-new takes the IDs of duplicate or captured requests"},
		{a.AsNew && (ofDeliveries || a.Rejected || a.CurrentRules || a.IncludeDelivered || a.NewKey || cmp.Or(f.Rule, f.Destination) != ""),
			"--as-new goes alone: the new event will meet all of today's rules"},
		{a.Verb == Replay && f.Status != "" && !slices.Contains(history.DeliveryStatuses, f.Status),
			"--status takes one of " + strings.Join(history.DeliveryStatuses, ", ") + "; for rejected requests use --rejected"},
		{a.Verb == Replay && !byID && !ofDeliveries && !a.Rejected && !a.CurrentRules, "say what to replay: IDs, --failed, --pending, --rejected or --current-rules"},
		{a.Rejected && (ofDeliveries || a.CurrentRules || a.IncludeDelivered || a.NewKey),
			"--rejected goes alone: such requests have no deliveries yet, and will meet today's rules"},
		{a.Rejected && cmp.Or(f.Rule, f.Destination, f.Type) != "", "a rejected request has no rule, destination or type to filter by"},
		{a.NewKey && a.CurrentRules, "--new-key cannot go with --current-rules, which gives each changed result a new key"},
		{a.NewKey && slices.Contains(a.statuses(), webhook.Pending), "--new-key would double a pending delivery: discard it first"},
		{a.IncludeDelivered && !a.CurrentRules && (!byID || ofDeliveries),
			"--include-delivered needs --current-rules, or IDs alone; to send delivered ones again as they were, use --status delivered"},
		{a.CurrentRules && f.Status == string(webhook.Delivered) && !a.IncludeDelivered, "--current-rules leaves out what was delivered, unless --include-delivered"},
	} {
		if rule.broken {
			return history.Invalid("%s", rule.message)
		}
	}
	return nil
}

// statuses returns those that a delivery must have one of, or nil for any.
func (a *Action) statuses() (statuses []webhook.DeliveryStatus) {
	if a.Failed {
		statuses = append(statuses, webhook.Failed)
	}
	if a.Pending {
		statuses = append(statuses, webhook.Pending)
	}
	if a.Filter.Status != "" {
		statuses = append(statuses, webhook.DeliveryStatus(a.Filter.Status))
	}
	return statuses
}

func (a *Action) takesStatus(d *webhook.Delivery) bool {
	statuses := a.statuses()
	return (statuses == nil || slices.Contains(statuses, d.Status)) && (a.Reason == "" || a.Reason == d.Reason || a.Reason == d.Cause()) && (!a.InRule || d.Unevaluated)
}

func (a *Action) takesRoute(rule, destination string) bool {
	return cmp.Or(a.Filter.Rule, rule) == rule && cmp.Or(a.Filter.Destination, destination) == destination
}

// A list is one of history's, with the filter that picks an action's candidates from it.
type list struct {
	kind   history.Kind
	filter history.Filter
}

// lists returns what an action by filter walks through, in order.
func (a *Action) lists() []list {
	f := a.Filter
	if statuses := a.statuses(); len(statuses) == 1 {
		f.Status = string(statuses[0])
	}
	switch {
	case a.Verb == Erase:
		return erasureLists(f)
	case a.Rejected:
		f.Status = string(webhook.Rejected)
		return []list{{history.KindRequests, f}}
	case a.CurrentRules:
		// These two pick among today's results, which an event may not have met yet.
		f.Rule, f.Destination = "", ""
		return []list{{history.KindEvents, f}}
	}
	return []list{{history.KindDeliveries, f}}
}

// erasureLists has the events, and then the requests that have none of their own.
func erasureLists(f history.Filter) (lists []list) {
	ofRequest := slices.Contains(history.RequestStatuses, f.Status)
	switch {
	case f.Status == string(webhook.Accepted):
		f.Status = ""
		return []list{{history.KindEvents, f}}
	case f.Status == "" || f.Status == "unmatched" || slices.Contains(history.DeliveryStatuses, f.Status):
		lists = append(lists, list{history.KindEvents, f})
	}
	if f.Status == string(webhook.Duplicate) || (f.Status == "" || ofRequest) && cmp.Or(f.Rule, f.Destination, f.Type) == "" {
		lists = append(lists, list{history.KindRequests, f})
	}
	return lists
}

// summary spells an action as a command, without any text that could quote a payload.
func (a *Action) summary() string {
	words := []string{string(a.Verb)}
	add := func(given bool, text string) {
		if given {
			words = append(words, text)
		}
	}
	add(len(a.IDs) == 1, "(1 ID)")
	add(len(a.IDs) > 1, fmt.Sprintf("(%d IDs)", len(a.IDs)))
	add(a.Failed, "--failed")
	add(a.Pending, "--pending")
	add(a.Rejected, "--rejected")
	add(a.CurrentRules, "--current-rules")
	add(a.IncludeDelivered, "--include-delivered")
	add(a.NewKey, "--new-key")
	add(a.AsNew, "--as-new")
	f := a.Filter
	f.Since, f.Until = f.Since.Truncate(time.Second), f.Until.Truncate(time.Second)
	if f.Where != "" {
		f.Where = "…"
	}
	if f.Text != "" {
		f.Text = "…"
	}
	for _, field := range history.FilterFields {
		value := f.Values().Get(field.Name)
		add(value != "", "--"+field.Name+" "+value)
	}
	add(f.Unredacted, "--unredacted")
	add(a.Reason != "", "--reason …")
	add(a.InRule, "(jq errors)")
	return strings.Join(words, " ")
}
