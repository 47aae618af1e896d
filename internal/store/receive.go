package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"relay/internal/backoff"
	"relay/internal/db"
	"relay/internal/webhook"
)

var (
	insertRequests = db.Insert("requests", `id bigint, source text, status text, reason text, received_at bigint,
		method text, size bigint, proof bytea, head bytea, body bytea`, "").Usually(`status = 'accepted', reason = '', method = 'POST', proof = NULL`)
	insertEvents = db.Insert("events", `id bigint, request bigint, source text, type text, received_at bigint,
		ruleset bigint, note text, event_id bytea, item bytea, unmatched boolean`, "").Usually(`note = '', item = NULL, unmatched = false`)
	insertDuplicates   = db.Insert("duplicates", `event bigint, request bigint, differs boolean`, "ON CONFLICT DO NOTHING")
	insertUncomparable = db.Insert("duplicates", `event bigint, request bigint`, "ON CONFLICT DO NOTHING")
)

// arrival is a request on its way in, encoded before it reaches the committer.
type arrival struct {
	request    *webhook.Request
	head, body []byte
	events     []arrivingEvent
	// size and rows say about how much it takes to store.
	size, rows int
	// ordered says that its place among the requests matters.
	ordered bool
	// again says that the request is stored already: as rejected, unless asNew is set.
	again bool
	asNew *asNew

	// What the transaction made of it.
	id     webhook.ID
	status webhook.RequestStatus
	reason string
	// inDoubt says that its commit failed, and may have taken effect. stored says that it has.
	inDoubt, stored bool
	// erased says that it repeats an event that was erased.
	erased bool
}

// carried returns the events to be stored, of which a rejected request has none.
func (a *arrival) carried() []arrivingEvent {
	if a.status == webhook.Rejected {
		return nil
	}
	return a.events
}

type arrivingEvent struct {
	*webhook.Plan
	claimant   claimant
	item       []byte
	deliveries []Prepared

	// id is the event's own, and owner that of the event that holds its claim.
	id, owner webhook.ID
	// erased says that the event which holds its claim was erased.
	erased bool
}

func newArrival(codec *Codec, req *webhook.Request, plans []webhook.Plan) *arrival {
	own := *req
	own.Size = max(req.Size, int64(len(req.Body)))
	a := &arrival{request: &own, head: codec.sealNew(encodeHead(req)), body: codec.sealNew(compress(req.Body)), events: make([]arrivingEvent, len(plans))}
	a.size, a.rows = len(a.head)+len(a.body), 1
	for i := range plans {
		e := &a.events[i]
		e.Plan, e.claimant, e.item = &plans[i], newClaimant(req, &plans[i]), codec.sealNew(compress(plans[i].Event.Item))
		a.size, a.rows, a.ordered = a.size+len(e.item), a.rows+2+len(e.Deliveries), a.ordered || e.Deferred
		for _, planned := range e.Deliveries {
			prepared := Prepare(planned)
			prepared.head, prepared.body = codec.sealNew(prepared.head), codec.sealNew(prepared.body)
			e.deliveries = append(e.deliveries, prepared)
			a.size, a.ordered = a.size+len(prepared.body), a.ordered || planned.Order != nil
		}
	}
	return a
}

// Receive stores a request with its events, their claims and their deliveries,
// and returns once all that is on disk. It sets req.ID, and turns an Accepted
// request whose events were all claimed before into a Duplicate, and one whose
// nonce came before with another body into a Rejected one.
//
// After an error the request may still have been stored. Deliveries are sent
// from the same memory, so the caller must not change or reuse any of it.
func (s *Store) Receive(ctx context.Context, req *webhook.Request, plans []webhook.Plan) error {
	if err := s.Ready(); errors.Is(err, errStalled) {
		return err
	}
	a := newArrival(s.codec, req, plans)
	if err := s.submitArrival(ctx, a); err != nil {
		return err
	}
	req.ID, req.Status, req.Reason = a.id, a.status, a.reason
	if a.status == webhook.Rejected {
		s.trimRejected(ctx, req.Source)
	}
	if a.ordered {
		// The sender's next event may reach another node, and must get a higher ID there. Nearly always the clock has passed ours already.
		if wait := a.events[len(a.events)-1].id.Time().Sub(s.Now()) + s.node.roundTrip(); wait > 0 && s.node.hasPeers() {
			backoff.Sleep(ctx, min(wait, time.Second))
		}
	}
	return nil
}

func (s *Store) submitArrival(ctx context.Context, a *arrival) error {
	if a.rows > maxGroupRows/4 || a.size > maxGroupBytes/4 {
		select {
		case s.largeArrival <- struct{}{}:
			defer func() { <-s.largeArrival }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return s.submit(&change{ctx: ctx, arrival: a})
}

// Receive stores a request that the relay makes itself, within a transaction.
func (tx *Tx) Receive(req *webhook.Request, plans []webhook.Plan) error {
	return tx.receive([]*arrival{newArrival(tx.codec, req, plans)})
}

// findStored queues a query that finds out whether the arrivals in doubt were stored. This transaction has locked the
// node's range of IDs, so their own transaction must have ended.
func (tx *groupTx) findStored(arrivals []*arrival) {
	inDoubt := map[int64]*arrival{}
	var ids []int64
	for _, a := range arrivals {
		if a.inDoubt {
			a.stored = false // a standby that has taken over since the last look may lack it
			inDoubt[int64(a.id)], ids = a, append(ids, int64(a.id))
		}
	}
	if len(ids) == 0 {
		return
	}
	// If they were stored, this transaction's commit makes them durable too, on a standby as well.
	tx.sql.Query(func(row db.Row) error {
		var id int64
		err := row.Scan(&id)
		inDoubt[id].stored = err == nil
		return err
	}, `SELECT id FROM requests WHERE id = ANY($1)`, ids)
}

const reusedNonce = "reused token: this signature came before with another body"

func (tx *Tx) receive(all []*arrival) error {
	arrivals, err := tx.identify(all)
	if err != nil || len(arrivals) == 0 {
		return err
	}
	tx.claims.lookUp(tx.sql, arrivals)
	if err := tx.sql.Await(); err != nil {
		return err
	}
	requests, events := insertRequests.Values(len(arrivals)), insertEvents.Values(len(arrivals))
	for _, a := range arrivals {
		req := a.request
		if req.Nonce != nil && a.status == webhook.Accepted && !tx.claims.takeNonce(req.Nonce, tx.Now) {
			a.status, a.reason = webhook.Rejected, reusedNonce
		}
		events = tx.addEvents(a, events)
		// The arrival stays whole, since another try may find it to be new.
		reason, size, head, body := cleanText(a.reason, maxReason), req.Size, a.head, a.body
		tx.Tally(requestMetrics[a.status], req.Source, 1)
		if a.status == webhook.Rejected {
			tx.alertCauses.count(IncidentKey{Type: webhook.AlertSourceRejecting, Name: req.Source}, a.id, "")
		}
		if a.status == webhook.Duplicate {
			reason = "duplicate-ignored: first stored as " + a.events[0].owner.Event()
			if a.erased {
				reason += ", which was erased"
				size, head, body = 0, nil, nil
			}
		} else if a.erased {
			reason = partlyErased
			size, head, body = a.withoutErased()
		}
		reason, head, body = tx.codec.sealText(reason), tx.codec.seal(head), tx.codec.seal(body)
		if a.again {
			tx.sql.Exec(`UPDATE requests SET status = $1, reason = $2 WHERE id = $3`, string(a.status), reason, int64(a.id))
			if a.erased {
				tx.sql.Exec(`UPDATE requests SET head = $2, body = $3, size = $4 WHERE id = $1`, int64(a.id), head, body, size)
			}
			continue
		}
		requests = append(requests, int64(a.id), req.Source, string(a.status), reason, Micros(req.ReceivedAt),
			cleanText(req.Method, maxType), size, tx.codec.Encode(req.Proof), head, body)
	}
	tx.sql.Write(insertRequests, requests, nil)
	tx.sql.Write(insertEvents, events, nil)
	tx.atCommit(func() {
		tx.capHandshakes(arrivals)
		tx.countRejected(arrivals)
	})
	return nil
}

// addEvents stores what an arrival carries, and appends the rows of its new events. With none of those it is a Duplicate.
func (tx *Tx) addEvents(a *arrival, rows []any) []any {
	req, carried := a.request, a.carried()
	var duplicates, uncomparable []any
	fresh, deferred := false, false
	a.erased = false
	for i := range carried {
		e := &carried[i]
		held, duplicate := tx.claims.take(e.claimant, e.id, tx.Now)
		if e.erased = held.erased; duplicate {
			a.erased = a.erased || held.erased
			if e.owner = held.event; held.digest == 0 {
				uncomparable = append(uncomparable, int64(e.owner), int64(a.id))
			} else {
				duplicates = append(duplicates, int64(e.owner), int64(a.id), held.digest != e.claimant.digest)
			}
			continue
		}
		fresh, deferred = true, deferred || e.Deferred
		rows = append(rows, int64(e.id), int64(a.id), req.Source, cleanText(e.Event.Type, maxType), Micros(req.ReceivedAt),
			e.Event.Ruleset, tx.codec.sealText(cleanText(e.Event.Note, maxReason)), []byte(e.Event.EventID), tx.codec.seal(e.item), len(e.deliveries) == 0 && !e.Deferred)
		tx.addDeliveries(a, e)
	}
	tx.sql.Write(insertDuplicates, duplicates, nil)
	tx.sql.Write(insertUncomparable, uncomparable, nil)
	if deferred {
		tx.deferExpansion(a)
	}
	if !fresh && len(carried) > 0 {
		a.status = webhook.Duplicate
	}
	return rows
}

// MaxHandshakes is how many of a source's newest handshakes are kept. Some need no signature, so anyone can send them.
const MaxHandshakes = 100

func (tx *Tx) capHandshakes(arrivals []*arrival) {
	const ofSource = `FROM requests WHERE status = 'handshake' AND status <> 'accepted' AND source = $1`
	var capped []string
	for _, a := range arrivals {
		if source := a.request.Source; a.status == webhook.Handshake && !slices.Contains(capped, source) {
			capped = append(capped, source)
			tx.sql.Exec(`DELETE FROM requests WHERE id IN (SELECT id `+ofSource+`
				AND id <= (SELECT id `+ofSource+` ORDER BY id DESC LIMIT 1 OFFSET $2) FOR UPDATE SKIP LOCKED)`, source, int64(MaxHandshakes))
		}
	}
}

// identify gives arrivals and their events their IDs, and returns those to be stored.
func (tx *Tx) identify(all []*arrival) ([]*arrival, error) {
	arrivals := make([]*arrival, 0, len(all))
	for _, a := range all {
		a.id, a.status, a.reason, a.inDoubt = a.request.ID, a.request.Status, a.request.Reason, false
		if a.again {
			a.status = webhook.Accepted
			if found, err := tx.reopen(a); err != nil {
				return nil, err
			} else if !found {
				a.id = 0
				continue
			}
		} else {
			a.id = tx.NewID()
		}
		for i := range a.events {
			a.events[i].id = tx.NewID()
			a.events[i].owner = a.events[i].id
		}
		arrivals = append(arrivals, a)
	}
	return arrivals, nil
}

func (tx *Tx) addDeliveries(a *arrival, e *arrivingEvent) {
	event := e.Event
	event.ID, event.Request, event.Item, event.Type = e.id, a.id, nil, cleanText(event.Type, maxType)
	for i := range e.deliveries {
		plan := &e.deliveries[i]
		plan.ClaimedUntil = Time(Micros(tx.Now.Add(e.Dedupe)))
		d := tx.Add(e.id, plan, a.again)
		d.message = &webhook.Message{Event: event, Request: a.request, Override: plan.Override}
		tx.Tally(MetricMatched, d.Rule, 1)
	}
}
