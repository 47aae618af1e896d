package store

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"math/big"
	"slices"
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

// orderKey is the line of deliveries that share a rule, a destination and an
// order.key. Only its head is ever ready or running: the rest are blocked.
type orderKey struct {
	name string
	orderKeyRow
	stored orderKeyRow
	loaded bool
	// unsettled says that a member has moved, so that the head may be another.
	unsettled bool
	// members are the key's tracked deliveries, and arrived the last new one.
	members []*Delivery
	arrived *Delivery
	// claimedUntil is when the dedupe claims of the new members expire.
	claimedUntil time.Time
}

type orderKeyRow struct {
	head, blockedFrom webhook.ID
	// markVersion and markEvent are those of the newest delivery attempted.
	markVersion string
	markEvent   webhook.ID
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
	return base64.RawURLEncoding.EncodeToString(sum[:18])
}

func (tx *Tx) key(name string) *orderKey {
	key := tx.keys[name]
	if key == nil {
		key = &orderKey{name: name}
		tx.keys[name] = key
	}
	return key
}

func (tx *Tx) joinKey(d *Delivery) {
	if d.OrderKey != "" {
		key := tx.key(d.OrderKey)
		key.members = append(key.members, d)
	}
}

func (k *orderKey) noteBlocked(event webhook.ID) {
	if k.blockedFrom == 0 || event < k.blockedFrom {
		k.blockedFrom = event
	}
}

// loadKeys reads the rows of the keys of all tracked deliveries.
func (tx *Tx) loadKeys() error {
	var names []string
	for name, key := range tx.keys {
		if !key.loaded {
			key.loaded, names = true, append(names, name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	tx.Query(func(from db.Row) error {
		var name string
		var row orderKeyRow
		if err := from.Scan(&name, (*int64)(&row.head), (*int64)(&row.blockedFrom), &row.markVersion, (*int64)(&row.markEvent),
			TimeInto(&row.unsentSince), (*int64)(&row.lastEvent), TimeInto(&row.keepUntil)); err != nil {
			return err
		}
		tx.keys[name].orderKeyRow, tx.keys[name].stored = row, row
		return nil
	}, selectOrderKeys, names)
	return tx.Await()
}

func (tx *Tx) writeKeys() {
	var values []any
	for name, k := range tx.keys {
		if k.orderKeyRow != k.stored {
			values = append(values, name, int64(k.head), int64(k.blockedFrom), k.markVersion, int64(k.markEvent),
				Micros(k.unsentSince), int64(k.lastEvent), Micros(k.keepUntil))
		}
	}
	tx.Write(writeOrderKeys, values, nil)
}

// settleKeys gives each key whose members have moved its right head.
func (tx *Tx) settleKeys() error {
	if err := tx.loadKeys(); err != nil {
		return err
	}
	var unsettled []*orderKey
	var heads []webhook.ID
	for _, key := range tx.keys {
		if !key.unsettled {
			continue
		}
		unsettled = append(unsettled, key)
		if key.head != 0 {
			heads = append(heads, key.head)
		}
		if head := tx.deliveries[key.head]; head != nil && (head.Stage == webhook.Done || head.Stage == webhook.Blocked) {
			tx.loadBlocked(key, 1)
		}
	}
	if len(unsettled) == 0 {
		return nil
	}
	tx.loadIDs(heads)
	if err := tx.Await(); err != nil {
		return err
	}
	for _, key := range unsettled {
		if key.blockedFrom != 0 && key.mayBeSuperseded() {
			tx.loadBlocked(key, maxDebounced)
		}
	}
	if err := tx.Await(); err != nil {
		return err
	}
	for _, key := range unsettled {
		tx.settle(key)
	}
	return nil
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
	tx.load(func(d *Delivery) {
		if seen++; seen == limit {
			key.blockedFrom = d.Event
		}
	}, `WHERE order_key = $1 AND stage = 3 AND event >= $2 ORDER BY event, id LIMIT $3`, key.name, int64(from), int64(limit))
}

func (k *orderKey) queued() []*Delivery {
	return slices.DeleteFunc(slices.Clone(k.members), func(d *Delivery) bool { return d.Stage == webhook.Done })
}

// settle leaves the turn with a running delivery, and otherwise gives it to the one that arrived first.
func (tx *Tx) settle(key *orderKey) {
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
			d.DueAt = latest(d.DueAt, tx.Now)
			tx.move(d, webhook.Pending, d.lane())
			fallthrough
		default:
			key.head = d.ID
		}
	}
	if key.head == 0 {
		key.unsentSince = time.Time{}
	}
	key.keepUntil = latest(key.keepUntil, key.claimedUntil)
	key.unsettled, key.arrived = false, nil
}

// takeTurn reports whether d may be attempted, and skips it if it is stale.
func (tx *Tx) takeTurn(d *Delivery) bool {
	if d.OrderKey == "" {
		return true
	}
	key := tx.keys[d.OrderKey]
	if d.Version != "" {
		if key.markVersion != "" && compareAge(d, key.markVersion, key.markEvent) < 0 {
			tx.end(d, webhook.Skipped, "stale: the newer event "+key.markEvent.Event()+" has been attempted for its order key")
			return false
		}
		key.markVersion, key.markEvent = d.Version, d.Event
	}
	key.unsentSince = time.Time{}
	return true
}

// compareAge orders d against another event: by version, then by arrival.
func compareAge(d *Delivery, version string, event webhook.ID) int {
	if d.Version != version {
		mine, hasMine := new(big.Rat).SetString(d.Version)
		other, hasOther := new(big.Rat).SetString(version)
		if hasMine && hasOther && mine.Cmp(other) != 0 {
			return mine.Cmp(other)
		}
	}
	return cmp.Compare(d.Event, event)
}
