package replay

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"relay/internal/history"
	"relay/internal/store"
	"relay/internal/webhook"
)

// ErrPreviewExpired says that an action cannot be held to its preview, which must be made again.
var ErrPreviewExpired = history.Invalid("nothing was done: the preview is no longer stored, and would count something else now; preview the action again")

// confirm holds t to the preview that its Through names.
func (s *Service) confirm(ctx context.Context, t *task) error {
	selection, err := s.selections.Get(ctx, t.Through)
	if err != nil {
		return err
	}
	if selection.ID == 0 {
		// It has expired, or was a dry run. It still holds if a preview now comes to the same.
		again := t.Action
		again.Through, again.DryRun = 0, true
		p, err := s.Preview(ctx, Caller{Access: t.Access}, again)
		if err != nil {
			return err
		}
		if selection = p.selection; selection.ID != t.Through {
			return ErrPreviewExpired
		}
		if err := s.selections.Save(ctx, selection, p.entries); err != nil {
			return err
		}
	}
	if selection.Verb != string(t.Verb) {
		return history.Invalid("through is from a preview of the verb %s, not %s", selection.Verb, t.Verb)
	}
	t.Selection, t.RulesHash, t.Through = selection.ID, selection.RulesHash, int64(selection.LastRow)
	return nil
}

// seal puts the entries of a preview in order, and names their selection.
func (p *Preview) seal(verb Verb, rulesHash string) {
	slices.SortFunc(p.entries, func(a, b store.SelectionEntry) int {
		return cmp.Or(cmp.Compare(a.Row, b.Row), cmp.Compare(b.Change, a.Change))
	})
	// A row with something to do needs no entry that only lists it.
	kept := p.entries[:0]
	hash := sha256.New()
	fmt.Fprintln(hash, verb, rulesHash)
	p.selection = store.Selection{Verb: string(verb), RulesHash: rulesHash}
	for _, e := range p.entries {
		if e.Change != 0 || e.Row != p.selection.LastRow {
			kept, p.selection.LastRow = append(kept, e), e.Row
			// The content stays out, since a transform may use the time.
			fmt.Fprintln(hash, int64(e.Row), e.Change)
		}
	}
	// 52 bits survive any JSON parser.
	p.selection.ID = int64(binary.BigEndian.Uint64(hash.Sum(nil))>>12) + 1
	p.entries, p.Through = kept, p.selection.ID
}

// A confirmation is the part of a preview that covers one page. A nil one allows everything, as without a preview.
type confirmation struct {
	rows map[webhook.ID][]store.SelectionEntry
	// rulesHash is that of the rules which the preview ran.
	rulesHash string
}

// confirmed returns those of ids, which rise, that the task's preview counted.
func (s *Service) confirmed(ctx context.Context, t *task, ids []webhook.ID) ([]webhook.ID, *confirmation, error) {
	if t.Selection == 0 || len(ids) == 0 {
		return ids, nil, nil
	}
	entries, err := s.selections.Entries(ctx, t.Selection, ids[0], ids[len(ids)-1])
	c := &confirmation{rows: map[webhook.ID][]store.SelectionEntry{}, rulesHash: t.RulesHash}
	for _, e := range entries {
		c.rows[e.Row] = append(c.rows[e.Row], e)
	}
	return slices.DeleteFunc(ids, func(id webhook.ID) bool { return c.rows[id] == nil }), c, err
}

// allows reports whether the preview counted a change that was worked out under the rules with the given hash.
// Under the preview's own rules the content may differ, as that of a transform which uses the time does.
func (c *confirmation) allows(change store.SelectionEntry, rulesHash string) bool {
	return c == nil || slices.ContainsFunc(c.rows[change.Row], func(e store.SelectionEntry) bool {
		return e.Change == change.Change && (e.Content == change.Content || rulesHash == c.rulesHash)
	})
}

// shortHash is never 0.
func shortHash(parts ...any) uint32 {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return binary.BigEndian.Uint32(sum[:]) | 1
}
