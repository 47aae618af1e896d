// Package feed reads what GitHub, GitLab and Stripe say they have sent, and asks them to send it again.
package feed

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"relay/internal/rules"
)

// Feed is a provider's list of the webhooks of one source. It is not safe for concurrent use.
type Feed interface {
	Traits() Traits
	// Inspect finds the source's webhook. known is what it returned last time, if anything.
	Inspect(ctx context.Context, known Hook) (Hook, error)
	// FirstPage names the page with the newest entries. It makes no call.
	FirstPage(hook Hook, query Query) string
	// List reads the page that FirstPage or [Page.Next] has named.
	List(ctx context.Context, hook Hook, page string) (Page, error)
	// Resend asks the provider to send the entry with that [Entry.Ref] again.
	Resend(ctx context.Context, hook Hook, ref string) error
}

// Traits are the fixed facts of a provider's list.
type Traits struct {
	Title string
	// Window is how far back the list goes.
	Window time.Duration
	// Settling is how long an entry may be listed before its first attempt has been made.
	Settling time.Duration
	// ListsLate says that an entry may appear behind newer ones.
	ListsLate bool
	// ResendPause is the least time between two calls of Resend.
	ResendPause time.Duration
}

// Hook is the provider's side of a source.
type Hook struct {
	ID string
	// Types are the event types that a Stripe endpoint takes, and Version the API version that it gets them in.
	Types   []string
	Version string
	// Disabled says that the provider has stopped sending. Unlisted says that it also keeps no record of the events meanwhile.
	Disabled, Unlisted bool
}

// Query narrows a list. A feed may list more.
type Query struct {
	From, Until time.Time
	// OnlyFailed leaves out what the provider knows to have arrived.
	OnlyFailed bool
}

// Page is a part of a list, newest first.
type Page struct {
	Entries []Entry
	// Next is "" on the last page.
	Next string
	// Now is the time by the provider's clock, or zero if it did not say.
	Now time.Time
}

// Entry is one webhook that was sent, or should have been.
type Entry struct {
	// EventID is the ID that the source's preset gives the event, or "" if the entry has none.
	EventID string
	// At is zero if the provider does not say. Serial then tells which of two entries is newer.
	At     time.Time
	Serial int64
	// Installation is the GitHub App installation that the entry is for, or 0.
	Installation int64
	// An entry with a Ref is recovered by [Feed.Resend], and one with a Body is imported. One with neither cannot be recovered.
	Ref    string
	Header http.Header
	Body   []byte
}

// Open returns the feed of a source that has recover. publicURL may be empty.
func Open(source *rules.Source, publicURL string) Feed {
	own := address{path: source.Base(), publicURL: strings.TrimSuffix(publicURL, "/")}
	switch settings := source.Recover; settings.Provider {
	case rules.RecoverGitHub:
		return newGitHub(settings, own)
	case rules.RecoverGitLab:
		return newGitLab(settings, own)
	default:
		return newStripe(settings)
	}
}

// address is where a source receives.
type address struct{ path, publicURL string }

// pick returns the one hook that posts to a. If several have its path, the public URL decides.
func pick[H any](a address, hooks []H, urlOf func(H) string) (picked H, err error) {
	var byPath, exact []H
	for _, hook := range hooks {
		target, err := url.Parse(urlOf(hook))
		if err != nil || !strings.Contains(target.Path+"/", a.path+"/") {
			continue
		}
		target.User = nil
		byPath = append(byPath, hook)
		if a.publicURL != "" && strings.HasPrefix(target.String(), a.publicURL+a.path) {
			exact = append(exact, hook)
		}
	}
	switch {
	case len(exact) == 1:
		return exact[0], nil
	case len(byPath) == 1:
		return byPath[0], nil
	}
	return picked, Permanent(fmt.Sprintf("%d of the %d webhooks post to this source's path: name the right one with hook", len(byPath), len(hooks)))
}
