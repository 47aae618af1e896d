package replay

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"relay/internal/audit"
	"relay/internal/history"
)

// Caller is whoever asks for an action.
type Caller struct {
	// Access limits what the action can find, for as long as its job runs.
	Access history.Access
	// Entry has the caller's name and address. The action fills in the rest, and commits it to the audit trail.
	Entry audit.Entry
}

// maxAuditedIDs is how many of an action's IDs its audit entry lists.
const maxAuditedIDs = 20

// auditEntry names rows by the relay's own IDs, since a provider's may be made of personal data.
func (t *task) auditEntry(entry audit.Entry, job string) audit.Entry {
	entry.Action, entry.Job, entry.Detail = audit.Action(t.Verb), job, t.spelled
	switch ids := t.resolved; {
	case len(ids) == 0:
		entry.Target, entry.Detail = strings.TrimPrefix(entry.Detail, string(t.Verb)+" "), ""
		if len(t.Access.Sources) > 0 {
			entry.Detail = "limited to " + strings.Join(t.Access.Sources, ", ")
		}
	case len(ids) == 1:
		entry.Target = ids[0]
	default:
		entry.Target = fmt.Sprint(len(ids), " IDs")
		entry.Detail += ": " + strings.Join(ids[:min(len(ids), maxAuditedIDs)], " ")
	}
	return entry
}

// sources returns those that the task can touch, or nil for all.
func (t *task) sources() []string {
	switch {
	case len(t.resolvedSources) > 0:
		return slices.Compact(slices.Sorted(slices.Values(t.resolvedSources)))
	case t.Filter.Source != "":
		return []string{t.Filter.Source}
	}
	return t.Access.Sources
}

// withoutCondition returns a task that takes the rows which an unredacted condition picks now, and does not hold that
// condition. Such a condition quotes a redacted value, so it must never be stored.
func (s *Service) withoutCondition(ctx context.Context, by Caller, action Action) (*task, error) {
	picked, err := s.Preview(ctx, by, action)
	if err != nil {
		return nil, err
	}
	action.Through = picked.Through
	t, err := s.newTask(ctx, by, action)
	if err != nil {
		return nil, err
	}
	t.Filter.Where, t.Filter.Text, t.Filter.Unredacted = "", "", false
	return t, nil
}
