package history

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"relay/internal/store/query"
	"relay/internal/transform"
	"relay/internal/webhook"
)

// A search is a scan, with the part of a filter that SQL cannot test.
type search struct {
	*snapshot
	list       *query.List
	scan       *query.Scan
	asked      Query
	text       *textSearch
	where      *transform.Program
	searchTime time.Duration
	// whereError is the first error that where gave.
	whereError string
	// excerpt is where text was found in the row that was picked last.
	excerpt string
}

func (r *Reader) newSearch(ctx context.Context, l *query.List, asked Query) (*search, error) {
	if err := asked.checkFor(l); err != nil {
		return nil, err
	}
	s := &search{snapshot: r.snapshot(ctx), list: l, asked: asked, searchTime: r.searchTime}
	s.scan = r.rows.Scan(l, r.access.narrow(asked.columns()), asked.Oldest)
	if asked.Text != "" {
		s.text = newTextSearch(asked.Text)
		if s.maySift() {
			s.scan.Sift(s.text.sieve)
		}
	}
	var err error
	if asked.Where != "" {
		if s.where, err = transform.Compile(asked.Where); err != nil {
			return nil, s.badCondition(err)
		}
		if s.where.Assigns() {
			return nil, Invalid(`where: "=" assigns, and would pick everything: compare with "=="`)
		}
	}
	if asked.Cursor == "" {
		return s, nil
	}
	cursor, err := s.parseCursor(asked.Cursor)
	s.scan.Pass(cursor)
	return s, err
}

// maySift reports whether a text search may first filter the stored bytes, which is faster. Those bytes hold
// the redacted values, so a guarded reader could confirm a guess by timing the search.
func (s *search) maySift() bool {
	reached := s.access
	if s.asked.Source != "" {
		reached.Sources = []string{s.asked.Source}
	}
	return !s.access.Guarded || !reached.ShareOf(s.set).Redacts()
}

func (s *search) badCondition(err error) error {
	if !s.asked.Unredacted {
		return Invalid("where: %v", err)
	}
	var offset int
	if fault, ok := errors.AsType[*transform.CompileError](err); ok {
		offset = fault.Offset
	}
	return Invalid("where: the jq has a fault at byte %d. The error is left out, as it may quote a redacted value", offset+1)
}

func (s *search) parseCursor(text string) (webhook.ID, error) {
	if text == CursorNow {
		if s.asked.Oldest {
			return s.store.SettledID(s.ctx)
		}
		newest, err := s.rows.Newest(s.ctx, s.list)
		return newest + 1, err
	}
	for _, parse := range ownIDs {
		if id, ok := parse(text); ok {
			return id, nil
		}
	}
	id, err := strconv.ParseUint(text, 16, 63)
	if err != nil {
		return 0, Invalid("cursor: %q is neither a row's ID nor the next of a page", text)
	}
	return webhook.ID(id), nil
}

// holdBack ends the scan where another node may still commit a row, which a cursor
// must not pass. It reports whether that may leave out rows that were asked for.
func (s *search) holdBack() (bool, error) {
	newest, err := s.rows.Newest(s.ctx, s.list)
	if err != nil {
		return false, err
	}
	settled, err := s.store.SettledID(s.ctx)
	s.scan.StopAt(settled)
	return settled < newest && (s.asked.Until.IsZero() || settled.Time().Before(s.asked.Until)), err
}

// run calls take for each row that the filter picks, with its record if asked
// to load it, until it has had limit rows or its time is up. It reports
// whether rows are left to look at, and always makes progress.
func (s *search) run(limit int, load bool, take func(webhook.ID, *query.Record) error) (more bool, err error) {
	deadline := s.began.Add(s.searchTime)
	// Most filters fill a page from their first few rows, and need no better index.
	for round, size := 0, max(limit+1, query.LoadStep); ; round, size = round+1, query.BatchSize {
		if round == 1 {
			if err := s.scan.ChooseIndex(s.ctx); err != nil {
				return false, err
			}
		}
		found, err := s.scan.Step(s.ctx, size)
		if err != nil {
			return false, err
		}
		for left := found.Matches; len(left) > 0; {
			n := min(len(left), query.LoadStep)
			if !s.asked.ReadsPayloads() {
				n = min(n, limit)
			}
			records, err := s.records(left[:n], load)
			if err != nil {
				return false, err
			}
			left = left[n:]
			for i, record := range records {
				picked, err := s.picks(record)
				if picked {
					limit, err = limit-1, take(record.ID, record)
				}
				if err != nil {
					return false, err
				}
				s.scan.Pass(record.ID)
				// Rows that are loaded already are worth a little more time, unless they turn out slow.
				lastLoaded, late := i == len(records)-1, time.Since(deadline)
				timeUp := s.asked.ReadsPayloads() && (late > s.searchTime || late > 0 && lastLoaded)
				// To stop at a row that has the text only in a redacted value would give that value away.
				if limit == 0 || timeUp && (picked || !found.Likely[record.ID]) {
					return !lastLoaded || len(left) > 0 || found.More || s.text != nil && record.ID != found.Last, nil
				}
			}
		}
		s.scan.Pass(found.Last)
		if !found.More || round > 0 && time.Now().After(deadline) {
			return found.More, nil
		}
	}
}

func (s *search) records(ids []webhook.ID, load bool) ([]*query.Record, error) {
	if load {
		return s.rows.Load(s.ctx, s.list, ids...)
	}
	records := make([]*query.Record, len(ids))
	for i, id := range ids {
		records[i] = &query.Record{ID: id}
	}
	return records, nil
}

// preview is that of the row that was picked last.
func (s *search) preview(r *query.Record) (string, error) {
	if s.text != nil || !s.asked.Previews {
		return s.excerpt, nil
	}
	return s.previewOf(r)
}

// picksAnItem tries the condition on each item of a batch that made no events, such as a rejected one.
func (s *search) picksAnItem(r *query.Record) bool {
	o, err := s.open(r)
	return err == nil && slices.ContainsFunc(o.Rules.Items(s.ctx, o.Stored, o.Payload), func(item webhook.Event) bool {
		matches, err := s.where.Matches(s.ctx, s.input(o, item))
		return matches && err == nil
	})
}

// picks takes an error in jq for "no": payloads differ in shape, and one that
// the condition does not fit is not what was asked for.
func (s *search) picks(r *query.Record) (bool, error) {
	if !s.asked.ReadsPayloads() || r.Request.Erased {
		return !s.asked.ReadsPayloads(), nil
	}
	if s.text != nil {
		var err error
		if s.excerpt, err = s.findText(s.text, r); s.excerpt == "" || s.where == nil {
			return s.excerpt != "", err
		}
	}
	subject, err := s.subject(r)
	if err != nil {
		return false, err
	}
	matches, err := s.where.Matches(s.ctx, subject)
	if (!matches || err != nil) && r.Event.ID == 0 && r.Request.Status != webhook.Accepted && s.picksAnItem(r) {
		return true, s.ctx.Err()
	}
	if err != nil && s.whereError == "" {
		if s.asked.Unredacted {
			err = errors.New("the error is left out, as it may quote a redacted value")
		}
		s.whereError = r.PublicID() + ": " + err.Error()
	}
	return matches && err == nil, s.ctx.Err()
}
