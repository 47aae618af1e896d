package history

import (
	"context"
	"strconv"
	"time"

	"relay/internal/transform"
	"relay/internal/webhook"
)

// A search is a scan, with the part of a filter that SQL cannot test.
type search struct {
	*inquiry
	scan     *scan
	where    *transform.Program
	patience time.Duration
	// whereError is the first error that where gave.
	whereError string
}

func (r *Reader) newSearch(ctx context.Context, l *list, query Query) (*search, error) {
	if err := l.check(query.Filter); err != nil {
		return nil, err
	}
	s := &search{inquiry: r.inquire(ctx), patience: r.patience}
	s.scan = newScan(s.db, l, query.Filter, query.Oldest)
	var err error
	if query.Where != "" {
		if s.where, err = transform.Compile(query.Where); err != nil {
			return nil, Invalid("where: %v", err)
		}
		if s.where.Assigns() {
			return nil, Invalid(`where: "=" assigns, and would pick everything: compare with "=="`)
		}
	}
	if query.Cursor == "" {
		return s, nil
	}
	cursor, err := s.parseCursor(query.Cursor)
	s.scan.pass(cursor)
	return s, err
}

func (s *search) parseCursor(text string) (webhook.ID, error) {
	if text == CursorNow {
		newest, err := s.newest()
		if !s.scan.oldest {
			newest++
		}
		return newest, err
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

func (s *search) newest() (id webhook.ID, err error) {
	err = s.db.QueryRowContext(s.ctx, `SELECT coalesce(max(id), 0) FROM `+s.scan.list.table).Scan(&id)
	return id, err
}

// run calls take for each row that the filter picks, with its record if asked
// to load it, until it has had limit rows or its patience ends. It reports
// whether rows are left to look at, and always makes progress.
func (s *search) run(limit int, load bool, take func(webhook.ID, *record) error) (more bool, err error) {
	deadline := s.now.Add(s.patience)
	// Most filters fill a page from their first few rows, and need no better index.
	for round, size := 0, max(limit+1, loadStep); ; round, size = round+1, stride {
		if round == 1 {
			if err := s.scan.chooseIndex(s.ctx); err != nil {
				return false, err
			}
		}
		found, err := s.scan.step(s.ctx, size)
		if err != nil {
			return false, err
		}
		for left := found.matches; len(left) > 0; {
			n := min(len(left), loadStep)
			if s.where == nil {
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
					limit, err = limit-1, take(record.id, record)
				}
				if err != nil {
					return false, err
				}
				s.scan.pass(record.id)
				// Rows that are loaded already are worth a little more time, unless they turn out slow.
				lastLoaded, late := i == len(records)-1, time.Since(deadline)
				if limit == 0 || s.where != nil && (late > s.patience || late > 0 && lastLoaded) {
					return !lastLoaded || len(left) > 0 || found.more, nil
				}
			}
		}
		s.scan.pass(found.last)
		if !found.more || round > 0 && time.Now().After(deadline) {
			return found.more, nil
		}
	}
}

func (s *search) records(ids []webhook.ID, load bool) ([]*record, error) {
	if load {
		return s.load(s.scan.list, ids...)
	}
	records := make([]*record, len(ids))
	for i, id := range ids {
		records[i] = &record{id: id}
	}
	return records, nil
}

// picks takes an error in jq for "no": payloads differ in shape, and one that
// the condition does not fit is not what was asked for.
func (s *search) picks(r *record) (bool, error) {
	if s.where == nil || r.request.Erased {
		return s.where == nil, nil
	}
	subject, err := s.subject(r)
	if err != nil {
		return false, err
	}
	matches, err := s.where.Matches(s.ctx, subject)
	if err != nil && s.whereError == "" {
		s.whereError = r.publicID() + ": " + err.Error()
	}
	return matches && err == nil, s.ctx.Err()
}
