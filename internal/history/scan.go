package history

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"

	"relay/internal/webhook"
)

// stride is the most index entries that one query of a scan reads.
const stride = 2000

// A scan walks one list in the order of its IDs. Each step follows one index
// for a bounded stretch and tests the filter on the rows that it meets, so no
// filter makes a query slow or a read transaction long.
type scan struct {
	db     *sql.DB
	list   *list
	filter Filter
	oldest bool
	// The rows left to look at lie strictly between after and before.
	after, before webhook.ID
	// index walks the list, or holds at most a stride of entries.
	index index
	// shortcut, if set, takes the scan's next steps.
	shortcut *shortcut
}

func newScan(db *sql.DB, list *list, filter Filter, oldest bool) *scan {
	s := &scan{db: db, list: list, filter: filter, oldest: oldest, before: math.MaxInt64, index: byID(list.table)}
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

// pass marks id, and all that comes before it in the scan's order, as looked at.
func (s *scan) pass(id webhook.ID) {
	if s.oldest {
		s.after = max(s.after, id)
	} else {
		s.before = min(s.before, id)
	}
}

// position returns the last ID passed.
func (s *scan) position() webhook.ID {
	if s.oldest {
		return s.after
	}
	return s.before
}

// A stretch is what one step found.
type stretch struct {
	matches []webhook.ID
	// last is the last ID looked at, or the scan's position if there was none.
	last webhook.ID
	more bool
}

// step looks at up to size rows, without passing them.
func (s *scan) step(ctx context.Context, size int) (stretch, error) {
	switch {
	case s.shortcut != nil:
		return s.takeShortcut(ctx, size)
	case !s.index.walks(s.list):
		return s.test(ctx, s.among(s.list.reachedFrom(s.index.table, s.index.entries(s.oldest)+" LIMIT "+strconv.Itoa(2*stride))), size)
	}
	return s.test(ctx, s.index.walk(s.oldest), size)
}

// among is the FROM clause, and the rest, of a walk over the rows that a query gives the IDs of.
// Adding 0 keeps the planner off the primary key, which would mean a full scan.
func (s *scan) among(ids string) string {
	return fmt.Sprintf("FROM %s t WHERE t.id IN (%s) AND t.id + 0 > :after AND t.id + 0 < :before ORDER BY t.id + 0%s",
		s.list.table, ids, direction(s.oldest))
}

// test applies the filter to the first size rows of a walk.
func (s *scan) test(ctx context.Context, from string, size int) (stretch, error) {
	text, args := s.bind(fmt.Sprintf("SELECT t.id, %s %s LIMIT %d", s.list.condition(s.filter), from, size))
	rows, err := s.db.QueryContext(ctx, text, args...)
	if err != nil {
		return stretch{}, fmt.Errorf("search %s: %w", s.list.table, err)
	}
	defer rows.Close()
	found, seen := stretch{last: s.position()}, 0
	for ; rows.Next(); seen++ {
		var matches bool
		if err := rows.Scan(&found.last, &matches); err != nil {
			return stretch{}, err
		}
		if matches {
			found.matches = append(found.matches, found.last)
		}
	}
	found.more = seen == size
	return found, rows.Err()
}

// chooseIndex moves the scan to the index on which a stride goes furthest.
func (s *scan) chooseIndex(ctx context.Context) error {
	candidates := s.list.indexes(s.filter)
	if len(candidates) == 1 && candidates[0] == s.index {
		return nil
	}
	furthest := s.position()
	for _, index := range candidates {
		own, from := index.walks(s.list), index.entries(s.oldest)
		if own {
			from = index.walk(s.oldest)
		}
		var end webhook.ID
		text, args := s.bind(fmt.Sprintf("SELECT t.id %s LIMIT 1 OFFSET %d", from, stride))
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

var placeholder = regexp.MustCompile(`:[a-z]+`)

// bind numbers the :name placeholders of text, and returns their values.
func (s *scan) bind(text string) (string, []any) {
	values := map[string]any{
		":after": int64(s.after), ":before": int64(s.before), ":source": s.filter.Source, ":rule": s.filter.Rule,
		":destination": s.filter.Destination, ":status": s.filter.Status, ":type": s.filter.Type,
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
