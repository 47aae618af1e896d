package health

import (
	"time"

	"relay/internal/store"
)

// deferredAfter is how long an event may wait for its deliveries to be made before that is a concern.
// It is several times as long as the largest batch takes.
const deferredAfter = 5 * time.Minute

func (a *assessment) checkDeferred() error {
	backlog, err := store.ExpansionsOf(a.store).Backlog(a.ctx)
	since := backlog.FirstEvent.Time()
	if err != nil || backlog.Requests == 0 || a.now.Sub(since) <= deferredAfter {
		return err
	}
	source, err := a.rows.SourceOf(a.ctx, backlog.FirstEvent)
	a.add(Concern{
		Kind: KindDeferred, Name: source, Since: since, Count: backlog.Requests, Severity: Warning,
		Title:  "The rules are behind: the deliveries of " + count(backlog.Requests, "request") + " are still being worked out",
		Detail: "Their events are stored, and none is lost. Ordered deliveries of later events wait for them.",
		Next:   "Make the slow jq cheaper, or add a node. The first that waits: relay show " + backlog.FirstEvent.Event(),
	})
	return err
}
