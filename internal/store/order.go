package store

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"time"

	"relay/internal/db"
	"relay/internal/schedule"
	"relay/internal/webhook"
)

// orderKey is the queue of deliveries that share a rule, a destination and an
// order.key. Only its head is ever ready or running: the rest are blocked.
type orderKey struct {
	name        string
	destination *destination
	orderKeyRow
	stored orderKeyRow
	loaded bool
	// unsettled says that a member has changed its stage, so that the head must be chosen again.
	unsettled bool
	// members are the key's tracked deliveries, and arrived the last new one.
	members []*Delivery
	arrived *Delivery
	// claimedUntil is when the dedupe claims of the new members expire.
	claimedUntil time.Time
	// next, if set, is the first of the blocked deliveries that are stored.
	next *webhook.Delivery
}

// rememberedKey is a key whose head this node is sending. Its outcome can then start the next without a query.
type rememberedKey struct {
	row  orderKeyRow
	next *webhook.Delivery
}

type orderKeyRow struct {
	head, blockedFrom webhook.ID
	// attempted is the age of the newest delivery attempted.
	attempted   schedule.Age
	unsentSince time.Time
	lastEvent   webhook.ID
	keepUntil   time.Time
}

const orderKeyColumns = `key text, head bigint, blocked_from bigint, mark_version text, mark_event bigint,
	unsent_since bigint, last_event bigint, keep_until bigint`

var (
	writeOrderKeys  = db.Upsert("order_keys", orderKeyColumns)
	selectOrderKeys = `SELECT ` + db.ColumnNames("", orderKeyColumns) + ` FROM order_keys WHERE key = ANY($1)`
)

func hashOrderKey(rule, destination, key string) string {
	sum := sha256.Sum256([]byte(rule + "\x00" + destination + "\x00" + key))
	return base64.RawURLEncoding.EncodeToString(sum[:orderHashSize])
}

// key returns the order key of a delivery whose destination is held.
func (tx *Tx) key(d *Delivery) *orderKey {
	key := tx.keys[d.OrderKey]
	if key == nil {
		key = &orderKey{name: d.OrderKey, destination: tx.held[d.Destination]}
		if remembered, known := key.destination.keys[key.name]; known {
			key.orderKeyRow, key.stored, key.next, key.loaded = remembered.row, remembered.row, remembered.next, true
		}
		tx.keys[key.name] = key
	}
	return key
}

func (tx *Tx) joinKey(d *Delivery) {
	if d.OrderKey != "" {
		key := tx.key(d)
		key.members = append(key.members, d)
	}
}

func (k *orderKey) noteBlocked(event webhook.ID) {
	if k.blockedFrom == 0 || event < k.blockedFrom {
		k.blockedFrom = event
	}
}

// readKeys queues a query for the rows of the keys of all tracked deliveries.
func (tx *Tx) readKeys() {
	var names []string
	for name, key := range tx.keys {
		if !key.loaded {
			key.loaded, names = true, append(names, name)
		}
	}
	if len(names) == 0 {
		return
	}
	tx.sql.Query(func(from db.Row) error {
		var name string
		var row orderKeyRow
		if err := from.Scan(tx.codec.orderKeyInto(&name), (*int64)(&row.head), (*int64)(&row.blockedFrom), tx.codec.TextInto(&row.attempted.Version), (*int64)(&row.attempted.Event),
			TimeInto(&row.unsentSince), (*int64)(&row.lastEvent), TimeInto(&row.keepUntil)); err != nil {
			return err
		}
		tx.keys[name].orderKeyRow, tx.keys[name].stored = row, row
		return nil
	}, selectOrderKeys, tx.codec.OrderKeySpellings(names...))
}

func (tx *Tx) writeKeys() {
	var values []any
	var outdated []string
	for name, k := range tx.keys {
		if k.orderKeyRow != k.stored {
			tx.change(k.destination)
			values = append(values, tx.codec.respellOrderKey(name, &outdated), int64(k.head), int64(k.blockedFrom), tx.codec.sealText(k.attempted.Version), int64(k.attempted.Event),
				Micros(k.unsentSince), int64(k.lastEvent), Micros(k.keepUntil))
		}
	}
	if len(outdated) > 0 {
		tx.sql.Exec(`DELETE FROM order_keys WHERE key = ANY($1)`, outdated)
	}
	tx.sql.Write(writeOrderKeys, values, nil)
}

// settleKeys chooses the head again for each key whose members have changed their stage.
func (tx *Tx) settleKeys() error {
	tx.readKeys()
	if err := tx.sql.Await(); err != nil {
		return err
	}
	var unsettled []*orderKey
	var heads []webhook.ID
	for _, key := range tx.keys {
		if !key.unsettled {
			continue
		}
		unsettled = append(unsettled, key)
		if key.head != 0 && !tx.trackRunning(key.destination, key.head) {
			heads = append(heads, key.head)
		}
		if head := tx.deliveries[key.head]; head != nil && (head.Stage == webhook.Done || head.Stage == webhook.Blocked) {
			tx.loadNext(key)
		}
	}
	if len(unsettled) == 0 {
		return nil
	}
	tx.loadIDs(heads)
	if err := tx.sql.Await(); err != nil {
		return err
	}
	for _, key := range unsettled {
		if key.blockedFrom != 0 && key.mayBeSuperseded() {
			tx.loadBlocked(key, maxDebounced)
		}
	}
	if err := tx.sql.Await(); err != nil {
		return err
	}
	for _, key := range unsettled {
		tx.settleKey(key)
	}
	return nil
}

// loadNext tracks the first of a key's blocked deliveries, or queues a query that does.
func (tx *Tx) loadNext(key *orderKey) {
	if key.next == nil || tx.deliveries[key.next.ID] != nil {
		tx.loadBlocked(key, 1)
		return
	}
	tx.track(*key.next)
	key.blockedFrom = key.next.Event
}

// rememberKeys keeps the keys whose head this node is sending, and queues a query for what comes next in each.
func (tx *groupTx) rememberKeys() {
	for name, key := range tx.keys {
		d := key.destination
		delete(d.keys, name)
		if _, sending := d.running[key.head]; !sending || !key.loaded {
			continue
		}
		if d.keys == nil {
			d.keys = map[string]rememberedKey{}
		}
		if key.next != nil && slices.ContainsFunc(key.members, func(member *Delivery) bool {
			return member.ID == key.next.ID || member.Stage == webhook.Blocked && schedule.ByArrival(&member.Delivery, key.next) < 0
		}) {
			key.next = nil
		}
		if d.keys[name] = (rememberedKey{key.orderKeyRow, key.next}); key.next != nil || key.blockedFrom == 0 {
			continue
		}
		// If the query finds none, the stored bound is merely lower than it need be.
		empty := key.orderKeyRow
		empty.blockedFrom = 0
		d.keys[name] = rememberedKey{row: empty}
		blocked, args := tx.codec.selectBlocked(name, int64(key.blockedFrom), 1)
		tx.sql.Select(func(row db.Row) error {
			next := new(webhook.Delivery)
			d.keys[name] = rememberedKey{key.orderKeyRow, next}
			return row.Scan(tx.codec.DeliveryFields(next)...)
		}, blocked, args...)
	}
}

// loadBlocked queues a query for the next blocked deliveries of a key, and raises blockedFrom to what is left unseen.
func (tx *Tx) loadBlocked(key *orderKey, limit int) {
	from, seen := key.blockedFrom, 0
	if from == 0 {
		return
	}
	// Those that are tracked already must not use up the limit.
	for _, d := range key.members {
		if d.stored.Stage == webhook.Blocked {
			limit++
		}
	}
	key.blockedFrom = 0
	blocked, args := tx.codec.selectBlocked(key.name, int64(from), limit)
	tx.load(func(d *Delivery) {
		if seen++; seen == limit {
			key.blockedFrom = d.Event
		}
	}, blocked, args...)
}

func (k *orderKey) queued() []*Delivery {
	return slices.DeleteFunc(slices.Clone(k.members), func(d *Delivery) bool { return d.Stage == webhook.Done })
}

// settleKey leaves a running delivery the head, and otherwise makes it the one that arrived first.
func (tx *Tx) settleKey(key *orderKey) {
	line := key.queued()
	if slices.ContainsFunc(line, debounced) {
		tx.debounce(key, line)
		line = key.queued()
	}
	slices.SortFunc(line, byArrival)
	head := max(0, slices.IndexFunc(line, func(d *Delivery) bool { return d.Stage == webhook.Running }))
	key.head = 0
	for i, d := range line {
		key.lastEvent = max(key.lastEvent, d.Event)
		switch {
		case i != head:
			tx.move(d, webhook.Pending, webhook.Blocked)
		case d.Stage == webhook.Blocked:
			d.DueAt = schedule.Latest(d.DueAt, tx.Now)
			tx.move(d, webhook.Pending, tx.queueFor(d))
			fallthrough
		default:
			key.head = d.ID
		}
	}
	if key.head == 0 {
		key.unsentSince = time.Time{}
	}
	key.keepUntil = schedule.Latest(key.keepUntil, key.claimedUntil)
	key.unsettled, key.arrived = false, nil
}

// markAttempted reports whether d may be attempted, and skips it if it is stale.
func (tx *Tx) markAttempted(d *Delivery) bool {
	if d.OrderKey == "" {
		return true
	}
	key := tx.key(d)
	if schedule.Stale(&d.Delivery, key.attempted) {
		tx.end(d, webhook.Skipped, webhook.CodeStale, "stale: the newer event "+key.attempted.Event.Event()+" has been attempted for its order key")
		return false
	}
	if d.Version != "" {
		key.attempted = schedule.AgeOf(&d.Delivery)
	}
	key.unsentSince = time.Time{}
	return true
}
