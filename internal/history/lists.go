package history

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"relay/internal/webhook"
)

// A list says in SQL what a [Filter] means on one table, whose row is t.
type list struct {
	table    string
	statuses []string
	// conditions all hold for a row that the filter picks.
	conditions func(Filter) []string
	// reach turns a query for the IDs of another table into one for this table's.
	reach map[string]string
	// A row's ID is at most lag above those of its rows in other tables, unless
	// it is among the stragglers: a query for their IDs, as id, below :before.
	lag        webhook.ID
	stragglers string
}

// unmatched is the status of an event that no rule took.
const unmatched = "unmatched"

// The statuses that a [Filter] can name.
var (
	RequestStatuses  = []string{"accepted", "duplicate", "rejected", "handshake", "captured"}
	DeliveryStatuses = []string{"pending", "delivered", "failed", "skipped", "discarded"}
)

var requestList = &list{
	table: "requests", statuses: RequestStatuses,
	conditions: func(f Filter) []string {
		conditions := equal("t", map[string]string{"source": f.Source, "status": f.Status})
		f.Source, f.Status = "", ""
		if carried := eventConditions("e", f); len(carried) > 0 {
			conditions = append(conditions, fmt.Sprintf("(%s OR %s)",
				exists("events e WHERE e.request = t.id", carried...),
				exists("duplicates u WHERE u.request = t.id", exists("events e WHERE e.id = u.event", carried...))))
		}
		return conditions
	},
	reach: map[string]string{
		"events":     carriers,
		"deliveries": fmt.Sprintf(carriers, "SELECT event FROM deliveries WHERE id IN (%[1]s)"),
	},
	stragglers: "SELECT request AS id FROM duplicates WHERE request < :before",
}

const carriers = "SELECT request FROM events WHERE id IN (%[1]s) UNION SELECT request FROM duplicates WHERE event IN (%[1]s)"

// repeatedEvents stands for a table of the events that came again.
const repeatedEvents = "(SELECT event AS id FROM duplicates)"

var eventList = &list{
	table: "events", statuses: append([]string{string(webhook.Duplicate), unmatched}, DeliveryStatuses...),
	conditions: func(f Filter) []string { return eventConditions("t", f) },
	reach:      map[string]string{"deliveries": "SELECT event FROM deliveries WHERE id IN (%s)", "events": "%s", repeatedEvents: "%s"},
}

var deliveryList = &list{
	table: "deliveries", statuses: DeliveryStatuses,
	conditions: func(f Filter) []string {
		conditions := deliveryConditions("t", f)
		if ofEvent := eventConditions("e", Filter{Source: f.Source, Type: f.Type}); len(ofEvent) > 0 {
			conditions = append(conditions, exists("events e WHERE e.id = t.event", ofEvent...))
		}
		return conditions
	},
	reach: map[string]string{"events": "SELECT id FROM deliveries WHERE event IN (%s)"},
	lag:   1_000_000, stragglers: "SELECT id FROM deliveries WHERE id - event > 1000000 AND id < :before",
}

// reachedFrom is a query for the IDs of the rows that some entries of another table's index lead to.
func (l *list) reachedFrom(table, entries string) string {
	return fmt.Sprintf(l.reach[table], "SELECT t.id "+entries)
}

func (l *list) check(f Filter) error {
	if f.Status != "" && !slices.Contains(l.statuses, f.Status) {
		return Invalid("%s have no status %q: use one of %s", l.table, f.Status, strings.Join(l.statuses, ", "))
	}
	return f.check()
}

func (l *list) condition(f Filter) string {
	return strings.Join(append(l.conditions(f), "1 = 1"), " AND ")
}

func eventConditions(row string, f Filter) []string {
	var conditions []string
	if strings.HasSuffix(f.Type, "*") {
		// LIKE would ignore case on SQLite only.
		conditions = append(conditions, "substr("+row+".type, 1, length(:type) - 1) || '*' = :type")
		f.Type = ""
	}
	conditions = append(conditions, equal(row, map[string]string{"source": f.Source, "type": f.Type})...)
	deliveries := "deliveries d WHERE d.event = " + row + ".id"
	switch f.Status {
	case string(webhook.Duplicate):
		conditions, f.Status = append(conditions, exists("duplicates u WHERE u.event = "+row+".id")), ""
	case unmatched:
		conditions, f.Status = append(conditions, "NOT "+exists(deliveries)), ""
	}
	if ofDelivery := deliveryConditions("d", f); len(ofDelivery) > 0 {
		conditions = append(conditions, exists(deliveries, ofDelivery...))
	}
	return conditions
}

func deliveryConditions(row string, f Filter) []string {
	return equal(row, map[string]string{"rule": f.Rule, "destination": f.Destination, "status": f.Status})
}

// equal compares each column that has a value with the placeholder of its
// name. Appending nothing keeps the planner off that column's index.
func equal(row string, values map[string]string) (conditions []string) {
	for column, value := range values {
		if value != "" {
			conditions = append(conditions, fmt.Sprintf("%s.%s || '' = :%[2]s", row, column))
		}
	}
	slices.Sort(conditions)
	return conditions
}

// exists is EXISTS in a form that PostgreSQL cannot turn into a hash of the whole table.
func exists(from string, conditions ...string) string {
	return "((SELECT 1 FROM " + strings.Join(append([]string{from}, conditions...), " AND ") + " LIMIT 1) IS NOT NULL)"
}

// An index is a run of entries, ordered by ID, in one of the schema's indexes.
type index struct {
	table string
	// column, if any, leads the index and equals the placeholder of its name.
	column string
	// partial is the index's predicate, spelled as the schema has it.
	partial string
	// ranged says that partial is a range of the column instead, so that the entries are not in order of ID.
	ranged bool
}

// walks reports whether a scan of l can follow the index, as opposed to reading all of a short one.
func (i index) walks(l *list) bool { return i.table == l.table && !i.ranged }

func byID(table string) index { return index{table: table, partial: "1 = 1"} }

// indexes returns those that lead to every row that f picks, the likely rarest first.
func (l *list) indexes(f Filter) []index {
	var found []index
	add := func(applies bool, table, column, partial string) {
		if applies {
			found = append(found, index{table: table, column: column, partial: partial})
		}
	}
	ofRequest, sourceTable := l.table == "requests", "events"
	if ofRequest {
		sourceTable = "requests"
	}
	add(ofRequest && f.Status != "" && f.Status != string(webhook.Accepted), "requests", "status", "t.status <> 'accepted'")
	add(slices.Contains(DeliveryStatuses, f.Status) && f.Status != string(webhook.Delivered), "deliveries", "status", "t.status <> 'delivered'")
	add(f.Type != "" && !strings.HasSuffix(f.Type, "*"), "events", "type", "1 = 1")
	if _, beyond := f.typeRange(); beyond != "" {
		found = append(found, index{table: "events", column: "type", partial: "t.type >= :prefix AND t.type < :beyond", ranged: true})
	}
	add(l.table == "events" && f.Status == string(webhook.Duplicate), repeatedEvents, "", "1 = 1")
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
	return fmt.Sprintf("FROM %s t WHERE %s ORDER BY %s", i.table, where, order)
}

func direction(oldest bool) string {
	if oldest {
		return ""
	}
	return " DESC"
}
