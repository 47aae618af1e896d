package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

const (
	// LargeBody is the size above which a body is read only when its attempt has room for it.
	LargeBody = 256 << 10
	// maxCachedBytes bounds the payloads that are kept at hand for a first attempt.
	maxCachedBytes = 8 << 20
	// cachedFor is how long they are kept. It also bounds how long a start is
	// trusted without asking the database, so a node that was frozen asks.
	cachedFor = time.Second
	// parcelOverhead is about what a parcel holds besides its body.
	parcelOverhead = 1500
)

// Parcel is what one attempt sends.
type Parcel struct {
	*webhook.Parcel
	// Outstanding is the size of a large body, which LoadBody has yet to read.
	Outstanding int64
	// Damage says why the stored bytes cannot be read. Only Delivery is set then.
	Damage error
}

// parcelCache spares the first attempt of a new delivery its read.
type parcelCache struct {
	mu      sync.Mutex
	entries map[webhook.ID]cachedParcel
	bytes   int
}

type cachedParcel struct {
	parcel *webhook.Parcel
	since  time.Time
}

func weigh(p *webhook.Parcel) int {
	size := parcelOverhead + len(p.Request.Body)
	if p.Shape != nil {
		size += len(p.Shape.Body)
	}
	return size
}

// remember keeps the payloads of a transaction's new deliveries, and notes which cached ones it started.
func (c *parcelCache) remember(tx *Tx) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[webhook.ID]cachedParcel{}
	}
	for _, d := range tx.tracked {
		entry, cached := c.entries[d.ID]
		if !cached && d.parcel != nil && tx.startsSoon(d) {
			entry.parcel = d.parcel
			size := weigh(d.parcel)
			if cached = size <= LargeBody && c.bytes+size <= maxCachedBytes; cached {
				c.bytes += size
			}
		}
		if cached {
			entry.parcel.Delivery = d.Delivery
			c.entries[d.ID] = cachedParcel{entry.parcel, tx.began}
		}
	}
}

func (tx *Tx) startsSoon(d *Delivery) bool {
	destination := tx.memory.destinations[d.Destination]
	return d.Stage != webhook.Done && !destination.Paused && destination.DownSince.IsZero()
}

func (c *parcelCache) take(start db.Start) *webhook.Parcel {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, cached := c.entries[start.Delivery]
	if !cached {
		return nil
	}
	delete(c.entries, start.Delivery)
	c.bytes -= weigh(entry.parcel)
	if !isStarted(&entry.parcel.Delivery, start) || time.Since(entry.since) > cachedFor {
		return nil
	}
	return entry.parcel
}

func (c *parcelCache) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.entries, func(_ webhook.ID, entry cachedParcel) bool {
		old := time.Since(entry.since) > cachedFor
		if old {
			c.bytes -= weigh(entry.parcel)
		}
		return old
	})
}

func isStarted(d *webhook.Delivery, start db.Start) bool {
	return d.Stage == webhook.Running && d.Generation == start.Generation
}

// A request's body is left behind when a shape replaces it.
var selectParcels = fmt.Sprintf(`
	SELECT %[1]s, %[2]s, NULL,
		%[3]s, CASE WHEN s.body IS NULL AND r.size <= %[4]d THEN r.body END,
		s.head, CASE WHEN s.size <= %[4]d THEN s.body END, coalesce(s.size, 0)
	FROM deliveries d JOIN events e ON e.id = d.event JOIN requests r ON r.id = e.request
	LEFT JOIN shapes s ON s.delivery = d.id
	WHERE d.id = ANY($1)`, DeliveryColumns, EventSummaryColumns, RequestSummaryColumns, LargeBody)

// Parcels returns what to send for those of starts that still hold.
func (s *Store) Parcels(ctx context.Context, starts []db.Start) ([]Parcel, error) {
	parcels := make([]Parcel, 0, len(starts))
	var missing []int64
	var wanted map[webhook.ID]db.Start
	for _, start := range starts {
		if parcel := s.parcels.take(start); parcel != nil {
			parcels = append(parcels, Parcel{Parcel: parcel})
			continue
		}
		if wanted == nil {
			wanted = make(map[webhook.ID]db.Start, len(starts))
		}
		missing, wanted[start.Delivery] = append(missing, int64(start.Delivery)), start
	}
	if len(missing) == 0 {
		return parcels, nil
	}
	var row parcelRow
	fields := slices.Concat(DeliveryFields(&row.delivery), row.event.Fields(), row.request.Fields(), row.shape.Fields(), []any{&row.shapeSize})
	err := db.Each(ctx, s.DB().Read, func(from db.Row) error {
		if err := from.Scan(fields...); err != nil || !isStarted(&row.delivery, wanted[row.delivery.ID]) {
			return err
		}
		parcel, damage := row.decode()
		parcel.Damage = damage
		parcels = append(parcels, parcel)
		return nil
	}, selectParcels, missing)
	return parcels, err
}

type parcelRow struct {
	delivery  webhook.Delivery
	event     EventRow
	request   RequestRow
	shape     ShapeRow
	shapeSize int64
}

func (r *parcelRow) decode() (Parcel, error) {
	p := Parcel{Parcel: &webhook.Parcel{Delivery: r.delivery}}
	var err error
	if p.Event, err = r.event.Decode(); err != nil {
		return p, err
	}
	if p.Request, err = r.request.Decode(); err != nil {
		return p, err
	}
	if p.Shape, err = r.shape.Decode(); err != nil {
		return p, err
	}
	size := p.Request.Size
	if p.replaced() {
		size = r.shapeSize
	}
	if size > LargeBody {
		p.Outstanding = size
	}
	return p, nil
}

func (p *Parcel) replaced() bool { return p.Shape != nil && p.Shape.Replaced }

// LoadBody reads a parcel's Outstanding body, and reports whether its start still holds.
func (s *Store) LoadBody(ctx context.Context, p *Parcel) (bool, error) {
	table, id, into := `requests b ON b.id`, p.Request.ID, &p.Request.Body
	if p.replaced() {
		table, id, into = `shapes b ON b.delivery`, p.Delivery.ID, &p.Shape.Body
	}
	var stored []byte
	err := db.Each(ctx, s.DB().Read, db.Into(&stored),
		`SELECT b.body FROM deliveries d JOIN `+table+` = $1 WHERE d.id = $2 AND d.generation = $3 AND d.stage = 4`,
		int64(id), int64(p.Delivery.ID), p.Delivery.Generation)
	if err != nil || stored == nil {
		return false, err
	}
	*into, p.Damage = decompress(stored)
	return true, nil
}
