package store

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"relay/internal/db"
	"relay/internal/schedule"
	"relay/internal/webhook"
)

// Destination is the state of one destination's deliveries. It exists from the first delivery or pause.
type Destination struct {
	Name string
	schedule.State
	// PausedSince is zero if that is not known.
	PausedSince time.Time
	// Pending and Failed count deliveries. Those that are running are pending too.
	Pending, Failed int64
	// FailingSince is the first failed attempt after LastSuccess. LastProblem and LastCode are of the latest.
	FailingSince, LastSuccess time.Time
	LastProblem               string
	LastCode                  webhook.Code
	// TroubledSince is FailingSince without the deliveries of alerts, and TroubledBy the delivery that failed last.
	TroubledSince time.Time
	TroubledBy    webhook.ID
}

// destination is a writer's copy of a row of destinations.
type destination struct {
	Destination
	// revision is new at each change. It is 0 in a row that was only just made, and in a copy that has been invalidated.
	revision int64
	owner    schedule.Owner
	runners  runners
	queues   [len(queueStages)]queue
	// incomingAfter is an ID at or below which no delivery is Incoming.
	incomingAfter webhook.ID
	// recovering says that an outage has ended, and retries are still being brought forward.
	recovering bool

	destinationMemory
}

// destinationMemory is what the committer knows of a destination beyond its row.
type destinationMemory struct {
	// exists says that the row was there when it was last looked for, and current that the copy is believed to be up to date.
	exists, current bool
	// needed says that a change has named it, so that its row must be made if it is missing.
	needed bool
	// due says that the owner must look at it, and reloaded that it was found to have changed.
	due, reloaded bool
	// busyUntil, by the local clock, is when to try again after another writer held it.
	busyUntil time.Time
	busyPause time.Duration

	// frontSize is how many deliveries of each queue are kept in memory.
	frontSize int
	// running has the deliveries that this node has under way, and keys their order keys.
	running map[webhook.ID]*Delivery
	keys    map[string]rememberedKey
	// orderHold, if set, is the first event whose deliveries are still to be made. holdsRead says
	// that it has been read since an ordered delivery was last placed.
	orderHold webhook.ID
	holdsRead bool

	// incoming has been read and is still to be placed. Once it is, none is left at or below incomingRead.
	incoming     []webhook.Delivery
	incomingRead webhook.ID
	// incomingUnread says that more may wait. unreadFrom, if set, is the first event that they may have.
	incomingUnread bool
	unreadFrom     webhook.ID
}

// forget invalidates a copy that a failed transaction may have changed.
func (d *destination) forget() {
	*d = destination{Destination: Destination{Name: d.Name}, destinationMemory: destinationMemory{due: true}}
}

const destinationColumns = `name text, paused boolean, paused_since bigint, running bigint, next_start bigint, down_since bigint, recovered_at bigint, unanswered bytea,
	pending bigint, failed bigint, failing_since bigint, last_success bigint, last_problem text, last_code text, troubled_since bigint, troubled_by bigint,
	revision bigint, owner bigint, owner_fitness bigint, runners text, next_ready bigint, next_retrying bigint, next_bulk bigint, incoming_after bigint, recovering boolean`

var (
	insertDestinations = db.Insert("destinations", destinationColumns, "ON CONFLICT DO NOTHING")
	writeDestinations  = db.Upsert("destinations", destinationColumns)
	selectDestinations = `SELECT ` + db.ColumnNames("", destinationColumns) + ` FROM destinations`
)

func scanDestination(codec *Codec, row db.Row) (*destination, error) {
	d := new(destination)
	err := row.Scan(&d.Name, &d.Paused, TimeInto(&d.PausedSince), &d.Running, TimeInto(&d.NextStart), TimeInto(&d.DownSince), TimeInto(&d.RecoveredAt), &d.Unanswered,
		&d.Pending, &d.Failed, TimeInto(&d.FailingSince), TimeInto(&d.LastSuccess), codec.TextInto(&d.LastProblem), (*string)(&d.LastCode),
		TimeInto(&d.TroubledSince), (*int64)(&d.TroubledBy), &d.revision, &d.owner.Node, (*int64)(&d.owner.Fitness), &d.runners,
		TimeInto(&d.queues[0].rest.DueAt), TimeInto(&d.queues[1].rest.DueAt), TimeInto(&d.queues[2].rest.DueAt), (*int64)(&d.incomingAfter), &d.recovering)
	return d, err
}

func (d *destination) appendRow(codec *Codec, values []any) []any {
	return append(values, d.Name, d.Paused, Micros(d.PausedSince), d.Running, Micros(d.NextStart), Micros(d.DownSince), Micros(d.RecoveredAt), d.Unanswered,
		d.Pending, d.Failed, Micros(d.FailingSince), Micros(d.LastSuccess), codec.sealText(d.LastProblem), string(d.LastCode),
		Micros(d.TroubledSince), int64(d.TroubledBy), d.revision, d.owner.Node, int64(d.owner.Fitness), d.runners.String(),
		Micros(d.queues[0].next()), Micros(d.queues[1].next()), Micros(d.queues[2].next()), int64(d.incomingAfter), d.recovering)
}

// createDestinations queues the making of the rows that are missing, since only a row can be locked.
func (tx *Tx) createDestinations(names []string) {
	var values []any
	for _, name := range slices.Sorted(slices.Values(names)) {
		values = (&destination{Destination: Destination{Name: name}}).appendRow(tx.codec, values)
	}
	tx.sql.Write(insertDestinations, values, nil)
}

// hold queues the statements by which a serial transaction locks the rows of destinations, waiting for them if need be.
func (tx *Tx) hold(names ...string) {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return tx.held[name] != nil })
	if len(names) == 0 {
		return
	}
	tx.createDestinations(names)
	tx.sql.Query(func(row db.Row) error {
		d, err := scanDestination(tx.codec, row)
		tx.held[d.Name] = d
		return err
	}, selectDestinations+` WHERE name = ANY($1) FOR UPDATE`, names)
}

// tryHold returns a destination whose row the transaction has locked, or nil. A serial transaction takes the lock, and fails if it cannot.
func (tx *Tx) tryHold(name string) *destination {
	if tx.held[name] == nil && !tx.concurrent && tx.err == nil {
		tx.hold(name)
		if tx.err = tx.sql.Flush(); tx.err == nil && tx.held[name] == nil {
			tx.err = fmt.Errorf("the destination %s has no row", name)
		}
	}
	return tx.held[name]
}

// change marks a locked destination to be written at the commit, and returns it.
func (tx *Tx) change(d *destination) *destination {
	tx.changed[d] = true
	return d
}

func (tx *Tx) changedDestinations() (names []string) {
	for d := range tx.changed {
		names = append(names, d.Name)
	}
	return names
}

func (tx *Tx) writeDestinations() {
	values := writeDestinations.Values(len(tx.changed))
	for d := range tx.changed {
		d.revision = rand.Int64() | 1
		if values = d.appendRow(tx.codec, values); !tx.announceOffer(d) && d.owner.Node != tx.store.node.id.Load() {
			tx.sql.Announce(changed.topic(d.Name))
		}
	}
	tx.sql.Write(writeDestinations, values, nil)
}

// Destinations returns the state of every destination that has any, by name.
func (s *Store) Destinations(ctx context.Context) (map[string]Destination, error) {
	all := map[string]Destination{}
	var unplaced struct{ pending, failed int64 }
	err := db.Each(ctx, s.DB().Read, func(row db.Row) error {
		d, err := scanDestination(s.codec, withMore{row, []any{&unplaced.pending, &unplaced.failed}})
		d.Pending, d.Failed = d.Pending+unplaced.pending, d.Failed+unplaced.failed
		all[d.Name] = d.Destination
		return err
	}, selectDestinationsWithIncoming)
	return all, err
}

// fromIncoming is the incoming deliveries of a row of destinations.
var fromIncoming = `FROM pending p LEFT JOIN deliveries d ON d.id = p.id WHERE ` + inStage("name", webhook.Incoming) + `AND p.due_at > incoming_after`

var selectDestinationsWithIncoming = fmt.Sprintf(`SELECT %s, (SELECT count(*) %[2]s AND NOT d.unevaluated), (SELECT count(*) %[2]s AND d.unevaluated) FROM destinations`,
	db.ColumnNames("", destinationColumns), fromIncoming)

// withMore is a row with extra columns after those that its reader scans.
type withMore struct {
	row  db.Row
	more []any
}

func (r withMore) Scan(dest ...any) error { return r.row.Scan(append(dest, r.more...)...) }

// Pause stops or resumes new attempts on a destination, on all nodes.
func (s *Store) Pause(ctx context.Context, destination string, paused bool) error {
	return s.Write(ctx, func(tx *Tx) error {
		if d := tx.tryHold(destination); d != nil && d.Paused != paused {
			if tx.change(d).Paused, d.PausedSince = paused, tx.Now; !paused {
				d.PausedSince = time.Time{}
			}
		}
		return nil
	})
}

// count adds a delivery to its destination's counts, or with a step of -1 takes it out.
func (d *destination) count(delivery *webhook.Delivery, step int64) {
	if delivery.Stage == webhook.Incoming {
		return
	}
	switch delivery.Status {
	case webhook.Pending:
		d.Pending += step
	case webhook.Failed:
		d.Failed += step
	}
	if delivery.Stage == webhook.Running {
		d.Running += step
		d.runners.add(delivery.Node, int(step))
	}
}

// runners counts a destination's attempts by the node that makes them.
type runners map[int64]int

func (r *runners) add(node int64, count int) {
	if *r == nil {
		*r = runners{}
	}
	if (*r)[node] += count; (*r)[node] == 0 {
		delete(*r, node)
	}
}

// String spells r as it is stored.
func (r runners) String() string {
	var entries []string
	for node, count := range r {
		entries = append(entries, strconv.FormatInt(node, 10)+":"+strconv.Itoa(count))
	}
	return strings.Join(entries, " ")
}

// Scan undoes String.
func (r *runners) Scan(value any) error {
	text, _ := value.(string)
	*r = nil
	for entry := range strings.FieldsSeq(text) {
		var node int64
		var count int
		if _, err := fmt.Sscanf(entry, "%d:%d", &node, &count); err != nil {
			return err
		}
		r.add(node, count)
	}
	return nil
}
