package dashboard

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"relay/internal/auth"
	"relay/internal/health"
	"relay/internal/recovery"
)

// maxConcerns is how many are shown before the rest are folded.
const maxConcerns = 5

type concerns struct{ Shown, Folded []concern }

// A concern is part of the verdict on health, with buttons in place of its commands.
type concern struct {
	health.Concern
	// Page is that of the source or the destination, if it is about one.
	Page string
	// Advice is what the buttons leave of Next.
	Advice string
	Links  []action
	// Recoverable says that a recovery of the source is the next step.
	Recoverable bool
	// Destination is set if pausing or resuming it may help.
	Destination *health.Destination
}

type action struct {
	Label, URL string
	needs      auth.Permission
}

// present adds nothing to the verdict. It only leaves out the concerns that are not wanted.
func present(ctx context.Context, status health.Status, wanted func(concern) bool) concerns {
	var all []concern
	for _, given := range status.Concerns {
		if c := withActions(given, status, auth.ActorOf(ctx)); wanted(c) {
			all = append(all, c)
		}
	}
	shown := min(len(all), maxConcerns)
	return concerns{all[:shown], all[shown:]}
}

// recoverHint is the end of a recovery's next step, for which there is a button.
var recoverHint = regexp.MustCompile(`(, then|\. This then clears it): relay recover \S+$`)

func withActions(given health.Concern, status health.Status, actor auth.Actor) concern {
	c := concern{Concern: given, Advice: given.Next}
	if c.Detail != "" && !strings.HasSuffix(c.Detail, ".") {
		c.Detail += "." // the advice follows it
	}
	to := func(needs auth.Permission, label, url string) action {
		return action{label, link(url, "destination", c.Name), needs}
	}
	from := func(needs auth.Permission, label, url string) action {
		return action{label, link(url, "source", c.Name), needs}
	}
	waiting := to(auth.Read, "See what waits", "/deliveries?status=pending")
	switch c.Kind {
	case health.KindMissing:
		c.Page, c.Links = destinationPath(c.Name), []action{waiting, to(auth.Replay, "Discard…", "/preview?verb=discard&status=pending")}
	case health.KindPaused, health.KindDown, health.KindFailing, health.KindDegraded, health.KindBacklog:
		c.Page, c.Links = destinationPath(c.Name), []action{}
		if c.Count > 0 {
			c.Links = append(c.Links, waiting)
		}
		if destination, err := status.Destination(c.Name); err == nil && c.Kind != health.KindBacklog {
			c.Destination = &destination
		}
	case health.KindFailed:
		c.Page, c.Links = destinationPath(c.Name), []action{{"See why", "/failures", auth.Read}, to(auth.Replay, "Replay…", "/preview?verb=replay&status=failed")}
	case health.KindRejected:
		c.Page, c.Links = sourcePath(c.Name), []action{
			from(auth.Read, "See them", "/requests?status=rejected"), from(auth.Replay, "Verify again…", "/preview?verb=replay&status=rejected"),
			from(auth.Erase, "Erase…", "/preview?verb=erase&status=rejected"),
		}
	case health.KindRulesDiffer, health.KindSlowNode:
		c.Links = []action{{"See the nodes", "/status#nodes", auth.ReachOtherSources}}
	case recovery.KindFailing, recovery.KindGap:
		c.Page, c.Recoverable = sourcePath(c.Name), true
		c.Advice = strings.TrimSpace(recoverHint.ReplaceAllString(c.Next, "."))
	case health.KindDatabase, health.KindRules:
	default:
		// The other kinds are about a source, and have no button for their next step.
		if slices.ContainsFunc(status.Sources, func(s health.Source) bool { return s.Name == c.Name }) {
			c.Page = sourcePath(c.Name)
		}
	}
	if c.Links != nil {
		c.Advice = withoutCommandSentences(c.Next)
	}
	c.Links = slices.DeleteFunc(c.Links, func(a action) bool { return !actor.May(a.needs) })
	return c
}
