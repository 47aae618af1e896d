package recovery

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"relay/internal/recovery/feed"
	"relay/internal/store"
)

// applySettings begins a recovery that is new. If the settings have changed, it has the next step look for the webhook
// again, but forgets nothing: they may be a typo, or name the same webhook in another way.
func (r *run) applySettings() {
	s := r.source.Recover
	hash := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", []string{s.Provider, s.API.String(), s.Repo, s.Org, s.AppID, s.Project, s.Hook})))
	// Providers give times in whole seconds.
	now := r.now().Truncate(time.Second)
	switch r.Settings {
	case hash:
	case "":
		r.BeganAt, r.CheckedUntil = now, now
	default:
		r.SettingsChangedAt = cmp.Or(r.SettingsChangedAt, now)
		r.Hook, r.RetryAt, r.LimitedUntil = feed.Hook{}, time.Time{}, time.Time{}
		r.clearProblem()
		r.restartCheck()
	}
	r.Settings = hash
}

// followHook runs once a page of the list has been read, which shows that the settings work. If they have changed and now
// lead to another webhook, it starts over from the time of the change, and reports true.
func (r *run) followHook(ctx context.Context) (startedOver bool, err error) {
	hook := r.source.Recover.Provider + " " + cmp.Or(r.Hook.ID, "app "+r.source.Recover.AppID)
	startedOver = !r.SettingsChangedAt.IsZero() && r.ListedHook != "" && r.ListedHook != hook
	if startedOver {
		abandoned, err := r.stillMissing(ctx)
		if err != nil {
			return false, err
		}
		for _, event := range abandoned {
			r.giveUp(event, "was still missing when recover was pointed at another webhook")
		}
		r.change = store.RecoveryChange{Reset: true}
		r.BeganAt, r.CheckedUntil, r.Serial, r.OverdueSince = r.SettingsChangedAt, r.SettingsChangedAt, nil, time.Time{}
		r.restartCheck()
		r.addRequest(checkRequest{})
	}
	r.ListedHook, r.SettingsChangedAt = hook, time.Time{}
	return startedOver, nil
}
