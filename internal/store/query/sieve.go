package query

import (
	"database/sql"
	"fmt"

	"relay/internal/store"
	"relay/internal/webhook"
)

// A Sieve is a quick pre-filter. It looks at a row's stored payload during the scan, which is far
// cheaper than loading the row. It must keep neither slice.
type Sieve func(payload, eventID []byte) Chance

// Chance is what a [Sieve] makes of a row.
type Chance int

// The chances that a row matches.
const (
	// Unknown also stands for a payload that the sieve was not shown.
	Unknown Chance = iota
	Likely
	None
)

// sievedBytes is about how many bytes of payloads one step reads.
const sievedBytes = 4 << 20

var (
	smallBody    = fmt.Sprintf("CASE WHEN r.size <= %d THEN r.body END", LargeBody)
	eventPayload = func(row string) string {
		return fmt.Sprintf("coalesce(%s.item, (SELECT %s FROM requests r WHERE r.id = %[1]s.request))", row, smallBody)
	}
	// sievedColumns give the payload and the event ID of a list's row t. A request without
	// an event is rare, and has its provider's ID in no column, so it is not sieved.
	sievedColumns = map[string][2]string{
		"requests":   {fmt.Sprintf("CASE WHEN t.size <= %d AND t.status IN ('accepted', 'duplicate') THEN t.body END", LargeBody), "NULL"},
		"events":     {eventPayload("t"), "t.event_id"},
		"deliveries": {"(SELECT " + eventPayload("e") + " FROM events e WHERE e.id = t.event)", "(SELECT e.event_id FROM events e WHERE e.id = t.event)"},
	}
)

// Sift makes the scan leave out the rows that sieve gives no chance.
func (s *Scan) Sift(sieve Sieve) { s.sieve, s.sieveSize = sieve, LoadStep }

// sifter reads the rows of one step of a scan that has a sieve.
type sifter struct {
	sieve            Sieve
	codec            *store.Codec
	payload, eventID sql.RawBytes
	bytes            int
}

func (f *sifter) columns(l *List, condition string) string {
	columns := sievedColumns[l.Table]
	return fmt.Sprintf("CASE WHEN %s THEN %s END, %s", condition, columns[0], columns[1])
}

// add puts the row that was just scanned in the batch, unless it has no chance.
func (f *sifter) add(batch *Batch) {
	chance := Unknown
	if payload, err := f.codec.Decompress(f.payload); err == nil && payload != nil {
		f.bytes += len(payload)
		chance = f.sieve(payload, f.eventID)
	}
	if chance != None {
		batch.Matches = append(batch.Matches, batch.Last)
	}
	if chance == Likely {
		if batch.Likely == nil {
			batch.Likely = map[webhook.ID]bool{}
		}
		batch.Likely[batch.Last] = true
	}
}
