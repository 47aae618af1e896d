package query

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"relay/internal/webhook"
)

// An index is a run of entries, ordered by ID, in one of the schema's indexes.
type index struct {
	table string
	// column, if any, leads the index and equals the placeholder of its name.
	column string
	// partial is the index's predicate, spelled as the schema has it.
	partial string
	// ranged says that partial is a range of the column instead, so that the entries are not in order of ID.
	ranged bool
	// from, if set, is a subquery to read in place of the table. It reaches the same rows through the index of another table.
	from string
}

// pendingDeliveries has the columns of deliveries that conditions read.
const pendingDeliveries = `(SELECT p.id, d.event, d.rule, d.destination, d.ending FROM pending p LEFT JOIN deliveries d ON d.id = p.id)`

// walks reports whether a scan of l can follow the index in order. Any other index is of use only if it is short enough to read whole.
func (i index) walks(l *List) bool { return i.table == l.Table && !i.ranged }

func byID(table string) index { return index{table: table, partial: "1 = 1"} }

// indexes returns those that lead to every row that f picks, the likely rarest first.
func (l *List) indexes(f Filter) []index {
	var found []index
	add := func(applies bool, table, column, partial string) {
		if applies {
			found = append(found, index{table: table, column: column, partial: partial})
		}
	}
	ofRequest, sourceTable := l.Table == "requests", "events"
	if ofRequest {
		sourceTable = "requests"
	}
	add(ofRequest && f.Status != "" && f.Status != string(webhook.Accepted), "requests", "status", "t.status <> 'accepted'")
	if f.Status == string(webhook.Pending) {
		found = append(found, index{table: "deliveries", partial: "1 = 1", from: pendingDeliveries})
	} else {
		add(slices.Contains(DeliveryStatuses, f.Status) && f.Status != string(webhook.Delivered), "deliveries", "ending", "t.ending <> 'delivered'")
	}
	add(l.Table == "events" && f.Status == Unmatched, "events", "", "t.unmatched")
	add(f.Type != "" && !strings.HasSuffix(f.Type, "*"), "events", "type", "1 = 1")
	if _, beyond := f.typeRange(); beyond != "" {
		found = append(found, index{table: "events", column: "type", partial: "t.type >= :prefix AND t.type < :beyond", ranged: true})
	}
	add(l.Table == "events" && f.Status == string(webhook.Duplicate), repeatedEvents, "", "1 = 1")
	add(f.Rule != "", "deliveries", "rule", "1 = 1")
	add(f.Destination != "", "deliveries", "destination", "1 = 1")
	add(f.Source != "", sourceTable, "source", "1 = 1")
	return found
}

// typeRange returns the first text that a type ending in * stands for, and the first after them all, or "" if there is none.
func (f Filter) typeRange() (prefix, beyond string) {
	prefix, open := strings.CutSuffix(f.Type, "*")
	last, size := utf8.DecodeLastRuneInString(prefix)
	if !open || last == utf8.RuneError || !utf8.ValidRune(last+1) {
		return "", ""
	}
	return prefix, prefix[:len(prefix)-size] + string(last+1)
}

// entries is the FROM clause, and the rest, of a query for all of the index's entries.
func (i index) entries(oldest bool) string { return i.clauses("", oldest) }

// walk is [index.entries] within a scan's bounds.
func (i index) walk(oldest bool) string {
	return i.clauses(" AND t.id > :after AND t.id < :before", oldest)
}

func (i index) clauses(bounds string, oldest bool) string {
	where, order := i.partial+bounds, "t.id"+direction(oldest)
	if i.column != "" && !i.ranged {
		// With "=", PostgreSQL would drop the column from the order, and might then filter the primary key instead.
		where += fmt.Sprintf(" AND t.%s IN (:%[1]s, :%[1]s)", i.column)
	}
	if i.column != "" {
		order = "t." + i.column + direction(oldest) + ", " + order
	}
	return fmt.Sprintf("FROM %s t WHERE %s ORDER BY %s", cmp.Or(i.from, i.table), where, order)
}

func direction(oldest bool) string {
	if oldest {
		return ""
	}
	return " DESC"
}
