package store

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

// The deliveries of a pull destination start only on a node where a worker is waiting for them, which meanwhile
// acts as one more owner. Their leases belong to no node, so any can record the outcome, and they outlast a restart.

const (
	// pulledNode stands in for the node of an attempt that a worker has pulled.
	pulledNode = -2
	// firstLookTimeout bounds how long a pull that does not wait still waits for the database.
	firstLookTimeout = 5 * time.Second
	maxExpired       = 1000
)

// pulls connects the workers that wait on this node with the committer.
type pulls struct {
	mu sync.Mutex
	// waiting has each destination's requests, oldest first.
	waiting map[string][]*pullRequest
}

type pullRequest struct {
	max    int
	leases chan []Lease
	// seen says that the committer knows of it. looked is closed once it has found nothing more to start.
	seen   bool
	looked chan struct{}
}

// Pull starts up to limit deliveries of a pull destination, as soon as there are any. It returns none once
// wait has passed, ctx has ended or the node drains. Each lease lasts until [Store.Finish] is called on any node.
func (s *Store) Pull(ctx context.Context, destination string, limit int, wait time.Duration) ([]Lease, error) {
	request := &pullRequest{max: limit, leases: make(chan []Lease, 1), looked: make(chan struct{})}
	s.pulls.add(destination, request)
	draining := !s.starting.Load()
	if !draining {
		notify(s.signals.wake)
		waiting, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		looking, cancel := context.WithTimeout(ctx, max(wait, firstLookTimeout))
		defer cancel()
		for _, next := range []<-chan struct{}{waiting.Done(), request.looked} {
			select {
			case leases := <-request.leases:
				return leases, nil
			case <-next:
			case <-looking.Done():
			}
		}
	}
	if !s.pulls.remove(destination, request) {
		return <-request.leases, nil
	}
	if draining {
		return nil, errClosed
	}
	return nil, nil
}

func (p *pulls) add(destination string, request *pullRequest) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiting == nil {
		p.waiting = map[string][]*pullRequest{}
	}
	p.waiting[destination] = append(p.waiting[destination], request)
}

// remove reports whether the request was still waiting.
func (p *pulls) remove(destination string, request *pullRequest) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.Index(p.waiting[destination], request)
	if i >= 0 {
		p.waiting[destination] = slices.Delete(p.waiting[destination], i, i+1)
	}
	return i >= 0
}

// grant gives leases to the requests that have waited longest, and returns those that no request is left for.
func (p *pulls) grant(destination string, leases []Lease) []Lease {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(leases) > 0 && len(p.waiting[destination]) > 0 {
		request := p.waiting[destination][0]
		count := min(request.max, len(leases))
		request.leases <- leases[:count:count]
		leases, p.waiting[destination] = leases[count:], slices.Delete(p.waiting[destination], 0, 1)
	}
	return leases
}

// dismiss answers every request with nothing.
func (p *pulls) dismiss() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, requests := range p.waiting {
		for _, request := range requests {
			request.leases <- nil
		}
	}
	clear(p.waiting)
}

// takeDemand notes how many deliveries the workers on this node are waiting for. That holds for a whole transaction.
func (c *committer) takeDemand() {
	p := &c.store.pulls
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(c.demand)
	for name, requests := range p.waiting {
		if len(requests) == 0 {
			delete(p.waiting, name)
		}
		for _, request := range requests {
			c.demand[name] += request.max
			d := c.known(name)
			// Only the owner's copy is kept up to date while nobody waits.
			if d.needed = true; !d.current || !request.seen && !c.isOwner(d) {
				d.due = true
			}
			request.seen = true
		}
	}
}

// notePullsLooked tells the requests that do not wait that nothing can start for them now.
func (c *committer) notePullsLooked() {
	if len(c.demand) == 0 {
		return
	}
	p, now := &c.store.pulls, c.store.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, requests := range p.waiting {
		if d := c.known(name); !d.current || reached(c.nextWork(d, now), now) {
			continue
		}
		for _, request := range requests {
			select {
			case <-request.looked:
			default:
				if request.seen {
					close(request.looked)
				}
			}
		}
	}
}

// capByDemand limits the free slots of a pull destination to what the workers on this node are waiting for.
func (c *committer) capByDemand(name string, limits Limits, room int) int {
	if limits.Lease == 0 {
		return room
	}
	return min(room, c.demand[name])
}

// leaseToWorker leases a starting delivery to a pull worker. River cannot make that attempt, so the delivery
// loses its job, unless this is a probe and the retry is still to come.
func (tx *groupTx) leaseToWorker(d *Delivery, lease time.Duration) {
	if d.Node, d.LeasedUntil = pulledNode, Time(Micros(tx.Now.Add(lease))); !d.DueAt.After(tx.Now) {
		d.Job = 0
	}
	tx.pulled = append(tx.pulled, d)
}

// PulledLease returns the lease that a worker has on d, if any has.
func PulledLease(d *webhook.Delivery) (Lease, bool) {
	return Lease{d.ID, d.Generation, d.Destination, d.Job != 0}, d.Stage == webhook.Running && d.Node == pulledNode
}

// dispatchPulled hands out the pulled deliveries of a transaction that has committed.
func (tx *groupTx) dispatchPulled() {
	if len(tx.pulled) == 0 {
		return
	}
	s, byDestination := tx.store, map[string][]Lease{}
	for _, d := range tx.pulled {
		lease, _ := PulledLease(&d.Delivery)
		byDestination[d.Destination] = append(byDestination[d.Destination], lease)
	}
	for name, leases := range byDestination {
		for _, lease := range s.pulls.grant(name, leases) {
			go func() { _ = s.Finish(s.running, &Outcome{Lease: lease}) }() // failing that, the lease runs out
		}
	}
	tx.committer.takeDemand()
}

// offered is the signal that a node has changed a pull destination, on whose deliveries workers may be waiting anywhere.
func offered(node int64) signal { return signal("offered-by-" + strconv.FormatInt(node, 10)) }

// announceOffer reports whether d is a pull destination, which needs no other announcement.
func (tx *Tx) announceOffer(d *destination) bool {
	if !tx.concurrent || !tx.store.DB().Shared() {
		return false
	}
	if limits, _ := tx.store.config.Limits(d.Name); limits.Lease == 0 {
		return false
	}
	if slices.ContainsFunc(d.queues[:], func(q queue) bool { return !q.next().IsZero() }) {
		tx.sql.Announce(offered(tx.store.node.id.Load()).topic(d.Name))
	}
	return true
}

var (
	selectPulledFrom = fmt.Sprintf(`SELECT name FROM destinations WHERE runners LIKE '%%%d:%%'`, pulledNode)
	selectExpired    = selectStage(webhook.Running) + fmt.Sprintf(`AND p.node = %d AND p.leased_until <= $2 ORDER BY p.due_at, p.id LIMIT $3`, pulledNode)
)

// ExpiredLeases returns some of the pulled deliveries whose workers have not answered in time.
func (s *Store) ExpiredLeases(ctx context.Context) (expired []*webhook.Delivery, err error) {
	// With a join in place of the loop, PostgreSQL may read every pending delivery.
	var names []string
	if err := db.Each(ctx, s.DB().Read, db.Collect(&names), selectPulledFrom); err != nil {
		return nil, err
	}
	for _, name := range names {
		if err := db.Each(ctx, s.DB().Read, func(row db.Row) error {
			d := new(webhook.Delivery)
			expired = append(expired, d)
			return row.Scan(s.codec.DeliveryFields(d)...)
		}, selectExpired, name, Micros(s.Now()), int64(maxExpired-len(expired))); err != nil {
			return nil, err
		}
	}
	return expired, nil
}
