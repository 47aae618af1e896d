package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

// cleanRunToAssume is how many transactions in a row must succeed without a duplicate before the next skips its reads.
const cleanRunToAssume = 8

// groupTx is a transaction of the committer.
type groupTx struct {
	*Tx
	committer *committer
	firstTry  bool

	arrivals   []*arrival
	outcomes   []*Outcome
	retries    []*retryRequest
	heartbeats []*heartbeat

	// started has the deliveries that it has admitted, and newJobs the failures that River is to retry.
	started []*Delivery
	newJobs []newJob
	// pulled has those that it has admitted for workers, which are not in started.
	pulled []*Delivery
	survey *survey
}

func (tx *groupTx) sortOut(group []*change) {
	for _, c := range group {
		switch {
		case c.arrival != nil:
			tx.arrivals = append(tx.arrivals, c.arrival)
		case c.outcome != nil:
			tx.outcomes = append(tx.outcomes, c.outcome)
		case c.retry != nil:
			tx.retries = append(tx.retries, c.retry)
		default:
			tx.heartbeats = append(tx.heartbeats, c.heartbeat)
		}
	}
}

// commit makes one transaction of a group.
func (c *committer) commit(group []*change, firstTry bool) (_ *groupTx, err error) {
	s := c.store
	tx := &groupTx{committer: c, firstTry: firstTry}
	tx.sortOut(group)
	withJobs := slices.ContainsFunc(tx.outcomes, (*Outcome).needsJob)

	ctx, cancel := context.WithTimeout(context.Background(), commitTimeout)
	defer cancel()
	sql, err := s.DB().BeginConcurrent(ctx, withJobs)
	if err != nil {
		c.cleanRun = 0
		return nil, err
	}
	defer sql.Rollback()
	c.takeSignals()
	ids, storedID := s.ids.begin()
	tx.Tx = s.newTx(ctx, sql, ids, len(group))
	tx.concurrent = true
	wanted := tx.wantedDestinations()
	defer func() {
		if s.ids.end(tx.ids.last, err == nil); err != nil {
			for _, d := range wanted {
				// The fault may lie in one of them, and must not fail the webhooks of all the others.
				if d.forget(); isInternalError(err) {
					d.busyUntil = time.Now().Add(faultPause)
				}
			}
			c.cleanRun = 0
		}
	}()
	defer recoverInto(&err)

	if firstTry && !withJobs && tx.canAssume(wanted) {
		tx.assume(wanted, storedID)
	} else if err := tx.lock(wanted); err != nil {
		return nil, err
	}
	if c.cleanRun++; tx.claims.foundStored {
		c.cleanRun = 0
	}
	return tx, tx.run()
}

// canAssume reports whether nothing is likely to have changed that the transaction would have to read.
func (tx *groupTx) canAssume(wanted []*destination) bool {
	return tx.store.DB().Shared() && tx.committer.cleanRun >= cleanRunToAssume &&
		!slices.ContainsFunc(tx.arrivals, func(a *arrival) bool { return a.inDoubt }) &&
		!slices.ContainsFunc(wanted, func(d *destination) bool { return !d.current || d.due || !tx.committer.owns(d) })
}

// assume replaces lock when no other writer is expected to have changed the destinations, and no event to be a duplicate.
// The database checks both, and most transactions then take a single round trip.
func (tx *groupTx) assume(wanted []*destination, storedID webhook.ID) {
	names, revisions := make([]string, len(wanted)), make([]int64, len(wanted))
	for i, d := range wanted {
		names[i], revisions[i], tx.held[d.Name] = d.Name, d.revision, d
	}
	// Checking last_id rejects an old transaction that this node gave up on, should it reach the server late.
	tx.sql.Assume(`EXISTS (SELECT FROM id_ranges WHERE number = $1 AND node = $2 AND last_id = $3 FOR UPDATE)
		AND (SELECT count(*) FROM (SELECT FROM destinations WHERE name = ANY($4) AND revision = ANY($5) FOR UPDATE SKIP LOCKED) AS held) = cardinality($4)
		AND NOT EXISTS (SELECT FROM claims WHERE hash = ANY($6::bytea[]))`,
		tx.ids.number, tx.store.node.id.Load(), int64(storedID), names, revisions, tx.claims.addNew(tx.arrivals))
}

// isInternalError reports whether a transaction failed for a reason other than an outage or a race with another node.
func isInternalError(err error) bool {
	return !db.Unavailable(err) && !db.Conflict(err) && !errors.Is(err, db.ErrWrongAssumption) && !errors.Is(err, errEvicted)
}

var errEvicted = errors.New("this node has lost its range of IDs")

// lock takes those of the wanted destinations that no other writer holds, and brings this
// node's copies of them up to date. The same round trip looks up the claims of arrivals.
func (tx *groupTx) lock(wanted []*destination) error {
	member := !tx.store.DB().Shared()
	if !member {
		tx.sql.Query(db.Into(&member), `SELECT true FROM id_ranges WHERE number = $1 AND node = $2 FOR UPDATE`, tx.ids.number, tx.store.node.id.Load())
	}
	tx.lockAvailable(wanted)
	tx.findStored(tx.arrivals)
	tx.claims.lookUp(tx.sql, tx.arrivals)
	if err := tx.sql.Flush(); err != nil {
		return err
	}
	if !member {
		return errEvicted
	}
	tx.noteLocked(wanted)
	return nil
}

// run does the group's work on the destinations that are held, and commits.
func (tx *groupTx) run() error {
	unheld := func(name string) bool { return tx.held[name] == nil }
	tx.outcomes = slices.DeleteFunc(tx.outcomes, func(o *Outcome) bool { return unheld(o.Destination) })
	tx.retries = slices.DeleteFunc(tx.retries, func(r *retryRequest) bool { return unheld(r.Destination) })
	tx.arrivals = slices.DeleteFunc(tx.arrivals, func(a *arrival) bool { return a.stored })

	for _, step := range []func() error{
		tx.readAhead, tx.takeOver, tx.recordOutcomes, tx.queueRetries,
		func() error { return tx.receive(tx.arrivals) },
		tx.placeIncoming, tx.hurryRecovered,
		// Admission may skip a stale head, so keys are settled on both sides of it.
		tx.settleKeys, tx.admit, tx.settle, tx.insertJobs,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	tx.writeHeartbeat()
	tx.createForIncoming()
	tx.write()
	tx.ids.last = max(tx.ids.last+1, webhook.IDAt(tx.Now))
	tx.ids.write(tx.sql)
	tx.prefetch()
	if err := tx.commit(); err != nil {
		for _, a := range tx.arrivals {
			a.inDoubt = !errors.Is(err, db.ErrWrongAssumption)
		}
		return err
	}
	tx.store.messages.remember(tx.Tx)
	if tx.noteLeases(); tx.survey != nil {
		tx.followSurvey()
	}
	return nil
}

// readAhead reads, in one round trip and before anything changes, what the later steps would each have to ask for.
func (tx *groupTx) readAhead() error {
	tx.readHeartbeat()
	var ids []webhook.ID
	for _, outcome := range tx.outcomes {
		if !tx.trackRunning(tx.held[outcome.Destination], outcome.Delivery) {
			ids = append(ids, outcome.Delivery)
		}
	}
	for _, retry := range tx.retries {
		ids = append(ids, retry.Delivery)
	}
	tx.loadIDs(ids)
	for _, d := range tx.held {
		if tx.committer.owns(d) {
			tx.refill(d, 1)
		}
	}
	return tx.sql.Await()
}

// prefetch has the commit's round trip read what the next transaction will need, so that it can do with one round trip too.
func (tx *groupTx) prefetch() {
	for _, d := range tx.held {
		if !tx.committer.owns(d) {
			continue
		}
		tx.refill(d, d.frontSize/2)
		if d.incomingUnread {
			tx.readIncoming(d)
		}
	}
	tx.rememberKeys()
	// A second try skips this, since a payload that cannot be read must not fail every commit.
	if tx.firstTry && tx.store.DB().Shared() {
		tx.prefetchMessages()
	}
}
