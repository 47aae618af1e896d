package query

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"relay/internal/store"
	"relay/internal/webhook"
)

// Filter picks rows of a list. Empty fields pick everything, and the rest must all hold.
type Filter struct {
	Source, Rule, Destination, Status string
	// Sources, if there are any, leave out the rows of all others.
	Sources []string
	// Type is an event type, or the start of one followed by *.
	Type string
	// Since and Until bound the time at which a row was stored. Until is left out.
	Since, Until time.Time
}

// A List says in SQL what a [Filter] means on one table, whose row is t.
type List struct {
	// Table is also the list's name for users.
	Table string
	// Statuses are those that a filter may name.
	Statuses []string
	// conditions all hold for a row that the filter picks.
	conditions func(Filter) []string
	// joins turn a query for the IDs of another table into one for this table's.
	joins map[string]string
	// A row's ID is at most lag above those of its related rows in other tables. The exceptions are
	// the stragglers, and this query gives their IDs, as id, below :before.
	lag        webhook.ID
	stragglers string
}

// deliveryLag is how long after its event a delivery is made, unless it is in the
// index deliveries_late. A query must spell it as the schema does to use that index.
const deliveryLag = webhook.ID(time.Second / time.Microsecond)

// Unmatched is the status of an event that no rule took.
const Unmatched = "unmatched"

// The statuses that a [Filter] can name.
var (
	RequestStatuses  = []string{"accepted", "duplicate", "rejected", "handshake", "captured"}
	DeliveryStatuses = []string{"pending", "delivered", "failed", "skipped", "discarded"}
)

// Requests is the list of requests.
var Requests = &List{
	Table: "requests", Statuses: RequestStatuses,
	conditions: func(f Filter) []string {
		conditions := equal("t", map[string]string{"source": f.Source, "status": f.Status})
		conditions = append(conditions, amongSources("t", f)...)
		f.Source, f.Sources, f.Status = "", nil, ""
		if carried := eventConditions("e", f); len(carried) > 0 {
			conditions = append(conditions, fmt.Sprintf("(%s OR %s)",
				exists("events e WHERE e.request = t.id", carried...),
				exists("duplicates u WHERE u.request = t.id", exists("events e WHERE e.id = u.event", carried...))))
		}
		return conditions
	},
	joins: map[string]string{
		"events":     requestsOfEvents,
		"deliveries": fmt.Sprintf(requestsOfEvents, "SELECT event FROM deliveries WHERE id IN (%[1]s)"),
	},
	stragglers: "SELECT request AS id FROM duplicates WHERE request < :before",
}

// requestsOfEvents finds the requests that carried some events, first or again.
const requestsOfEvents = "SELECT request FROM events WHERE id IN (%[1]s) UNION SELECT request FROM duplicates WHERE event IN (%[1]s)"

// repeatedEvents stands for a table of the events that came again.
const repeatedEvents = "(SELECT event AS id FROM duplicates)"

// Events is the list of events.
var Events = &List{
	Table: "events", Statuses: append([]string{string(webhook.Duplicate), Unmatched}, DeliveryStatuses...),
	conditions: func(f Filter) []string { return eventConditions("t", f) },
	joins:      map[string]string{"deliveries": "SELECT event FROM deliveries WHERE id IN (%s)", "events": "%s", repeatedEvents: "%s"},
}

// Deliveries is the list of deliveries.
var Deliveries = &List{
	Table: "deliveries", Statuses: DeliveryStatuses,
	conditions: func(f Filter) []string {
		conditions := deliveryConditions("t", f)
		if ofEvent := eventConditions("e", Filter{Source: f.Source, Sources: f.Sources, Type: f.Type}); len(ofEvent) > 0 {
			conditions = append(conditions, exists("events e WHERE e.id = t.event", ofEvent...))
		}
		return conditions
	},
	joins: map[string]string{"events": "SELECT id FROM deliveries WHERE event IN (%s)"},
	lag:   deliveryLag, stragglers: fmt.Sprintf("SELECT id FROM deliveries WHERE id - event > %d AND id < :before", deliveryLag),
}

// joinedFrom is a query for the IDs of the rows that some entries of another table's index lead to.
func (l *List) joinedFrom(table, entries string) string {
	return fmt.Sprintf(l.joins[table], "SELECT t.id "+entries)
}

func (l *List) condition(f Filter) string {
	return strings.Join(append(l.conditions(f), "1 = 1"), " AND ")
}

func eventConditions(row string, f Filter) []string {
	conditions := amongSources(row, f)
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
	case Unmatched:
		conditions, f.Status = append(conditions, row+".unmatched"), ""
	}
	if ofDelivery := deliveryConditions("d", f); len(ofDelivery) > 0 {
		conditions = append(conditions, exists(deliveries, ofDelivery...))
	}
	return conditions
}

func amongSources(row string, f Filter) []string {
	if len(f.Sources) == 0 {
		return nil
	}
	return []string{row + ".source || '' = ANY(:sources)"}
}

func deliveryConditions(row string, f Filter) []string {
	conditions := equal(row, map[string]string{"rule": f.Rule, "destination": f.Destination})
	if f.Status != "" {
		conditions = append(conditions, statusOf(row)+" = :status")
	}
	return conditions
}

// statusOf is the status of the row of deliveries with this name.
func statusOf(row string) string {
	return fmt.Sprintf("CASE WHEN %[1]s.ending = 'delivered' AND %[2]s THEN 'pending' ELSE %[1]s.ending END", row, store.IsPending(row))
}

// equal compares each column that has a value with the placeholder of its
// name. Appending an empty string keeps the planner off that column's index.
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
