package store

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"relay/internal/db"
	"relay/internal/schedule"
	"relay/internal/webhook"
)

// alertCauses is what a transaction has seen that may call for an alert. It is
// written in the same transaction, so that a crash cannot lose an alert.
type alertCauses struct {
	failed   []*Delivery
	attempts []notedAttempt
	counts   map[IncidentKey]occurrences
}

type notedAttempt struct {
	delivery *Delivery
	success  bool
}

// occurrences add to an incident. All but the count are of the latest.
type occurrences struct {
	count   int64
	example webhook.ID
	code    webhook.Code
}

func (t *alertCauses) count(key IncidentKey, example webhook.ID, code webhook.Code) {
	if t.counts == nil {
		t.counts = map[IncidentKey]occurrences{}
	}
	t.counts[key] = occurrences{t.counts[key].count + 1, example, code}
}

// noteAttempt ignores a success at a healthy destination, which is the usual case and changes nothing.
func (t *alertCauses) noteAttempt(to *destination, d *Delivery, success bool) {
	if !success || len(t.attempts) > 0 || !to.TroubledSince.IsZero() {
		t.attempts = append(t.attempts, notedAttempt{d, success})
	}
}

// settle leaves out the deliveries of alerts, which must raise no further ones.
func (t *alertCauses) settle(tx *Tx) error {
	alerts, err := t.alerts(tx)
	if err != nil {
		return err
	}
	for _, d := range t.failed {
		if !slices.Contains(alerts, d.Event) {
			t.count(IncidentKey{webhook.AlertDeliveryFailed, d.Destination, d.Rule}, d.ID, d.Code)
		}
	}
	for _, attempt := range t.attempts {
		switch d := tx.held[attempt.delivery.Destination]; {
		case slices.Contains(alerts, attempt.delivery.Event):
		case attempt.success:
			d.TroubledSince, d.TroubledBy = time.Time{}, 0
		default:
			d.TroubledSince, d.TroubledBy = schedule.Earliest(d.TroubledSince, tx.Now), attempt.delivery.ID
		}
	}
	return nil
}

// alerts returns those events of the noted deliveries that are alerts.
func (t *alertCauses) alerts(tx *Tx) (alerts []webhook.ID, err error) {
	var events []int64
	for _, d := range t.failed {
		events = append(events, int64(d.Event))
	}
	for _, attempt := range t.attempts {
		events = append(events, int64(attempt.delivery.Event))
	}
	if len(events) == 0 {
		return nil, nil
	}
	// The || keeps the planner on the primary key.
	tx.sql.Query(db.Collect(&alerts), `SELECT id FROM events WHERE id = ANY($1) AND source || '' = $2`, events, webhook.AlertSource)
	err = tx.sql.Flush()
	return alerts, err
}

var countIncidents = db.Insert("incidents", `type text, name text, rule text, unreported bigint, example bigint, code text`,
	`ON CONFLICT (type, name, rule) DO UPDATE SET unreported = incidents.unreported + excluded.unreported,
		example = excluded.example, code = excluded.code`)

func (t *alertCauses) write(sql *db.Tx) {
	var rows []any
	// Writing rows in a fixed order keeps two nodes from deadlocking.
	for _, key := range slices.SortedFunc(maps.Keys(t.counts), func(a, b IncidentKey) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Rule, b.Rule))
	}) {
		added := t.counts[key]
		rows = append(rows, key.Type, key.Name, key.Rule, added.count, int64(added.example), string(added.code))
	}
	sql.Write(countIncidents, rows, nil)
}
