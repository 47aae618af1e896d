package service

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"relay/internal/audit"
	"relay/internal/auth"
	"relay/internal/history"
	"relay/internal/webhook"
)

// AuditFields lists what [ParseAuditFilter] reads.
var AuditFields = []history.FilterField{
	{Name: "actor", Help: "only what this key or person did"},
	{Name: "action", Help: "only this action, such as replay, sign-in or refused"},
	{Name: "target", Help: "only what was done to this name or ID"},
	{Name: "since", Help: "only from this time on: 90m, 7d, 2026-03-01, 2026-03-01 14:30 or RFC 3339"},
	{Name: "until", Help: "only before this time"},
}

// ParseAuditFilter reads the [AuditFields] through get. A duration counts back from now, and a time without a zone is in now's.
func ParseAuditFilter(get func(name string) string, now time.Time) (audit.Filter, error) {
	times, err := history.ParseFilter(func(name string) string {
		if name == "since" || name == "until" {
			return get(name)
		}
		return ""
	}, now)
	filter := audit.Filter{Actor: get("actor"), Action: audit.Action(strings.ToLower(get("action"))), Target: get("target"), Since: times.Since, Until: times.Until}
	if err == nil && filter.Action != "" && !slices.Contains(audit.Actions, filter.Action) {
		err = history.Invalid("there is no action %.64q: use one of %s", filter.Action, strings.Trim(fmt.Sprint(audit.Actions), "[]"))
	}
	return filter, err
}

// AuditTrail returns a page of the audit trail, newest first. cursor is the Next of the page before, or "".
func (s *Service) AuditTrail(ctx context.Context, filter audit.Filter, cursor string, limit int) (page history.Page[audit.Entry], err error) {
	if _, err := s.Authorize(ctx, auth.ReadAuditTrail, "audit trail"); err != nil {
		return page, err
	}
	var before uint64
	if cursor == "" {
		s.record(ctx, s.trail.takeWaiting()...)
	} else if before, err = strconv.ParseUint(cursor, 16, 63); err != nil {
		return page, history.Invalid("cursor: %.64q is not the ID of an audit entry", cursor)
	}
	page.Items, err = s.store.AuditTrail(ctx, filter, webhook.ID(before), limit+1)
	if page.More = len(page.Items) > limit; page.More {
		page.Items, page.Next = page.Items[:limit], page.Items[limit-1].ID
	}
	return page, err
}
