package store

import (
	"relay/internal/schedule"
	"relay/internal/webhook"
)

// Lease is the permission to make one attempt of a delivery.
type Lease struct {
	Delivery    webhook.ID
	Generation  int64
	Destination string
	// Early says that the attempt is a probe made before the delivery's retry is due. It uses up no retry.
	Early bool
}

func (l Lease) covers(d *webhook.Delivery) bool {
	return d.ID == l.Delivery && d.Stage == webhook.Running && d.Generation == l.Generation
}

type leaseKey struct {
	delivery   webhook.ID
	generation int64
}

// leases are those that this node has handed out, and has no outcome for.
type leases struct {
	// all is true for a suspect: a delivery whose attempts have repeatedly been under way when a node died.
	all           map[leaseKey]bool
	byDestination map[string]int
	suspects      int
}

func newLeases() leases { return leases{all: map[leaseKey]bool{}, byDestination: map[string]int{}} }

// busy returns how many destinations have a lease.
func (l *leases) busy() int { return len(l.byDestination) }

func (l *leases) add(d *webhook.Delivery) {
	suspect := d.Crashes >= schedule.SuspectAfter
	l.all[leaseKey{d.ID, d.Generation}] = suspect
	if l.byDestination[d.Destination]++; suspect {
		l.suspects++
	}
}

func (l *leases) remove(lease Lease) {
	key := leaseKey{lease.Delivery, lease.Generation}
	suspect, held := l.all[key]
	if !held {
		return
	}
	if delete(l.all, key); suspect {
		l.suspects--
	}
	if l.byDestination[lease.Destination]--; l.byDestination[lease.Destination] == 0 {
		delete(l.byDestination, lease.Destination)
	}
}

// noteLeases updates the node's leases after a commit.
func (tx *groupTx) noteLeases() {
	for _, outcome := range tx.outcomes {
		tx.committer.leases.remove(outcome.Lease)
	}
	for _, d := range tx.started {
		tx.committer.leases.add(&d.Delivery)
	}
}

// dispatch hands out the leases of a transaction that has committed: to the River jobs that wait for them, and the rest to the node's [Work].
func (tx *groupTx) dispatch() {
	tx.dispatchPulled()
	var others []Lease
	for _, d := range tx.started {
		lease := Lease{d.ID, d.Generation, d.Destination, d.DueAt.After(tx.Now)}
		if !tx.store.retries.grant(&d.Delivery, lease) {
			others = append(others, lease)
		}
	}
	if len(others) > 0 {
		go tx.store.work(others)
	}
}

// hasLost reports whether any of a destination's attempts will never report an outcome. Their node
// is dead, or it is this one, which never learned that the transaction that started them had committed.
func (c *committer) hasLost(name string, runners runners) bool {
	for node, count := range runners {
		if c.dead[node] || node == c.store.node.id.Load() && count > c.leases.byDestination[name] {
			return true
		}
	}
	return false
}

// The order keeps PostgreSQL on the index of the queues, whatever its statistics say.
var selectRunning = selectStage(webhook.Running) + `ORDER BY p.due_at, p.id`

// takeOver puts the deliveries of lost attempts back in their queues.
func (tx *groupTx) takeOver() error {
	c := tx.committer
	var running []*Delivery
	for _, d := range tx.held {
		if c.hasLost(d.Name, d.runners) {
			tx.change(d).Running, d.runners = 0, nil
			tx.load(func(found *Delivery) { running = append(running, found) }, selectRunning, d.Name)
		}
	}
	if err := tx.sql.Await(); err != nil {
		return err
	}
	for _, d := range running {
		destination := tx.held[d.Destination]
		destination.Running++
		destination.runners.add(d.Node, 1)
		_, leased := c.leases.all[leaseKey{d.ID, d.Generation}]
		switch {
		case leased:
		case c.dead[d.Node]:
			d.Crashes++
			tx.handBack(d)
		case d.Node == tx.store.node.id.Load():
			tx.handBack(d)
		}
	}
	return nil
}

// handBack returns a delivery to its queue after an attempt with no outcome, unless it was discarded or keeps crashing nodes.
func (tx *Tx) handBack(d *Delivery) {
	switch {
	case d.Status == webhook.Discarded:
		tx.end(d, webhook.Discarded, d.Code, d.Reason)
	case d.Crashes >= schedule.SetAsideAfter:
		tx.end(d, webhook.Failed, webhook.CodeCrashing, webhook.CodeCrashing.Text())
	default:
		tx.enqueue(d, d.DueAt)
	}
}
