package recovery

import (
	"context"
	"time"

	"relay/internal/backoff"
	"relay/internal/rules"
	"relay/internal/store"
)

// stallAfter is how long a recovery may go without a step before its job is presumed dead, and another is started.
const stallAfter = 5 * time.Second

// tasks gives [jobs.Resumable] one task for each source that has the key recover.
type tasks struct {
	*Service
	// checked has the sources for which this node has requested a check since it started, the rules changed or the database was
	// last down.
	checked map[string]bool
	// pruned is the set of rules for which the recoveries of removed sources have been deleted.
	pruned *rules.Set
}

func (t *tasks) Due(ctx context.Context) (due []recoverArgs, err error) {
	set := t.config.Rules()
	if err := t.config.Store.Ready(); err != nil {
		t.checked = nil
		return nil, err
	}
	if t.pruned == set && !anyRecovers(set) {
		return nil, nil
	}
	all, err := t.stored.All(ctx)
	if err != nil {
		t.checked = nil
		return nil, err
	}
	if err := t.prune(ctx, set, all); err != nil {
		return nil, err
	}
	for name, source := range set.Sources {
		switch stored, known := all[name]; {
		case source.Recover == nil:
		case !known || !t.checked[name]:
			if err := t.requestCheck(ctx, source, checkRequest{}); err != nil {
				return nil, err
			}
			t.checked[name], due = true, append(due, recoverArgs{name})
		case !stored.DueAt.After(t.now()):
			due = append(due, recoverArgs{name})
		}
	}
	return due, nil
}

// prune runs when the rules change. It deletes the recovery of each source that no longer has recover, so that turning it on
// again fetches no old events.
func (t *tasks) prune(ctx context.Context, set *rules.Set, all map[string]store.Recovery) error {
	if t.pruned == set && t.checked != nil {
		return nil
	}
	for name := range all {
		if source := set.Sources[name]; source == nil || source.Recover == nil {
			if err := t.stored.Forget(ctx, name); err != nil {
				return err
			}
		}
	}
	// New rules may have corrected a token or a secret, so every source is checked again.
	t.pruned, t.checked = set, map[string]bool{}
	return nil
}

func anyRecovers(set *rules.Set) bool {
	for _, source := range set.Sources {
		if source.Recover != nil {
			return true
		}
	}
	return false
}

func (t *tasks) Reserve(ctx context.Context, task recoverArgs) (bool, error) {
	return t.stored.Postpone(ctx, task.Source, stallAfter)
}

func (t *tasks) Work(ctx context.Context, task recoverArgs, until time.Time) (more bool, err error) {
	var r *run
	for time.Now().Before(until) {
		source := t.config.Rules().Sources[task.Source]
		if source == nil || source.Recover == nil {
			return false, nil
		}
		if r == nil || r.source != source {
			if r, err = t.load(ctx, source); err != nil {
				return false, err
			}
		}
		wait, err := r.step(ctx)
		if err != nil {
			return false, err
		}
		// The job sleeps through a short wait. Its due time is then put later, so that no second job starts meanwhile.
		sleeps := wait < stallAfter
		dueAt := t.now().Add(wait)
		if sleeps {
			dueAt = dueAt.Add(stallAfter)
		}
		// If another change was saved first, this job ends. That change has its own job, or makes one due.
		if saved, err := r.save(ctx, dueAt); err != nil || !saved || !sleeps {
			return false, err
		}
		if !backoff.Sleep(ctx, wait) {
			return false, ctx.Err()
		}
	}
	return true, nil
}
