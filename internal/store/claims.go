package store

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

// ClaimHash stands for an event ID of any length in the claims table: the ID's
// first bytes, then 16 of its SHA-256. Many providers' IDs start with the time,
// so a burst of claims then lands on a few pages of the index, not one each.
type ClaimHash [claimPrefix + 16]byte

const claimPrefix = 12

// HashEventID returns the hash under which a provider's event ID is claimed.
func HashEventID(eventID string) ClaimHash {
	sum := sha256.Sum256([]byte(eventID))
	var hash ClaimHash
	copy(hash[:claimPrefix], eventID)
	copy(hash[claimPrefix:], sum[:])
	return hash
}

const claimColumns = `hash bytea, source text, event bigint, expires_at bigint`

var (
	insertClaims = db.Insert("claims", claimColumns, "ON CONFLICT (hash, source) DO NOTHING")
	renewClaims  = db.Insert("claims", claimColumns,
		"ON CONFLICT (hash, source) DO UPDATE SET event = excluded.event, expires_at = excluded.expires_at")
)

type claimKey struct {
	hash   ClaimHash
	source string
}

// claim lets the primary key of claims decide which events are new, and sets the owner of the others.
// An event without a dedupe window claims for no time, so that it can still be found by its ID.
func (tx *Tx) claim(arrivals []*arrival) error {
	first := map[claimKey]*arrivingEvent{}
	repeats := map[*arrivingEvent]*arrivingEvent{}
	var values []any
	for _, a := range arrivals {
		for i := range a.carried() {
			e, key := &a.events[i], claimKey{a.events[i].hash, a.request.Source}
			if earlier := first[key]; earlier == nil {
				first[key], values = e, tx.appendClaim(values, key, e)
			} else if e.Dedupe > 0 {
				repeats[e] = earlier
			}
		}
	}
	if len(first) == 0 {
		return nil
	}
	var won int64
	tx.Write(insertClaims, values, &won)
	if err := tx.Flush(); err != nil {
		return err
	}
	if won < int64(len(first)) {
		if err := tx.findOwners(first); err != nil {
			return err
		}
	}
	for e, earlier := range repeats {
		e.owner = earlier.owner
	}
	return nil
}

// findOwners reads who holds each claim, and takes over those that have expired.
func (tx *Tx) findOwners(claims map[claimKey]*arrivingEvent) error {
	var expired []any
	for key, e := range claims {
		tx.Query(func(row db.Row) error {
			var owner, expires int64
			err := row.Scan(&owner, &expires)
			switch {
			case webhook.ID(owner) == e.id:
			case expires <= Micros(tx.Now) || e.Dedupe == 0:
				expired = tx.appendClaim(expired, key, e)
			default:
				e.owner = webhook.ID(owner)
			}
			return err
		}, `SELECT event, expires_at FROM claims WHERE hash = $1 AND source = $2`, key.hash[:], key.source)
	}
	err := tx.Flush()
	tx.Write(renewClaims, expired, nil)
	return err
}

func (tx *Tx) appendClaim(values []any, key claimKey, e *arrivingEvent) []any {
	return append(values, e.hash[:], key.source, int64(e.id), Micros(tx.Now.Add(e.Dedupe)))
}

const (
	// nonceLifetime outlasts a signature by far, since a replay verifies a request as of its arrival.
	nonceLifetime = 30 * 24 * time.Hour
	reusedNonce   = "reused token: this signature came before with another body"
)

// claimNonces rejects the arrivals whose nonce another body holds.
//
// A nonce's claim has no source, since several may share a key. Its hash is longer
// than an event ID's, and in place of an event it has a negative number for the body.
func (tx *Tx) claimNonces(arrivals []*arrival) error {
	asked := false
	for _, a := range arrivals {
		nonce := a.request.Nonce
		if nonce == nil || a.status != webhook.Accepted {
			continue
		}
		asked = true
		body := int64(binary.BigEndian.Uint64(nonce.Body[:])) | math.MinInt64
		tx.Query(func(row db.Row) error {
			var holder int64
			err := row.Scan(&holder)
			if holder != body {
				a.status, a.reason = webhook.Rejected, reusedNonce
			}
			return err
		}, `INSERT INTO claims (hash, source, event, expires_at) VALUES ($1, '', $2, $3)
			ON CONFLICT (hash, source) DO UPDATE SET event = claims.event RETURNING event`,
			nonce.Value[:], body, Micros(tx.Now.Add(nonceLifetime)))
	}
	if !asked {
		return nil
	}
	return tx.Flush()
}
