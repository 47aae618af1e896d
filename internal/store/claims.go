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
	// Nobody writes between the look-up and this. If anybody did, the primary key would fail the transaction.
	insertClaims = db.Insert("claims", claimColumns, "")
	renewClaims  = db.Insert("claims", claimColumns,
		"ON CONFLICT (hash, source) DO UPDATE SET event = excluded.event, expires_at = excluded.expires_at")
)

type claimKey struct {
	hash   ClaimHash
	source string
}

// claim is a row of claims within a transaction. It has no event while nobody holds it.
type claim struct {
	event           webhook.ID
	expiresAt       int64
	stored, changed bool
}

// meetClaims returns the hashes of the claims that are new to the transaction, and counts them as unheld.
func (tx *Tx) meetClaims(arrivals []*arrival) [][]byte {
	hashes := make([][]byte, 0, len(arrivals))
	for _, a := range arrivals {
		for i := range a.events {
			key := claimKey{a.events[i].hash, a.request.Source}
			if _, met := tx.claims[key]; !met {
				tx.claims[key], hashes = claim{}, append(hashes, a.events[i].hash[:])
			}
		}
	}
	return hashes
}

// lookUpClaims queues a query for the claims that are new to the transaction.
func (tx *Tx) lookUpClaims(arrivals []*arrival) {
	hashes := tx.meetClaims(arrivals)
	if len(hashes) == 0 {
		return
	}
	tx.Query(func(row db.Row) error {
		var hash []byte
		var source string
		found := claim{stored: true}
		if err := row.Scan(&hash, &source, (*int64)(&found.event), &found.expiresAt); err != nil {
			return err
		}
		if key := (claimKey{ClaimHash(hash), source}); !tx.claims[key].changed {
			tx.claims[key] = found
		}
		tx.memory.calm = 0
		return nil
	}, `SELECT hash, source, event, expires_at FROM claims WHERE hash = ANY($1::bytea[])`, hashes)
}

// claim gives each event its claim, or the owner that holds it. An event without
// a dedupe window claims for no time, so that it can still be found by its ID.
func (tx *Tx) claim(arrivals []*arrival) error {
	tx.lookUpClaims(arrivals)
	if err := tx.Await(); err != nil {
		return err
	}
	for _, a := range arrivals {
		for i := range a.carried() {
			e, key := &a.events[i], claimKey{a.events[i].hash, a.request.Source}
			if held := tx.claims[key]; held.expiresAt > Micros(tx.Now) && e.Dedupe > 0 {
				e.owner = held.event
			} else {
				tx.claims[key] = claim{event: e.id, expiresAt: Micros(tx.Now.Add(e.Dedupe)), stored: held.stored, changed: true}
			}
		}
	}
	return nil
}

func (tx *Tx) writeClaims() {
	inserts := insertClaims.Values(len(tx.claims))
	var renewals []any
	for key, c := range tx.claims {
		switch {
		case !c.changed:
		case c.stored:
			renewals = append(renewals, key.hash[:], key.source, int64(c.event), c.expiresAt)
		default:
			inserts = append(inserts, key.hash[:], key.source, int64(c.event), c.expiresAt)
		}
	}
	tx.Write(insertClaims, inserts, nil)
	tx.Write(renewClaims, renewals, nil)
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
