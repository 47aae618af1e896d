package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

// batchSpread exceeds the largest gap between the IDs of a request and its events: 10,000 events, 16 IDs apart.
const batchSpread = 200_000

// selectKeptForActions gives, for each unfinished action and expansion, the last ID before the events that it may still need.
const selectKeptForActions = `SELECT first_event - 1 FROM replays WHERE finished_at = 0 UNION ALL SELECT request - 1 FROM expansions`

// Subqueries here are scalar, not EXISTS or joins: PostgreSQL then probes an
// index for each row, whatever it believes of the table's size.
var (
	// keepsEvent is the condition that the delivery d is pending, running or failed.
	keepsEvent = `(d.ending = 'failed' OR ` + IsPending("d") + `)`
	findEvents = `
		SELECT e.id, (
			SELECT CASE WHEN max(CASE WHEN ` + keepsEvent + ` THEN 1 END) = 1 THEN -1 ELSE
				4096 + coalesce(length(e.item), 0) + coalesce(CAST(sum(4096 * (1 + d.attempts) +
					CASE WHEN d.overridden THEN (SELECT size FROM overrides WHERE delivery = d.id) ELSE 0 END) AS bigint), 0) END
			FROM deliveries d WHERE d.event = e.id)
		FROM events e WHERE e.id > $1 AND e.id <= $2 ORDER BY e.id`
	requestHasNoEvents = `(SELECT 1 FROM events WHERE request = requests.id LIMIT 1) IS NULL`
	findRequests       = `
		SELECT id, CASE WHEN ` + requestHasNoEvents + ` THEN 4096 + coalesce(length(body), 0) ELSE -1 END
		FROM requests WHERE id > $1 AND id <= $2 ORDER BY id`
)

// HistoryEnd returns how far a sweep of history that starts behind after should go: no further
// than cutoff, than a limited number of events, or than any event that an unfinished action needs.
func (s Sweeps) HistoryEnd(ctx context.Context, after, cutoff webhook.ID) (webhook.ID, error) {
	if err := s.read(ctx, lowerTo(&cutoff), selectKeptForActions); err != nil {
		return 0, err
	}
	err := s.read(ctx, lowerTo(&cutoff), `SELECT id FROM events WHERE id > $1 ORDER BY id LIMIT 1 OFFSET 20000`, int64(after))
	return cutoff, err
}

// Events sweeps the events behind after, up to until, that have no pending, running or failed delivery.
// Their deliveries and attempts go with them. Requests and claims stay.
func (s Sweeps) Events(after, until webhook.ID) Sweep {
	return sweepSpec[int64]{
		find: findEvents, rows: 320, args: []any{int64(until)}, remove: removeEvents, arrivedOver: arrivedOver,
		spare: func(ctx context.Context, events []int64) (func(int64) bool, error) {
			return s.inKeptBatches(ctx, events, until)
		},
	}.from(s, int64(after))
}

// inKeptBatches tells which of events are in the body of a batch that has to stay for another event.
// They stay as long as it does, since an erasure finds those bytes only through them.
func (s Sweeps) inKeptBatches(ctx context.Context, events []int64, until webhook.ID) (func(int64) bool, error) {
	carried := map[int64][]int64{}
	if err := s.read(ctx, func(row db.Row) error {
		var request, event int64
		err := row.Scan(&request, &event)
		carried[request] = append(carried[request], event)
		return err
	}, `SELECT request, id FROM events WHERE id = ANY($1) AND item IS NOT NULL
		UNION ALL SELECT request, event FROM duplicates WHERE event = ANY($1)`, events); err != nil {
		return nil, err
	}
	var batches []int64
	if len(carried) > 0 {
		if err := s.read(ctx, db.Collect(&batches), `SELECT r.id FROM requests r WHERE r.id = ANY($1) AND (
			SELECT 1 FROM events e WHERE e.request = r.id AND (r.id > $2
				OR (SELECT 1 FROM deliveries d WHERE d.event = e.id AND `+keepsEvent+` LIMIT 1) IS NOT NULL)
			LIMIT 1) IS NOT NULL`, slices.Collect(maps.Keys(carried)), int64(until)); err != nil {
			return nil, err
		}
	}
	kept := map[int64]bool{}
	for _, batch := range batches {
		for _, event := range carried[batch] {
			kept[event] = true
		}
	}
	return func(event int64) bool { return kept[event] }, nil
}

// Requests sweeps the requests that [Sweeps.Events] has left without an event, and those that never had one.
func (s Sweeps) Requests(after, until webhook.ID) Sweep {
	return sweepSpec[int64]{find: findRequests, rows: 640, args: []any{int64(until - batchSpread)}, remove: removeRequests, arrivedOver: arrivedOver}.
		from(s, int64(after-batchSpread))
}

func arrivedOver(found keyRange[int64]) time.Duration {
	return time.Duration(found.last-max(found.after, found.removable[0]-batchSpread)) * time.Microsecond
}

// lowerTo returns a scan function that lowers limit to the ID in a row.
func lowerTo(limit *webhook.ID) func(db.Row) error {
	return func(row db.Row) error {
		var id int64
		err := row.Scan(&id)
		*limit = min(*limit, webhook.ID(id))
		return err
	}
}

// unneededByActions returns those of ids, which are sorted, that no unfinished action may still need.
func unneededByActions(tx *Tx, ids []int64) ([]int64, error) {
	limit := webhook.ID(ids[len(ids)-1])
	tx.sql.Query(lowerTo(&limit), selectKeptForActions)
	err := tx.sql.Flush()
	end, _ := slices.BinarySearch(ids, int64(limit)+1)
	return ids[:end], err
}

func removeEvents(tx *Tx, page keyRange[int64]) error {
	events, err := unneededByActions(tx, page.removable)
	if err != nil {
		return err
	}
	held := map[int64]bool{}
	// What this transaction has changed is not in the database yet.
	for _, d := range tx.tracked {
		held[int64(d.Event)] = true
	}
	var found []webhook.Delivery
	tx.sql.Query(func(row db.Row) error {
		var d webhook.Delivery
		var open bool
		err := row.Scan((*int64)(&d.ID), (*int64)(&d.Event), &d.Overridden, &open)
		if found = append(found, d); open {
			held[int64(d.Event)] = true
		}
		return err
	}, `SELECT id, event, overridden, `+keepsEvent+` FROM deliveries d WHERE event = ANY($1)`, events)
	if err := tx.sql.Flush(); err != nil {
		return err
	}
	var deliveries, overridden []int64
	for _, d := range found {
		if held[int64(d.Event)] {
			continue
		}
		if deliveries = append(deliveries, int64(d.ID)); d.Overridden {
			overridden = append(overridden, int64(d.ID))
		}
	}
	events = slices.DeleteFunc(slices.Clone(events), func(id int64) bool { return held[id] })
	tx.sql.Exec(`DELETE FROM attempts WHERE delivery = ANY($1)`, deliveries)
	tx.sql.Exec(`DELETE FROM steps WHERE delivery = ANY($1)`, deliveries)
	tx.sql.Exec(`DELETE FROM overrides WHERE delivery = ANY($1)`, overridden)
	tx.sql.Exec(`DELETE FROM deliveries WHERE id = ANY($1)`, deliveries)
	tx.sql.Exec(`DELETE FROM duplicates WHERE event = ANY($1)`, events)
	tx.sql.Exec(`DELETE FROM events WHERE id = ANY($1)`, events)
	return nil
}

func removeRequests(tx *Tx, page keyRange[int64]) error {
	ids, err := unneededByActions(tx, page.removable)
	if err != nil {
		return err
	}
	var removed []int64
	rejecting := map[string]bool{}
	tx.sql.Query(func(row db.Row) error {
		var id int64
		var rejectedBy string
		err := row.Scan(&id, &rejectedBy)
		if removed = append(removed, id); rejectedBy != "" {
			rejecting[rejectedBy] = true
		}
		return err
	}, `DELETE FROM requests WHERE id = ANY($1) AND `+requestHasNoEvents+`
		RETURNING id, CASE WHEN status = 'rejected' THEN source ELSE '' END`, ids)
	if err := tx.sql.Flush(); err != nil {
		return err
	}
	tx.sql.Exec(`DELETE FROM duplicates WHERE request = ANY($1)`, removed)
	for source := range rejecting {
		tx.RecountRejected(source)
	}
	return nil
}
