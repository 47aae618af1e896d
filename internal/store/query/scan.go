package query

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"regexp"
	"slices"
	"strconv"

	"relay/internal/db"
	"relay/internal/store"
	"relay/internal/webhook"
)

// BatchSize is the most index entries that one query of a scan reads.
const BatchSize = 2000

// A Scan walks one list in the order of its IDs. Each step follows one index
// for a bounded batch of entries and tests the filter on the rows that it meets, so no
// filter makes a query slow or a read transaction long.
type Scan struct {
	db     *sql.DB
	codec  *store.Codec
	list   *List
	filter Filter
	oldest bool
	// The rows left to look at lie strictly between after and before.
	after, before webhook.ID
	// index walks the list, or holds at most a batch of entries.
	index index
	// shortcut, if set, takes the scan's next steps.
	shortcut *shortcut
	// sieve, if set, reads each row's payload, and sieveSize is how many rows that allows in a step.
	sieve     Sieve
	sieveSize int
}

// Scan starts a walk over the rows that filter picks, newest first unless oldest is set.
func (r *Reader) Scan(list *List, filter Filter, oldest bool) *Scan {
	s := &Scan{db: r.db, codec: r.codec, list: list, filter: filter, oldest: oldest, before: math.MaxInt64, index: byID(list.Table)}
	if !filter.Since.IsZero() {
		s.after = webhook.IDAt(filter.Since) - 1
	}
	if !filter.Until.IsZero() {
		s.before = webhook.IDAt(filter.Until)
	}
	for _, index := range list.indexes(filter) {
		if index.walks(list) {
			s.index = index
			break
		}
	}
	return s
}

// Pass marks id, and all that comes before it in the scan's order, as looked at.
func (s *Scan) Pass(id webhook.ID) {
	if s.oldest {
		s.after = max(s.after, id)
	} else {
		s.before = min(s.before, id)
	}
}

// StopAt leaves the rows above id out of the scan.
func (s *Scan) StopAt(id webhook.ID) { s.before = min(s.before, id+1) }

// Position returns the last ID passed.
func (s *Scan) Position() webhook.ID {
	if s.oldest {
		return s.after
	}
	return s.before
}

// A Batch is what one step found.
type Batch struct {
	Matches []webhook.ID
	// Likely has those of them that a [Sieve] has seen and let through.
	Likely map[webhook.ID]bool
	// Last is the last ID looked at, or the scan's position if there was none.
	Last webhook.ID
	// More says that rows may be left.
	More bool
}

// Step looks at up to size rows, without passing them.
func (s *Scan) Step(ctx context.Context, size int) (Batch, error) {
	if s.sieve != nil {
		size = min(size, s.sieveSize)
	}
	switch {
	case s.shortcut != nil:
		return s.takeShortcut(ctx, size)
	case !s.index.walks(s.list):
		return s.test(ctx, s.among(s.list.joinedFrom(s.index.table, s.index.entries(s.oldest)+" LIMIT "+strconv.Itoa(2*BatchSize))), size)
	}
	return s.test(ctx, s.index.walk(s.oldest), size)
}

// among is the FROM clause, and the rest, of a walk over the rows that a query gives the IDs of.
// Adding 0 keeps the planner off the primary key, which would mean a full scan.
func (s *Scan) among(ids string) string {
	return fmt.Sprintf("FROM %s t WHERE t.id IN (%s) AND t.id + 0 > :after AND t.id + 0 < :before ORDER BY t.id + 0%s",
		s.list.Table, ids, direction(s.oldest))
}

// test applies the filter to the first size rows of a walk.
func (s *Scan) test(ctx context.Context, from string, size int) (Batch, error) {
	found, seen, matches := Batch{Last: s.Position()}, 0, false
	condition, sift := s.list.condition(s.filter), sifter{sieve: s.sieve, codec: s.codec}
	columns, fields := condition, []any{(*int64)(&found.Last), &matches}
	if s.sieve != nil {
		columns, fields = columns+", "+sift.columns(s.list, condition), append(fields, &sift.payload, &sift.eventID)
	}
	text, args := s.bind(fmt.Sprintf("SELECT t.id, %s %s LIMIT %d", columns, from, size))
	if err := db.Each(ctx, s.db, func(row db.Row) error {
		seen++
		err := row.Scan(fields...)
		switch {
		case err != nil || !matches:
		case s.sieve != nil:
			sift.add(&found)
		default:
			found.Matches = append(found.Matches, found.Last)
		}
		return err
	}, text, args...); err != nil {
		return Batch{}, fmt.Errorf("search %s: %w", s.list.Table, err)
	}
	// Powers of two keep the statements few.
	if s.sieveSize = BatchSize; sift.bytes > 0 {
		s.sieveSize = 1 << bits.Len(uint(seen*sievedBytes/sift.bytes/2))
	}
	found.More = seen == size
	return found, nil
}

// ChooseIndex moves the scan to the index on which a batch goes furthest.
func (s *Scan) ChooseIndex(ctx context.Context) error {
	candidates := s.list.indexes(s.filter)
	if len(candidates) == 1 && candidates[0] == s.index {
		return nil
	}
	furthest := s.Position()
	for _, index := range candidates {
		own, from := index.walks(s.list), index.entries(s.oldest)
		if own {
			from = index.walk(s.oldest)
		}
		var end webhook.ID
		text, args := s.bind(fmt.Sprintf("SELECT t.id %s LIMIT 1 OFFSET %d", from, BatchSize))
		switch err := s.db.QueryRowContext(ctx, text, args...).Scan(&end); {
		case errors.Is(err, sql.ErrNoRows):
			s.index, s.shortcut = index, nil
			return nil
		case err != nil:
			return fmt.Errorf("search %s: %w", index.table, err)
		case own && end > furthest == s.oldest:
			s.index, s.shortcut, furthest = index, nil, end
		case !own && !index.ranged && !s.oldest && end+s.list.lag < furthest:
			cut, err := s.newShortcut(ctx, index, end)
			if err != nil {
				return err
			}
			if cut.floor < furthest {
				s.shortcut, furthest = cut, cut.floor
			}
		}
	}
	return nil
}

// Newest returns the ID of a list's newest row, or 0.
func (r *Reader) Newest(ctx context.Context, l *List) (webhook.ID, error) {
	return one[webhook.ID](ctx, r, `SELECT coalesce(max(id), 0) FROM `+l.Table)
}

var placeholder = regexp.MustCompile(`:[a-z]+`)

// bind numbers the :name placeholders of text, and returns their values.
func (s *Scan) bind(text string) (string, []any) {
	values := map[string]any{
		":after": int64(s.after), ":before": int64(s.before), ":source": s.filter.Source, ":rule": s.filter.Rule,
		":destination": s.filter.Destination, ":status": s.filter.Status, ":ending": s.filter.Status, ":type": s.filter.Type,
		":sources": s.filter.Sources,
	}
	values[":prefix"], values[":beyond"] = s.filter.typeRange()
	var names []string
	var args []any
	text = placeholder.ReplaceAllStringFunc(text, func(name string) string {
		if !slices.Contains(names, name) {
			names, args = append(names, name), append(args, values[name])
		}
		return "$" + strconv.Itoa(slices.Index(names, name)+1)
	})
	return text, args
}
