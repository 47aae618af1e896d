package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"relay/internal/db"
	"relay/internal/webhook"
)

// ClaimHash stands for an event ID of any length in the claims table: the ID's
// first bytes, then 16 of its SHA-256. Many providers' IDs start with the time,
// so a burst of claims then lands on a few pages of the index, not one each.
//
// Where the ID alone does not tell events apart, the claim's hash goes on with the event's fingerprint.
type ClaimHash [claimPrefix + 16]byte

const claimPrefix = 12

// HashEventID returns the start of the hash under which a provider's event ID is claimed.
func HashEventID(eventID string) ClaimHash {
	sum := sha256.Sum256([]byte(eventID))
	var hash ClaimHash
	copy(hash[:claimPrefix], eventID)
	copy(hash[claimPrefix:], sum[:])
	return hash
}

// Range returns the first hash that a claim of this ID can have, and one that all of them are below.
func (h ClaimHash) Range() (first, beyond []byte) {
	return h[:], append(h[:], slices.Repeat([]byte{0xff}, fingerprintSize+1)...)
}

const fingerprintSize = 12

type claimKey struct{ hash, source string }

// claimant is the part of an event that deduplication needs.
type claimant struct {
	// own is the claim that it takes, with any fingerprint. bare is that of the ID alone, which also makes it a duplicate.
	own, bare claimKey
	window    time.Duration
	digest    int64
}

func newClaimant(req *webhook.Request, plan *webhook.Plan) claimant {
	hash := HashEventID(plan.Event.EventID)
	own := string(hash[:]) + string(plan.Fingerprint[:min(len(plan.Fingerprint), fingerprintSize)])
	payload := plan.Event.Item
	if payload == nil {
		payload = req.Body
	}
	return claimant{claimKey{own, req.Source}, claimKey{own[:len(hash)], req.Source}, plan.Dedupe, int64(xxhash.Sum64(payload) | 1)}
}

// claim is a row of claims. It has no event while nobody holds it.
type claim struct {
	event             webhook.ID
	expiresAt, digest int64
	erased            bool
	// storedEvent is that of the stored row, if there is one.
	storedEvent webhook.ID
}

// claimSet has the claims that a transaction, or a preview, has looked up or taken.
type claimSet struct {
	claims      map[claimKey]claim
	foundStored bool
}

func newClaimSet(size int) claimSet { return claimSet{claims: make(map[claimKey]claim, size)} }

// addNew adds the claims of arrivals that the set lacks, as not held by any event, and returns their hashes.
func (s *claimSet) addNew(arrivals []*arrival) [][]byte {
	hashes := make([][]byte, 0, 2*len(arrivals))
	add := func(key claimKey) {
		if _, met := s.claims[key]; !met {
			s.claims[key], hashes = claim{}, append(hashes, []byte(key.hash))
		}
	}
	for _, a := range arrivals {
		if nonce := a.request.Nonce; nonce != nil {
			add(nonceKey(nonce))
		}
		for i := range a.events {
			add(a.events[i].claimant.bare)
			add(a.events[i].claimant.own)
		}
	}
	return hashes
}

const selectClaims = `SELECT hash, source, event, expires_at, digest, erased FROM claims WHERE hash = ANY($1::bytea[])`

func (s *claimSet) scan(row db.Row) error {
	var hash []byte
	var source string
	var found claim
	err := row.Scan(&hash, &source, (*int64)(&found.event), &found.expiresAt, &found.digest, &found.erased)
	if key := (claimKey{string(hash), source}); s.claims[key].event == 0 {
		found.storedEvent = found.event
		s.claims[key] = found
	}
	s.foundStored = true
	return err
}

// lookUp queues a query for the claims that are new to the set.
func (s *claimSet) lookUp(sql *db.Tx, arrivals []*arrival) {
	if hashes := s.addNew(arrivals); len(hashes) > 0 {
		sql.Query(s.scan, selectClaims, hashes)
	}
}

// take gives an event its claim, or returns the one that makes it a duplicate.
// An event without a dedupe window claims for no time, so that it can still be found by its ID.
func (s *claimSet) take(c claimant, event webhook.ID, now time.Time) (held claim, duplicate bool) {
	if held, duplicate = s.holder(c, now); duplicate {
		return held, true
	}
	s.claims[c.own] = claim{event, Micros(now.Add(c.window)), c.digest, false, s.claims[c.own].storedEvent}
	return claim{}, false
}

func (s *claimSet) holder(c claimant, now time.Time) (claim, bool) {
	for _, key := range [...]claimKey{c.own, c.bare} {
		if held := s.claims[key]; held.expiresAt > Micros(now) && c.window > 0 {
			return held, true
		}
	}
	return claim{}, false
}

// nonceLifetime is far longer than a signature is valid, since a replay verifies a request as of its arrival.
const nonceLifetime = 30 * 24 * time.Hour

// A nonce's claim has no source, since several may share a key.
func nonceKey(nonce *webhook.Nonce) claimKey { return claimKey{hash: string(nonce.Value[:])} }

// takeNonce reports whether a nonce is new, or came before with the same body.
// In place of an event, its claim has a negative number for the body.
func (s *claimSet) takeNonce(nonce *webhook.Nonce, now time.Time) bool {
	body := webhook.ID(int64(binary.BigEndian.Uint64(nonce.Body[:])) | math.MinInt64)
	if s.claims[nonceKey(nonce)].event == 0 {
		s.claims[nonceKey(nonce)] = claim{event: body, expiresAt: Micros(now.Add(nonceLifetime))}
	}
	return s.claims[nonceKey(nonce)].event == body
}

var insertClaims = db.Insert("claims", `hash bytea, source text, event bigint, expires_at bigint, digest bigint`, "")

// write leaves it to the primary key to decide a race with another node. The loser's transaction is made again, and then finds a duplicate.
func (s *claimSet) write(sql *db.Tx) {
	taken := make([]claimKey, 0, len(s.claims))
	for key, c := range s.claims {
		if c.event != c.storedEvent {
			taken = append(taken, key)
		}
	}
	// Writing rows in a fixed order keeps two nodes from deadlocking.
	slices.SortFunc(taken, func(a, b claimKey) int {
		return cmp.Or(strings.Compare(a.hash, b.hash), strings.Compare(a.source, b.source))
	})
	values := insertClaims.Values(len(taken))
	for _, key := range taken {
		c := s.claims[key]
		if c.storedEvent != 0 {
			// The expired claim moves aside, so that its event is still found by the provider's ID.
			sql.Exec(`UPDATE claims SET hash = $4 WHERE hash = $1 AND source = $2 AND event = $3`,
				[]byte(key.hash), key.source, int64(c.storedEvent), binary.BigEndian.AppendUint64([]byte(key.hash), uint64(c.storedEvent)))
		}
		values = append(values, []byte(key.hash), key.source, int64(c.event), c.expiresAt, c.digest)
	}
	sql.Write(insertClaims, values, nil)
}

// ClaimPreview decides on duplicates as storing would, and stores nothing.
type ClaimPreview struct {
	store *Store
	set   claimSet
}

// PreviewClaims starts from the stored claims.
func PreviewClaims(s *Store) *ClaimPreview { return &ClaimPreview{s, newClaimSet(0)} }

// Fresh reports whether a request has any event that is no duplicate, of a stored one or of one that was asked about before.
func (p *ClaimPreview) Fresh(ctx context.Context, late Late) (fresh bool, err error) {
	a := late.arrival
	if err := db.Each(ctx, p.store.DB().Read, p.set.scan, selectClaims, p.set.addNew([]*arrival{a})); err != nil {
		return false, err
	}
	for i := range a.events {
		_, duplicate := p.set.take(a.events[i].claimant, math.MaxInt64, p.store.Now())
		fresh = fresh || !duplicate
	}
	return fresh, nil
}
