package recovery

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"relay/internal/recovery/feed"
	"relay/internal/schedule"
	"relay/internal/store"
)

const (
	checkInterval = 5 * time.Minute
	// followUp is how soon a requested check is repeated, to catch the attempts that the provider had not listed yet.
	followUp = time.Minute
	// overlap is how far a check looks behind the last one, for entries that were listed late and for clocks that differ.
	overlap = 10 * time.Minute
	// gapTolerance keeps "--since 30d" from counting as more than a window of 30 days.
	gapTolerance = time.Minute
)

// A check is one pass through the provider's list, from its newest entry backwards.
type check struct {
	// The check looks at entries from From on. The last check covered those before Known.
	From, Known time.Time
	// Until is the time up to which the list will have been checked. It is Settling behind the provider's clock.
	Until    time.Time
	Settling time.Duration
	// Requested says that the check was asked for, and Since how far back, if at all.
	Since     time.Time
	Requested bool

	// Page names the next page to read, and Pages counts those that have been.
	Page  string
	Pages int
	// Rank decreases with each missing entry, and so orders entries that have the same second.
	Rank int64
	// Serial is the highest serial number seen.
	Serial int64
	// PassedKnown says that a page has gone back as far as Known.
	PassedKnown bool
	// LastPageRefs are kept because the entries of one event may lie on both sides of a page break.
	LastPageRefs []installationRef
}

// claimLifetime returns how long an event that arrived is sure to have a claim, or 0 if that is forever.
func (r *run) claimLifetime() time.Duration {
	if r.config.Retention == 0 {
		return 0
	}
	return max(r.source.Dedupe, r.config.Retention)
}

func (r *run) beginCheck(ctx context.Context) error {
	hook, err := r.feed.Inspect(ctx, r.Hook)
	if err != nil {
		return err
	}
	r.Hook = hook
	now := r.now()
	if !r.Busy {
		r.Counts = Counts{}
	}
	if hook.Unlisted {
		r.noteGap(r.traits.Title + " has disabled the webhook after failures, and keeps nothing of what happens until it is enabled again")
	}
	c := &check{From: schedule.Latest(r.CheckedUntil.Add(-overlap), r.BeganAt), Known: r.CheckedUntil, Until: now, Requested: r.Requested != nil}
	if c.Requested {
		c.Since = r.Requested.Since
	} else {
		// An event that is about to be sent is not missing.
		c.Settling = r.traits.Settling
	}
	if !c.Since.IsZero() {
		c.From, c.Known = schedule.Earliest(c.From, c.Since), schedule.Earliest(c.Known, c.Since)
	}
	horizon, why := r.horizon(now, c.Since)
	if c.Known.Before(horizon.Add(-gapTolerance)) {
		r.noteGap(fmt.Sprintf("The time from %s to %s was not checked: %s", c.Known.UTC().Format(time.RFC3339), horizon.UTC().Format(time.RFC3339), why))
	}
	c.From, c.Until = schedule.Latest(c.From, horizon), now.Add(-c.Settling)
	// Only a routine check can skip what the provider saw arrive. After a long gap, the database may have been restored from a
	// backup that lacks those events.
	routine := r.Serial != nil && c.Known.After(now.Add(-3*checkInterval)) && c.Since.IsZero()
	c.Page = r.feed.FirstPage(hook, feed.Query{From: c.From, Until: c.Until, OnlyFailed: routine && !c.Requested})
	r.Check, r.Requested = c, nil
	return nil
}

// horizon returns the earliest time that a check can go back to, and why it can go no further.
func (r *run) horizon(now, since time.Time) (time.Time, string) {
	listed := now.Add(-r.traits.Window)
	if lifetime := r.claimLifetime(); lifetime > 0 {
		// An older event may have arrived and lost its claim, so it is fetched only if since asks for it.
		if remembered := schedule.Earliest(now.Add(-lifetime), since); remembered.After(listed) {
			return remembered, "the relay no longer knows which events it had then, so only --since asks for them"
		}
	}
	return listed, fmt.Sprintf("%s lists only the last %d days", r.traits.Title, r.traits.Window/(24*time.Hour))
}

// restartCheck abandons the check under way, if any, and has the next step begin one that goes back as far.
func (r *run) restartCheck() {
	if c := r.Check; c != nil && !c.Since.IsZero() {
		r.addRequest(checkRequest{Since: c.Since})
	}
	r.Check, r.NextCheckAt = nil, time.Time{}
}

func (r *run) checkPage(ctx context.Context) error {
	c := r.Check
	page, err := r.feed.List(ctx, r.Hook, c.Page)
	if err != nil {
		return err
	}
	if startedOver, err := r.followHook(ctx); err != nil || startedOver {
		return err
	}
	if !r.ResendFailed {
		r.clearProblem()
	}
	if c.Pages++; c.Pages == 1 && !page.Now.IsZero() && page.Now.Add(-c.Settling).Before(c.Until) {
		c.Until = page.Now.Add(-c.Settling)
	}
	// A list in which entries appear late is read for one more page behind the last check.
	done := page.Next == "" || page.Next == c.Page || c.PassedKnown
	refs := installationRefs(page)
	nearby := slices.Concat(c.LastPageRefs, refs)
	for _, entry := range page.Entries {
		entry.Ref = joinRefs(entry, nearby)
		at := r.timeOf(entry)
		c.Serial, c.PassedKnown = max(c.Serial, entry.Serial), c.PassedKnown || at.Before(c.Known)
		if at.Before(c.From) {
			done = true
		} else if err := r.checkEntry(ctx, entry, at); err != nil {
			return err
		}
	}
	c.Page, c.LastPageRefs = page.Next, refs
	if done || c.PassedKnown && !r.traits.ListsLate {
		r.endCheck()
	}
	return nil
}

// timeOf returns an entry's time. Older versions of GitLab list none: a new entry then gets the earliest time that it can
// have, and an old one the zero time, which ends the check.
func (r *run) timeOf(entry feed.Entry) time.Time {
	switch c := r.Check; {
	case !entry.At.IsZero():
		return entry.At
	case !c.Since.IsZero() || r.Serial != nil && entry.Serial > *r.Serial:
		return schedule.Latest(c.Known, c.From)
	}
	return time.Time{}
}

func (r *run) checkEntry(ctx context.Context, entry feed.Entry, at time.Time) error {
	c := r.Check
	r.Counts.Checked++
	if entry.EventID == "" {
		r.noteGap(r.traits.Title + " lists webhooks without an ID, so the relay cannot tell whether they arrived: GitLab has one from version 17.4")
		return nil
	}
	event := store.MissingEvent{EventID: entry.EventID, At: at, Ref: entry.Ref, Page: c.Page}
	if arrived, err := r.arrived(ctx, event); err != nil || arrived {
		return err
	}
	// An entry without a time may be new, and then stays listed for a whole window.
	event.ExpiresAt = cmp.Or(entry.At, r.now()).Add(r.traits.Window)
	if lifetime := r.claimLifetime(); lifetime > 0 && c.Since.IsZero() {
		// After that, the event could have arrived and lost its claim again.
		event.ExpiresAt = schedule.Earliest(event.ExpiresAt, at.Add(lifetime))
	}
	c.Rank--
	event.Rank = c.Rank
	r.Counts.Missing++
	r.change.Found = append(r.change.Found, event)
	return nil
}

func (r *run) endCheck() {
	c, interval := r.Check, checkInterval
	if c.Requested {
		interval = followUp
	}
	if r.Serial != nil {
		c.Serial = max(c.Serial, *r.Serial)
	}
	r.Check, r.Serial, r.CheckedUntil, r.NextCheckAt = nil, &c.Serial, schedule.Latest(c.Until, r.BeganAt), r.now().Add(interval)
}

// noteGap records a gap. The same gap keeps its first time for as long as it is shown.
func (r *run) noteGap(text string) {
	if r.Gap == nil || r.Gap.Text != text || r.now().Sub(r.Gap.NoticedAt) > gapShown {
		r.Gap = &gap{Text: text, NoticedAt: r.now()}
	}
}
