package store

import (
	"maps"
	"sync"
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

const (
	// maxCachedMessage and maxCachedBytes bound the payloads that are kept at hand for a first attempt.
	maxCachedMessage = 256 << 10
	maxCachedBytes   = 8 << 20
	// cachedFor is how long they are kept. It also bounds how long a lease is
	// trusted without asking the database, so a node that was frozen asks.
	cachedFor = time.Second
	// messageOverhead is about what a message holds besides its body.
	messageOverhead = 1500
)

// messageCache keeps the messages of new deliveries, so that a first attempt need not read the database.
type messageCache struct {
	mu      sync.Mutex
	entries map[webhook.ID]cachedMessage
	bytes   int
}

type cachedMessage struct {
	message *webhook.Message
	since   time.Time
}

func weigh(p *webhook.Message) int {
	size := messageOverhead + len(p.Request.Body)
	if p.Override != nil {
		size += len(p.Override.Body)
	}
	return size
}

// remember keeps the payloads of a transaction's new deliveries, and notes which cached ones it started.
func (c *messageCache) remember(tx *Tx) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[webhook.ID]cachedMessage{}
	}
	for _, d := range tx.tracked {
		entry, cached := c.entries[d.ID]
		if !cached && d.message != nil && tx.startsSoon(d) {
			entry.message = d.message
			size := weigh(d.message)
			if cached = size <= maxCachedMessage && c.bytes+size <= maxCachedBytes; cached {
				c.bytes += size
			}
		}
		if cached {
			entry.message.Delivery = d.Delivery
			c.entries[d.ID] = cachedMessage{entry.message, tx.began}
		}
		d.message = nil // d is kept during its attempt, and must not keep a large body in memory
	}
}

func (tx *Tx) startsSoon(d *Delivery) bool {
	destination := tx.held[d.Destination]
	return d.Stage == webhook.Running || destination != nil && d.Stage != webhook.Done && !destination.Paused && destination.DownSince.IsZero()
}

func (c *messageCache) take(lease Lease) *webhook.Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, cached := c.entries[lease.Delivery]
	if !cached {
		return nil
	}
	delete(c.entries, lease.Delivery)
	c.bytes -= weigh(entry.message)
	if !lease.covers(&entry.message.Delivery) || time.Since(entry.since) > cachedFor {
		return nil
	}
	return entry.message
}

func (c *messageCache) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.entries, func(_ webhook.ID, entry cachedMessage) bool {
		old := time.Since(entry.since) > cachedFor
		if old {
			c.bytes -= weigh(entry.message)
		}
		return old
	})
}

// maxPrefetched bounds the messages that a commit reads, and so how much longer it takes.
const maxPrefetched = 64

// prefetchMessages reads the uncached messages of the started attempts along with the commit, which saves a round trip.
func (tx *groupTx) prefetchMessages() {
	ids := tx.store.messages.lacking(tx.started)
	if len(ids) == 0 || len(ids) > maxPrefetched {
		return
	}
	var row messageRow
	fields := row.fields(tx.codec)
	tx.sql.Select(func(from db.Row) error {
		var m Message
		err := from.Scan(fields...)
		if err == nil && row.decode(tx.codec, &m) == nil && !m.Unread {
			tx.deliveries[row.delivery.ID].message = m.Message
		}
		return err
	}, selectMessages, ids)
}

// lacking returns those of deliveries whose message is not at hand.
func (c *messageCache) lacking(deliveries []*Delivery) (ids []int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, d := range deliveries {
		if d.message == nil && c.entries[d.ID].message == nil {
			ids = append(ids, int64(d.ID))
		}
	}
	return ids
}
