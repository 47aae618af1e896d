package store

import (
	"context"
	"slices"
	"time"

	"relay/internal/db"
)

// Recovery is how far a source has come in getting back the webhooks that never arrived. Package recovery encodes its state.
type Recovery struct {
	Source string
	// Revision rises with each change, so that no step commits twice. It is 0 for a recovery that is not stored.
	Revision int64
	// DueAt is when it needs a job, unless one has moved that time on.
	DueAt time.Time
	State []byte
}

// MissingEvent is an event that the provider lists, and that has no claim. It holds nothing of the payload.
type MissingEvent struct {
	EventID string
	// At and then Rank give the order in which the events happened.
	At   time.Time
	Rank int64
	// Ref is what to ask the provider to send again. Without one, Page is where the event is to be imported from.
	Ref, Page string
	Tries     int
	// DueAt is the time of the next try, and ExpiresAt that from which none can succeed.
	DueAt, ExpiresAt time.Time
}

const missingEventColumns = `event_id text, happened_at bigint, rank bigint, ref text, page text, tries bigint, due_at bigint, expires_at bigint`

// An event that is listed again keeps its tries, since each of those may be listed too. A longer ref is for more installations.
var insertMissingEvents = db.Insert("missing_events", missingEventColumns+`, source text`,
	`ON CONFLICT (source, event_id) DO UPDATE SET page = excluded.page,
		ref = CASE WHEN length(excluded.ref) > length(missing_events.ref) THEN excluded.ref ELSE missing_events.ref END`)

// MissingSummary counts the missing events of a source.
type MissingSummary struct {
	// Untried have yet to be asked for, Asked have been so once, and Overdue more often.
	Untried, Asked, Overdue int64
	// NextDue is zero if there are none.
	NextDue time.Time
}

// Recoveries stores the recoveries of sources, and their missing events.
type Recoveries struct{ store *Store }

// RecoveriesOf returns the recoveries of s.
func RecoveriesOf(s *Store) Recoveries { return Recoveries{s} }

// All returns the stored recoveries by source.
func (r Recoveries) All(ctx context.Context) (map[string]Recovery, error) {
	all := map[string]Recovery{}
	return all, db.Each(ctx, r.store.DB().Read, func(row db.Row) error {
		var found Recovery
		err := row.Scan(&found.Source, &found.Revision, TimeInto(&found.DueAt), r.store.codec.BytesInto(&found.State))
		all[found.Source] = found
		return err
	}, `SELECT source, revision, due_at, state FROM recoveries`)
}

// RecoveryChange is what a step does to the missing events of its source.
type RecoveryChange struct {
	// Reset forgets them all, and Hurry makes them all due.
	Reset, Hurry bool
	// Found are new, unless they are stored already. Tried get their Tries and DueAt.
	Found, Tried []MissingEvent
	Removed      []string
}

// Save stores a recovery with the next revision, and reports false if another change came first.
func (r Recoveries) Save(ctx context.Context, recovery Recovery, change RecoveryChange) (saved bool, err error) {
	source := recovery.Source
	var found []any
	seen := map[string]bool{}
	// Of two entries for one event, the later in the list is the first attempt.
	for _, e := range slices.Backward(change.Found) {
		if !seen[e.EventID] {
			seen[e.EventID] = true
			found = append(found, e.EventID, Micros(e.At), e.Rank, e.Ref, e.Page, int64(0), int64(0), Micros(e.ExpiresAt), source)
		}
	}
	err = r.store.Write(ctx, func(tx *Tx) error {
		saved = false
		tx.sql.Query(db.Into(&saved), `INSERT INTO recoveries (source, revision, due_at, state) VALUES ($1, CAST($2 AS bigint) + 1, $3, $4)
			ON CONFLICT (source) DO UPDATE SET revision = excluded.revision, due_at = excluded.due_at, state = excluded.state
			WHERE recoveries.revision = $2 RETURNING true`, source, recovery.Revision, Micros(recovery.DueAt), tx.codec.Encode(recovery.State))
		if err := tx.sql.Flush(); err != nil || !saved {
			return err
		}
		if change.Reset {
			tx.sql.Exec(`DELETE FROM missing_events WHERE source = $1`, source)
		}
		if change.Hurry {
			tx.sql.Exec(`UPDATE missing_events SET due_at = 0 WHERE source = $1 AND due_at > 0`, source)
		}
		tx.sql.Write(insertMissingEvents, found, nil)
		for _, e := range change.Tried {
			tx.sql.Exec(`UPDATE missing_events SET tries = $3, due_at = $4 WHERE source = $1 AND event_id = $2`, source, e.EventID, int64(e.Tries), Micros(e.DueAt))
		}
		for _, eventID := range change.Removed {
			tx.sql.Exec(`DELETE FROM missing_events WHERE source = $1 AND event_id = $2`, source, eventID)
		}
		return nil
	})
	return saved, err
}

// Postpone moves the time of a recovery that is due, and reports whether it was. Of several nodes, only one is told so.
func (r Recoveries) Postpone(ctx context.Context, source string, by time.Duration) (bool, error) {
	now := r.store.Now()
	moved, err := r.store.count(ctx, `UPDATE recoveries SET due_at = $3 WHERE source = $1 AND due_at <= $2`, source, Micros(now), Micros(now.Add(by)))
	return moved > 0, err
}

// Forget deletes the recovery of a source.
func (r Recoveries) Forget(ctx context.Context, source string) error {
	return r.store.Write(ctx, func(tx *Tx) error {
		tx.sql.Exec(`DELETE FROM missing_events WHERE source = $1`, source)
		tx.sql.Exec(`DELETE FROM recoveries WHERE source = $1`, source)
		return nil
	})
}

// Due returns the oldest missing events of a source whose next try has come.
func (r Recoveries) Due(ctx context.Context, source string, now time.Time, limit int) (events []MissingEvent, err error) {
	err = db.Each(ctx, r.store.DB().Read, func(row db.Row) error {
		var e MissingEvent
		err := row.Scan(&e.EventID, TimeInto(&e.At), &e.Rank, &e.Ref, &e.Page, &e.Tries, TimeInto(&e.DueAt), TimeInto(&e.ExpiresAt))
		events = append(events, e)
		return err
	}, `SELECT `+db.ColumnNames("", missingEventColumns)+` FROM missing_events WHERE source = $1 AND due_at <= $2 ORDER BY happened_at, rank LIMIT $3`,
		source, Micros(now), int64(limit))
	return events, err
}

// Summary counts the missing events of a source.
func (r Recoveries) Summary(ctx context.Context, source string) (s MissingSummary, err error) {
	err = db.Each(ctx, r.store.DB().Read, db.Into(&s.Untried, &s.Asked, &s.Overdue, TimeInto(&s.NextDue)), `
		SELECT count(CASE WHEN tries = 0 THEN 1 END), count(CASE WHEN tries = 1 THEN 1 END), count(CASE WHEN tries > 1 THEN 1 END),
			min(CASE WHEN due_at = 0 THEN 1 ELSE due_at END)
		FROM missing_events WHERE source = $1`, source)
	return s, err
}

// Arrived reports whether a source has had at least count events with that provider's ID, which differ in their fingerprints.
// An expired claim counts too, and a claim without a fingerprint counts for them all.
func (r Recoveries) Arrived(ctx context.Context, source, eventID string, count int) (bool, error) {
	first, beyond := HashEventID(eventID).Range()
	var all, bare int
	err := db.Each(ctx, r.store.DB().Read, db.Into(&all, &bare),
		`SELECT count(*), count(CASE WHEN hash = $1 THEN 1 END) FROM claims WHERE hash >= $1 AND hash < $2 AND source = $3`, first, beyond, source)
	return all >= count || bare > 0, err
}
