package store

import (
	"context"
	"math"
	"slices"
	"time"

	"relay/internal/db"
	"relay/internal/schedule"
	"relay/internal/webhook"
)

const (
	beatInterval = time.Second
	// A node is dead once it has been silent for deadAfter, or for goneAfter with no connection left.
	deadAfter = 10 * time.Second
	goneAfter = 2 * time.Second
	// frozenAfter is how long it must be silent before a transaction that it has left open is ended.
	frozenAfter = 2 * time.Second
	// RulesetRefresh is how often a node notes that its rules are still in use, which keeps retention off them.
	RulesetRefresh = 10 * time.Minute
)

// Ruleset describes the rules in force.
type Ruleset struct {
	ID   int64
	Hash string
	// Conditions are kept, so that an event can be explained after the rules have changed.
	Conditions []byte
}

// UseRules records the rules that this node runs from now on, and admits what they allow.
// After an error, the next heartbeat does both.
func (s *Store) UseRules(ctx context.Context, rules Ruleset) error {
	s.node.rules.Store(&rules)
	return s.beat(ctx)
}

// heartbeat shows that this node is alive, and has it look at what the others have left to it.
type heartbeat struct {
	// disconnected has the nodes that have stopped their heartbeats and have no connection to the database.
	disconnected []string
	// leaving makes it the node's last transaction, and left says that this has committed.
	leaving, left bool
}

func (s *Store) beatLoop() {
	s.every(beatInterval, s.node.beatNow, func(ctx context.Context) {
		s.messages.expire()
		_ = s.beat(ctx) // the committer logs a failure, and the next beat tries again
	})
}

// beat makes one heartbeat, even if its first queries fail. A dead node is then still noticed after deadAfter.
func (s *Store) beat(ctx context.Context) error {
	asking, cancel := context.WithTimeout(ctx, beatInterval)
	defer cancel()
	if reading, err := s.DB().ReadClock(asking); err == nil {
		s.clock.Observe(reading)
		s.node.noteRoundTrip(reading)
	}
	var beat heartbeat
	if silent := s.node.silentPeers(goneAfter); len(silent) > 0 {
		if connected, err := s.DB().Connected(asking, silent); err == nil {
			beat.disconnected = slices.DeleteFunc(silent, func(name string) bool { return slices.Contains(connected, name) })
		}
	}
	return s.submit(&change{ctx: ctx, heartbeat: &beat})
}

// survey is the state of all destinations and nodes, as a heartbeat reads it.
type survey struct {
	destinations map[string]surveyedDestination
	peers        map[int64]peer
	settled      webhook.ID
}

type surveyedDestination struct {
	revision    int64
	owner       schedule.Owner
	runners     runners
	hasIncoming bool
}

// readHeartbeat queues the survey. Nodes are read after destinations, so a node that a destination names but that
// is not listed must be dead. It cannot have joined in between.
func (tx *groupTx) readHeartbeat() {
	if len(tx.heartbeats) == 0 {
		return
	}
	found := &survey{destinations: map[string]surveyedDestination{}, peers: map[int64]peer{}, settled: math.MaxInt64}
	tx.survey = found
	tx.sql.Select(tx.store.followKeys, selectKeyList)
	hasIncoming := `false`
	if tx.store.DB().Shared() {
		hasIncoming = `(SELECT 1 ` + fromIncoming + ` LIMIT 1) IS NOT NULL`
	}
	tx.sql.Select(func(row db.Row) error {
		var name string
		var d surveyedDestination
		err := row.Scan(&name, &d.revision, &d.owner.Node, (*int64)(&d.owner.Fitness), &d.runners, &d.hasIncoming)
		found.destinations[name] = d
		return err
	}, `SELECT name, revision, owner, owner_fitness, runners, `+hasIncoming+` FROM destinations`)
	tx.sql.Select(func(row db.Row) error {
		var id int64
		var last webhook.ID
		var p peer
		err := row.Scan(&id, (*int64)(&last), &p.name, TimeInto(&p.seenAt), durationColumn{&p.roundTrip})
		if found.settled = min(found.settled, last); id != tx.store.node.id.Load() {
			found.peers[id] = p
		}
		return err
	}, `SELECT n.id, r.last_id, n.name, n.seen_at, n.round_trip FROM nodes n JOIN id_ranges r ON r.node = n.id`)
}

// writeHeartbeat queues the node's row and counts, and frees the ranges of dead nodes, which can then commit nothing more.
func (tx *groupTx) writeHeartbeat() {
	if len(tx.heartbeats) == 0 {
		return
	}
	s, id := tx.store, tx.store.node.id.Load()
	var disconnected []string
	var dead []int64
	for _, beat := range tx.heartbeats {
		if disconnected = append(disconnected, beat.disconnected...); beat.leaving {
			dead = append(dead, id)
			tx.AfterCommit(func() { beat.left = true })
		}
	}
	dead = append(dead, s.node.updatePeers(tx.survey.peers, disconnected, s.health.healthyFor())...)
	s.writeNode(tx.sql, id, tx.Now)
	tx.writeRuleset()
	s.tallies.write(tx.Tx)
	if len(dead) > 0 {
		tx.sql.Exec(`UPDATE id_ranges SET node = 0 WHERE number IN (SELECT number FROM id_ranges WHERE node = ANY($1) FOR UPDATE SKIP LOCKED)`, dead)
		var removed int64
		tx.sql.Count(&removed, deleteRangelessNodes)
		tx.AfterCommit(func() {
			if removed > 0 {
				s.node.beatSoon()
			}
		})
	}
}

// updatePeers notes the others' heartbeats, and returns those that are dead. Silence counts only
// while this node has been watching, so after trouble with the database all get time to show up again.
func (n *node) updatePeers(peers map[int64]peer, disconnected []string, watched time.Duration) (dead []int64) {
	own, best := n.roundTrip(), time.Duration(math.MaxInt32)*time.Millisecond
	n.mu.Lock()
	defer n.mu.Unlock()
	for id, p := range peers {
		if p.changedAt = time.Now(); n.peers[id].seenAt.Equal(p.seenAt) {
			p.changedAt = n.peers[id].changedAt
		}
		peers[id] = p
		switch silence := min(time.Since(p.changedAt), watched); {
		case silence > deadAfter || silence > goneAfter && slices.Contains(disconnected, p.name):
			dead = append(dead, id)
		case silence < frozenAfter:
			best = min(best, p.roundTrip)
		}
	}
	n.peers = peers
	n.slow.Store(schedule.Slow(own, best))
	return dead
}

func (tx *groupTx) writeRuleset() {
	c, rules := tx.committer, tx.store.node.rules.Load()
	if rules == nil || rules == c.published && tx.Now.Sub(c.publishedAt) < RulesetRefresh {
		return
	}
	tx.sql.Exec(`INSERT INTO rulesets (id, conditions, used_at) VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET used_at = $3`,
		rules.ID, rules.Conditions, Micros(tx.Now))
	tx.AfterCommit(func() {
		if rules != c.published {
			for _, d := range c.destinations {
				d.due = true // its limits may have changed
			}
		}
		c.published, c.publishedAt = rules, tx.Now
	})
}

// followSurvey marks the destinations that this node must look at.
func (tx *groupTx) followSurvey() {
	c, found := tx.committer, tx.survey
	c.dead = map[int64]bool{}
	if found.settled != math.MaxInt64 {
		c.settled = found.settled
	}
	noteIfDead := func(node int64) {
		if _, alive := found.peers[node]; !alive && node != tx.store.node.id.Load() && node != pulledNode {
			c.dead[node] = true
		}
	}
	for name, stored := range found.destinations {
		noteIfDead(stored.owner.Node)
		for node := range stored.runners {
			noteIfDead(node)
		}
		d := c.known(name)
		// The transaction's own copy is newer than what it read.
		if tx.held[name] == nil && (d.revision != stored.revision || !d.current) {
			d.owner, d.runners, d.exists, d.current = stored.owner, stored.runners, true, false
		}
		d.incomingUnread = d.incomingUnread || stored.hasIncoming
		if c.shouldOwn(d) && (!d.current || c.shouldTake(d) && d.owner != c.candidacy(name) || c.hasLost(name, d.runners)) {
			d.current, d.due = false, true
		}
	}
	for name := range c.destinations {
		if _, stored := found.destinations[name]; !stored && !c.destinations[name].incomingUnread {
			delete(c.destinations, name)
		}
	}
}
