package recovery

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"relay/internal/recovery/feed"
	"relay/internal/store"
)

// installationRef is the attempt to send an event for one installation of a GitHub App.
// All installations get the same event ID, but each gets an event of its own.
type installationRef struct {
	EventID      string
	Installation int64
	Ref          string
}

func installationRefs(page feed.Page) (refs []installationRef) {
	for _, entry := range page.Entries {
		if entry.Installation != 0 {
			refs = append(refs, installationRef{entry.EventID, entry.Installation, entry.Ref})
		}
	}
	return refs
}

// joinRefs returns the Ref for a missing event: one for each installation that nearby has for its ID, separated by spaces.
// A claim does not say which installation it is for, so all are asked for, and those that had arrived are duplicates.
func joinRefs(entry feed.Entry, nearby []installationRef) string {
	refs, installations := []string{entry.Ref}, []int64{entry.Installation}
	for _, other := range nearby {
		if other.EventID == entry.EventID && !slices.Contains(installations, other.Installation) {
			refs, installations = append(refs, other.Ref), append(installations, other.Installation)
		}
	}
	return strings.Join(refs, " ")
}

// arrived reports whether an event has arrived, for each of its refs.
func (r *run) arrived(ctx context.Context, event store.MissingEvent) (bool, error) {
	return r.stored.Arrived(ctx, r.source.Name, event.EventID, strings.Count(event.Ref, " ")+1)
}

// stillMissing returns all stored missing events that have not arrived since they were found.
func (r *run) stillMissing(ctx context.Context) (missing []store.MissingEvent, err error) {
	all, err := r.stored.Due(ctx, r.source.Name, time.UnixMicro(math.MaxInt64), math.MaxInt32)
	if err != nil {
		return nil, err
	}
	for _, event := range all {
		if arrived, err := r.arrived(ctx, event); err != nil {
			return nil, err
		} else if !arrived {
			missing = append(missing, event)
		}
	}
	return missing, nil
}
