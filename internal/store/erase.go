package store

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"relay/internal/db"
	"relay/internal/webhook"
)

// ErasedReason stands in for any text that may have quoted an erased payload.
const ErasedReason = "the payload was erased"

// Erasure is the removal of some events and requests, worked out before its transaction.
type Erasure struct {
	// Events lose their payloads, and Requests their headers, query and body.
	Events, Requests []webhook.ID
	// Batches counts the requests that also hold other events, and keep those.
	Batches int
	// IntactEvents and IntactRequests are those that had not been erased before.
	IntactEvents, IntactRequests []webhook.ID

	remainders []remainder
}

// remainder is what is left of a batch: its headers, and a JSON array of its other events' items.
type remainder struct {
	request    webhook.ID
	events     []webhook.ID
	size       int64
	head, body []byte
}

// selectCarried gives the events of those requests that have not been erased.
const selectCarried = `SELECT e.request, e.id FROM events e
	WHERE e.request = ANY($1) AND (SELECT r.head IS NOT NULL FROM requests r WHERE r.id = e.request)`

// PlanErasure finds every request that carried one of events. Of requests, it takes those that have no events of their own.
func (a Archive) PlanErasure(ctx context.Context, events, requests []webhook.ID) (*Erasure, error) {
	erasure := &Erasure{Events: events}
	if err := db.Each(ctx, a.read, db.Collect(&erasure.Requests),
		`SELECT id FROM requests WHERE id = ANY($1) AND status <> 'accepted' AND head IS NOT NULL`, idArray(requests)); err != nil {
		return nil, err
	}
	var carriers []webhook.ID
	if err := db.Each(ctx, a.read, db.Collect(&carriers),
		`SELECT request FROM events WHERE id = ANY($1) UNION SELECT request FROM duplicates WHERE event = ANY($1)`, idArray(events)); err != nil {
		return nil, err
	}
	others := map[webhook.ID][]webhook.ID{}
	if err := db.Each(ctx, a.read, erasure.collectOthers(others), selectCarried, idArray(carriers)); err != nil {
		return nil, err
	}
	for _, request := range carriers {
		if others[request] == nil {
			erasure.Requests = append(erasure.Requests, request)
			continue
		}
		rest, err := a.remainder(ctx, request, others[request])
		if err != nil {
			return nil, err
		}
		erasure.remainders = append(erasure.remainders, rest)
	}
	erasure.Batches = len(erasure.remainders)
	if err := db.Each(ctx, a.read, db.Collect(&erasure.IntactEvents), selectWithPayload, idArray(events)); err != nil {
		return nil, err
	}
	return erasure, db.Each(ctx, a.read, db.Collect(&erasure.IntactRequests),
		`SELECT id FROM requests WHERE id = ANY($1) AND head IS NOT NULL`, idArray(erasure.Requests))
}

// collectOthers returns a scan function for [selectCarried], which notes by request the events that e does not erase.
func (e *Erasure) collectOthers(others map[webhook.ID][]webhook.ID) func(db.Row) error {
	return func(row db.Row) error {
		var request, event webhook.ID
		err := row.Scan((*int64)(&request), (*int64)(&event))
		if !slices.Contains(e.Events, event) {
			others[request] = append(others[request], event)
		}
		return err
	}
}

func (a Archive) remainder(ctx context.Context, request webhook.ID, events []webhook.ID) (remainder, error) {
	var head []byte
	var items [][]byte
	if err := db.Each(ctx, a.read, db.Into(&head), `SELECT head FROM requests WHERE id = $1`, int64(request)); err != nil {
		return remainder{}, err
	}
	if err := db.Each(ctx, a.read, db.Collect(&items), `SELECT item FROM events WHERE id = ANY($1) ORDER BY id`, idArray(events)); err != nil {
		return remainder{}, err
	}
	var req webhook.Request
	err := a.codec.decodeHead(head, &req)
	for i := 0; i < len(items) && err == nil; i++ {
		items[i], err = a.codec.Decompress(items[i])
	}
	rest := remainder{request: request, events: events}
	rest.size, rest.head, rest.body = encodeRemainder(req, items)
	return rest, err
}

const partlyErased = "part of this batch was erased: the body now lists the events that are left"

// encodeRemainder returns the size, head and body of a batch that is left with only some of its items.
func encodeRemainder(req webhook.Request, items [][]byte) (size int64, head, body []byte) {
	req.Header = req.Header.Clone()
	req.Header.Del("Content-Encoding")
	list := slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]"))
	return int64(len(list)), encodeHead(&req), compress(list)
}

// withoutErased encodes a batch that has brought erased events again, beside new ones.
func (a *arrival) withoutErased() (size int64, head, body []byte) {
	var items [][]byte
	for i := range a.events {
		if !a.events[i].erased {
			items = append(items, a.events[i].Event.Item)
		}
	}
	return encodeRemainder(*a.request, items)
}

// Eraser erases within a transaction.
type Eraser struct{ tx *Tx }

// Erase returns an eraser in tx.
func Erase(tx *Tx) Eraser { return Eraser{tx} }

// Current reports whether e is still right. If not, the rows have changed since it was planned, and it must be planned again.
func (r Eraser) Current(e *Erasure) (bool, error) {
	want, found := 0, []int64{}
	for _, rest := range e.remainders {
		want += len(rest.events)
		r.tx.sql.Query(db.Collect(&found), `SELECT id FROM events WHERE id = ANY($1) AND item IS NOT NULL`, idArray(rest.events))
	}
	// A rejected request may have been accepted late.
	unplanned := map[webhook.ID][]webhook.ID{}
	r.tx.sql.Query(e.collectOthers(unplanned), selectCarried, idArray(e.Requests))
	err := r.tx.sql.Flush()
	return len(found) == want && len(unplanned) == 0, err
}

// Payloads removes payloads and all that may quote them, and discards what had yet
// to be sent. It returns the deliveries with an attempt under way, whose
// answers are for [Eraser.Answers] once they have come. Claims stay.
func (r Eraser) Payloads(e *Erasure) (running []*Delivery, err error) {
	tx, events := r.tx, idArray(e.Events)
	byEvent, err := Replay(tx).DeliveriesOf(e.Events)
	if err != nil {
		return nil, err
	}
	deliveries := slices.Concat(slices.Collect(maps.Values(byEvent))...)
	if err := r.Answers(deliveries); err != nil {
		return nil, err
	}
	for _, d := range deliveries {
		if tx.Discard(d, webhook.CodeErased, ErasedReason); d.Stage == webhook.Running {
			running = append(running, d)
		}
	}
	if err := r.events(events); err != nil {
		return nil, err
	}
	// The items of other actions hold reasons, for a cancellation to restore.
	tx.sql.Exec(`UPDATE replay_items SET reason = $2 WHERE replay IN (SELECT id FROM replays WHERE finished_at = 0)
		AND delivery IN (SELECT id FROM deliveries WHERE event = ANY($1))`, events, ErasedReason)
	for _, rest := range e.remainders {
		// An erased event leaves its batch for an erased request of its own, which shares its ID.
		tx.sql.Exec(`INSERT INTO requests (id, source, status, reason, received_at, method, size)
			SELECT e.id, r.source, r.status, CAST($3 AS text), r.received_at, r.method, 0 FROM events e JOIN requests r ON r.id = e.request
			WHERE e.request = $1 AND e.id = ANY($2)`, int64(rest.request), events, "the erased part of the batch "+rest.request.Request())
		tx.sql.Exec(`UPDATE events SET request = id WHERE request = $1 AND id = ANY($2)`, int64(rest.request), events)
		tx.sql.Exec(`UPDATE requests SET head = $2, body = $3, size = $4, reason = $5 WHERE id = $1`,
			int64(rest.request), tx.codec.seal(rest.head), tx.codec.seal(rest.body), rest.size, partlyErased)
	}
	rejecting := map[string]bool{}
	tx.sql.Query(func(row db.Row) error {
		var source, status string
		err := row.Scan(&source, &status)
		if webhook.RequestStatus(status) == webhook.Rejected {
			rejecting[source] = true
		}
		return err
	}, `UPDATE requests SET head = NULL, body = NULL, proof = NULL, size = 0, reason = $2 WHERE id = ANY($1) RETURNING source, status`, idArray(e.Requests), ErasedReason)
	err = tx.sql.Flush()
	for source := range rejecting {
		tx.RecountRejected(source)
	}
	return running, err
}

// events erases the items of events. It also marks their claims, so that a duplicate cannot bring a payload back.
func (r Eraser) events(ids []int64) error {
	hashes := map[int64]ClaimHash{}
	r.tx.sql.Query(func(row db.Row) error {
		var id int64
		var eventID []byte
		err := row.Scan(&id, &eventID)
		hashes[id] = HashEventID(string(eventID))
		return err
	}, `UPDATE events SET item = NULL, note = '' WHERE id = ANY($1) RETURNING id, event_id`, ids)
	err := r.tx.sql.Flush()
	for id, hash := range hashes {
		first, beyond := hash.Range()
		r.tx.sql.Exec(`UPDATE claims SET erased = true, digest = 0 WHERE hash >= $1 AND hash < $2 AND event = $3`, first, beyond, id)
	}
	return err
}

// Answers removes what deliveries sent, what came back, and the reasons that may quote either.
func (r Eraser) Answers(deliveries []*Delivery) error {
	tx := r.tx
	ids, destinations := make([]int64, len(deliveries)), map[string]bool{}
	for i, d := range deliveries {
		ids[i], destinations[d.Destination] = int64(d.ID), true
		if d.Reason != "" {
			d.Reason = ErasedReason
		}
	}
	// A destination's last problem is a copy of some attempt's.
	tx.sql.Query(func(row db.Row) error {
		var problem string
		err := row.Scan(tx.codec.TextInto(&problem))
		for name := range destinations {
			if known := tx.held[name]; known != nil && known.LastProblem == problem {
				known.LastProblem, tx.changed[known] = "the cause was erased with its payload", true
			}
		}
		return err
	}, `SELECT DISTINCT problem FROM attempts WHERE delivery = ANY($1) AND problem <> ''`, ids)
	tx.sql.Exec(`DELETE FROM overrides WHERE delivery = ANY($1)`, ids)
	tx.sql.Exec(`UPDATE attempts SET answer = NULL, problem = CASE WHEN problem = '' THEN '' ELSE $2 END WHERE delivery = ANY($1)`, ids, ErasedReason)
	return tx.sql.Flush()
}
