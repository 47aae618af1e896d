package store

import (
	"context"
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

// IncidentKey names what an alert is about: its type, a source or destination, and for a failed delivery its rule.
type IncidentKey struct{ Type, Name, Rule string }

// Incident is what all nodes know about one subject of alerts. Its row stays until
// long after its last alert, so that a node with an old view of it cannot raise the same alert again.
type Incident struct {
	IncidentKey
	// Unreported counts the occurrences that no alert has covered. Example is the
	// latest one's delivery or request, and Code its cause.
	Unreported int64
	Example    webhook.ID
	Code       webhook.Code

	// Since is when the incident began, Alerts how many it has had, and AlertedAt the time of the last.
	Since, AlertedAt time.Time
	Alerts           int64
	// SeenAt is about when the concern behind the incident last held, if it has one.
	SeenAt time.Time

	version int64
}

// Incidents returns every incident. One that is missing is the same as a zero Incident with its key.
func (s *Store) Incidents(ctx context.Context) (map[IncidentKey]Incident, error) {
	all := map[IncidentKey]Incident{}
	err := db.Each(ctx, s.DB().Read, func(row db.Row) error {
		var i Incident
		err := row.Scan(&i.Type, &i.Name, &i.Rule, &i.Unreported, (*int64)(&i.Example), (*string)(&i.Code),
			TimeInto(&i.Since), TimeInto(&i.AlertedAt), &i.Alerts, TimeInto(&i.SeenAt), &i.version)
		all[i.IncidentKey] = i
		return err
	}, `SELECT type, name, rule, unreported, example, code, since, alerted_at, alerts, seen_at, version FROM incidents`)
	return all, err
}

// UpdateIncident stores the Since, AlertedAt, Alerts and SeenAt of an incident that was
// read before, takes its Unreported off the stored count, and stores alert, which may be nil.
// It does none of that if another call has updated the incident meanwhile.
func (s *Store) UpdateIncident(ctx context.Context, i Incident, alert *webhook.Request, plans []webhook.Plan) error {
	var arrivals []*arrival
	if alert != nil {
		arrivals = append(arrivals, newArrival(nil, alert, plans))
	}
	return s.Write(ctx, func(tx *Tx) error {
		// Only serial transactions change the version, so it needs no lock, which would hold up other nodes' webhooks.
		stored := i.version
		tx.sql.Query(db.Into(&stored), `SELECT version FROM incidents WHERE type = $1 AND name = $2 AND rule = $3`, i.Type, i.Name, i.Rule)
		if err := tx.sql.Flush(); err != nil || stored != i.version {
			return err
		}
		tx.atCommit(func() {
			tx.sql.Exec(`INSERT INTO incidents (type, name, rule, since, alerted_at, alerts, seen_at, version) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
				ON CONFLICT (type, name, rule) DO UPDATE SET since = $4, alerted_at = $5, alerts = $6, seen_at = $7, version = $8,
					unreported = incidents.unreported - $9`,
				i.Type, i.Name, i.Rule, Micros(i.Since), Micros(i.AlertedAt), i.Alerts, Micros(i.SeenAt), i.version+1, i.Unreported)
		})
		return tx.receive(arrivals)
	})
}

// LastHeard returns when a source last had an event, new or repeated, among those still stored.
func (s *Store) LastHeard(ctx context.Context, source string) (time.Time, error) {
	// IN and the longer ORDER BY keep PostgreSQL on the source's own index.
	var event, duplicate int64
	err := s.DB().Read.QueryRowContext(ctx, `SELECT
		coalesce((SELECT id FROM events WHERE source IN ($1, $1) ORDER BY source DESC, id DESC LIMIT 1), 0),
		coalesce((SELECT id FROM requests WHERE status <> 'accepted' AND status = 'duplicate' AND source IN ($1, $1)
			ORDER BY source DESC, id DESC LIMIT 1), 0)`, source).Scan(&event, &duplicate)
	return Time(max(event, duplicate)), err
}
