package store

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"relay/internal/clock"
	"relay/internal/db"
	"relay/internal/webhook"
)

// Node is one running relay.
type Node struct {
	Name, Version, RulesHash string
	StartedAt, SeenAt        time.Time
	// RoundTrip is to the database. Slow says that it is so long that the node leaves its work to the others.
	RoundTrip time.Duration
	Slow      bool
}

const nodeColumns = `id bigint, name text, version text, rules_hash text, started_at bigint, seen_at bigint, round_trip bigint, slow boolean, clock_ahead bigint,
	newest_key text, writing_key text`

var writeNodes = db.Upsert("nodes", nodeColumns)

// Nodes returns the relays that share the database, oldest first.
func (s *Store) Nodes(ctx context.Context) ([]Node, error) {
	var nodes []Node
	err := db.Each(ctx, s.DB().Read, func(row db.Row) error {
		var n Node
		err := row.Scan(&n.Name, &n.Version, &n.RulesHash, TimeInto(&n.StartedAt), TimeInto(&n.SeenAt), durationColumn{&n.RoundTrip}, &n.Slow)
		nodes = append(nodes, n)
		return err
	}, `SELECT name, version, rules_hash, started_at, seen_at, round_trip, slow FROM nodes ORDER BY started_at`)
	return nodes, err
}

// Slow reports whether this node's link to the database is so bad that it leaves its work to the others.
func (s *Store) Slow() bool { return s.node.slow.Load() }

// node is this process's part in the cluster.
type node struct {
	// id is new each time that it joins.
	id        atomic.Int64
	startedAt time.Time
	slow      atomic.Bool
	rules     atomic.Pointer[Ruleset]
	beatNow   chan struct{}

	mu sync.Mutex
	// roundTrips has the latest few, so that one hiccup does not make the node slow.
	roundTrips []time.Duration
	peers      map[int64]peer
}

// peer is another node, as the last heartbeat saw it.
type peer struct {
	name      string
	seenAt    time.Time
	roundTrip time.Duration
	// changedAt is when seenAt last moved, by this node's monotonic clock, which setting the time does not affect.
	changedAt time.Time
}

func (n *node) beatSoon() { notify(n.beatNow) }

func (n *node) noteRoundTrip(r clock.Reading) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.roundTrips = append(n.roundTrips[max(len(n.roundTrips)-2, 0):], r.Answered.Sub(r.Asked))
}

func (n *node) roundTrip() time.Duration {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Min(n.roundTrips)
}

func (n *node) hasPeers() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.peers) > 0
}

// silentPeers returns the names of those whose heartbeat has not been seen to move for that long.
func (n *node) silentPeers(silence time.Duration) (names []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, p := range n.peers {
		if time.Since(p.changedAt) > silence {
			names = append(names, p.name)
		}
	}
	return names
}

// setClock starts from the database's time, unless running nodes or stored IDs show that its clock has stepped.
func (s *Store) setClock(ctx context.Context) error {
	var newest webhook.ID
	var seenAt time.Time
	var ahead time.Duration
	if err := db.Each(ctx, s.DB().Read, db.Into((*int64)(&newest), TimeInto(&seenAt), durationColumn{&ahead}), `SELECT (`+selectNewestID+`),
		(SELECT max(seen_at) FROM nodes), (SELECT clock_ahead FROM nodes ORDER BY seen_at DESC LIMIT 1)`); err != nil {
		return err
	}
	reading, err := s.DB().ReadClock(ctx)
	if err != nil {
		return err
	}
	if reading.Time.Add(ahead).Sub(seenAt).Abs() > deadAfter {
		ahead = max(newest.Time().Sub(reading.Time), 0)
	}
	s.clock = clock.New(reading, ahead)
	s.node.noteRoundTrip(reading)
	return nil
}

// join takes a free range of IDs, and lists this node.
func (s *Store) join(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	sql, err := s.DB().BeginConcurrent(ctx, false)
	if err != nil {
		return err
	}
	defer sql.Rollback()
	if !s.DB().Shared() {
		sql.Exec(`UPDATE id_ranges SET node = 0`) // the lock on the file proves that no other node is there
	}
	// If no range is free, take those of dead nodes. Nodes in a crash loop may never live long enough to free them.
	sql.Exec(`UPDATE id_ranges SET node = 0 WHERE number IN (SELECT number FROM id_ranges WHERE node IN (SELECT id FROM nodes WHERE seen_at < $1)
		AND (SELECT count(*) FROM id_ranges WHERE node = 0) = 1 FOR UPDATE SKIP LOCKED)`, Micros(s.Now().Add(-deadAfter)))
	sql.Query(s.followKeys, selectKeyList)
	id, number, stored := rand.Int64()|1, int64(serialRange), webhook.ID(0)
	sql.Query(db.Into(&number, (*int64)(&stored)), `UPDATE id_ranges SET node = $1, last_id = (`+selectNewestID+`) WHERE number =
		(SELECT number FROM id_ranges WHERE node = 0 AND number > 0 ORDER BY number LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING number, last_id`, id)
	if err := sql.Flush(); err != nil {
		return err
	}
	if number == serialRange {
		return fmt.Errorf("%d nodes are using it, which is the most that can: stop one first", idRanges-1)
	}
	s.writeNode(sql, id, s.Now())
	sql.Exec(deleteRangelessNodes)
	sql.Query(s.followKeys, selectKeyList+` FOR UPDATE`) // a new key may be being adopted just now
	if err := sql.Commit(); err != nil {
		return err
	}
	s.node.id.Store(id)
	s.ids.reset(s.idRange(number, stored), stored)
	s.node.beatSoon()
	// The other nodes did not know of this one until now, so its IDs must start above all that they consider settled.
	newest, err := s.NewestID(ctx)
	s.ids.raise(newest)
	return err
}

const deleteRangelessNodes = `DELETE FROM nodes WHERE id NOT IN (SELECT node FROM id_ranges)`

func (s *Store) writeNode(sql *db.Tx, id int64, now time.Time) {
	hash := ""
	if rules := s.node.rules.Load(); rules != nil {
		hash = rules.Hash
	}
	sql.Write(writeNodes, []any{
		id, s.DB().Node, s.config.Version, hash, Micros(s.node.startedAt), Micros(now),
		s.node.roundTrip().Microseconds(), s.node.slow.Load(), s.clock.Ahead().Microseconds(),
		keyName(s.codec.newestKey()), keyName(s.codec.writingKey()),
	}, nil)
}

// watchForFrozenNodes disconnects any node that has frozen during a transaction, which frees the rows that it has locked.
func (s *Store) watchForFrozenNodes() {
	s.every(500*time.Millisecond, nil, func(ctx context.Context) {
		silent := s.node.silentPeers(frozenAfter)
		if len(silent) == 0 {
			return
		}
		// An error here is the database's own trouble, which the committer reports.
		if broken, _ := s.DB().BreakFrozen(ctx, silent); broken {
			s.config.Logger.Warn("disconnected a node that went silent in a transaction")
		}
	})
}

// every runs step at intervals, and whenever sooner asks, until the store closes.
func (s *Store) every(interval time.Duration, sooner <-chan struct{}, step func(context.Context)) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-sooner:
		case <-s.running.Done():
			return
		}
		ctx, cancel := context.WithTimeout(s.running, stalledAfter)
		step(ctx)
		cancel()
	}
}
