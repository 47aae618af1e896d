package store

import (
	"context"
	"crypto/sha256"
	"fmt"

	"relay/internal/db"
	"relay/internal/webhook"
)

// Repeat is an earlier event that a request carried again.
type Repeat struct {
	Event webhook.ID
	// Differs says that the request had another payload for it. It is nil if that is not known.
	Differs *bool
}

// Repeats returns the events that a request was taken for a duplicate of.
func (a Archive) Repeats(ctx context.Context, request webhook.ID) (repeats []Repeat, err error) {
	err = db.Each(ctx, a.read, func(row db.Row) error {
		var repeat Repeat
		err := row.Scan((*int64)(&repeat.Event), &repeat.Differs)
		repeats = append(repeats, repeat)
		return err
	}, `SELECT event, differs FROM duplicates WHERE request = $1 ORDER BY event`, int64(request))
	return repeats, err
}

// asNew describes a stored request whose events are to be stored as new ones, even if they are duplicates.
type asNew struct {
	status webhook.RequestStatus
	// originals are the events that it stops being a duplicate of.
	originals []webhook.ID
}

// PrepareAsNew is [PrepareLate] for a capture, or for a request that was taken for a duplicate of originals.
// req has the status that it is stored with.
func PrepareAsNew(req *webhook.Request, plans []webhook.Plan, originals []webhook.ID) Late {
	late := PrepareLate(req, plans)
	late.arrival.asNew = &asNew{req.Status, originals}
	return late
}

// reopen takes a stored request back to give it events. It reports false if the request is no longer as it was read.
func (tx *Tx) reopen(a *arrival) (bool, error) {
	if a.asNew == nil {
		return tx.unreject(a.request)
	}
	request, originals := int64(a.request.ID), idArray(a.asNew.originals)
	var found bool
	tx.sql.Query(db.Into(&found), `UPDATE requests SET proof = NULL WHERE id = $1 AND status = $2 AND head IS NOT NULL
		AND (status <> 'accepted' OR (SELECT 1 FROM duplicates WHERE request = $1 AND event = ANY($3) LIMIT 1) IS NOT NULL) RETURNING true`,
		request, string(a.asNew.status), originals)
	tx.claims.lookUp(tx.sql, []*arrival{a})
	if err := tx.sql.Flush(); err != nil || !found {
		return false, err
	}
	tx.sql.Exec(`DELETE FROM duplicates WHERE request = $1 AND event = ANY($2)`, request, originals)
	for i := range a.events {
		// If another event holds the claim, this one gets a separate claim that has expired already, so that a search by ID finds it.
		c := &a.events[i].claimant
		if _, held := tx.claims.holder(*c, tx.Now); held {
			own := sha256.Sum256(fmt.Append(nil, request, i))
			c.own.hash, c.window = c.bare.hash+string(own[:fingerprintSize]), 0
		}
	}
	return true, nil
}
