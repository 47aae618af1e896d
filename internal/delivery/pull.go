package delivery

import (
	"context"
	"sync"
	"time"

	"relay/internal/backoff"
	"relay/internal/rules"
	"relay/internal/sink"
	"relay/internal/store"
	"relay/internal/webhook"
)

// How often to look for expired leases. The idle interval applies while the rules have no pull destination.
const (
	expiryInterval     = 500 * time.Millisecond
	idleExpiryInterval = 30 * time.Second
)

// Offer passes the messages of pulled leases to hand, one at a time, and leaves their outcomes open.
// If hand returns a result instead, the worker has not got the message, and that result is recorded.
func (w *Worker) Offer(leases []store.Lease, hand func(*webhook.Message, *rules.Destination, *rules.Source) *sink.Result) {
	var recording sync.WaitGroup
	defer recording.Wait()
	messages := w.read(leases)
	for i, lease := range leases {
		handed := false
		outcome := w.attempt(lease, &messages[i], func(m *webhook.Message, to *rules.Destination, from *rules.Source) sink.Result {
			span := w.Tracer.StartAttempt(m) // it covers only the handing over, as the answer may come to another node
			result := hand(m, to, from)
			handed = result == nil
			if span.End(0, handed); handed {
				return sink.Result{Interrupted: true}
			}
			result.Attempt.StartedAt = time.Now()
			return *result
		})
		if messages[i] = (store.Message{}); !handed {
			// If this fails, the lease runs out.
			recording.Go(func() { _ = w.Store.Finish(w.recording, outcome) })
		}
	}
}

// Settle records the results of pulled deliveries, each of which must have a [store.PulledLease].
func (w *Worker) Settle(ctx context.Context, deliveries []*webhook.Delivery, resultOf func(i int) sink.Result) error {
	set, now := w.Rules(), w.Store.Now()
	outcomes := make([]*store.Outcome, len(deliveries))
	for i, d := range deliveries {
		lease, _ := store.PulledLease(d)
		result := resultOf(i)
		if result.Attempt.StartedAt = now; set.Destinations[d.Destination] != nil {
			result.Attempt.Duration = max(now.Sub(d.LeasedUntil)+set.Destinations[d.Destination].Timeout, 0)
			result.Attempt.StartedAt = now.Add(-result.Attempt.Duration)
		}
		if w.Attempted != nil {
			w.Attempted(d.Destination, result.Attempt.Duration)
		}
		outcomes[i] = w.judge(set, lease, d, result)
	}
	return w.Store.Finish(ctx, outcomes...)
}

// ExpireLeases records a failed attempt for each lease that runs out, until ctx ends.
// Every node does so, and the store takes the first record.
func (w *Worker) ExpireLeases(ctx context.Context) {
	// One dead worker says nothing about the others, so an expiry does not count towards an outage.
	expiry := sink.Result{Unsent: true, Attempt: webhook.Attempt{Code: webhook.CodeLeaseExpired, Problem: webhook.CodeLeaseExpired.Text()}}
	var looked time.Time
	for backoff.Sleep(ctx, expiryInterval) {
		if time.Since(looked) < idleExpiryInterval && !hasPull(w.Rules()) {
			continue
		}
		looked = time.Now()
		// A failure is the database's own trouble, which the store reports.
		step, cancel := context.WithTimeout(ctx, firstReadTimeout)
		if expired, err := w.Store.ExpiredLeases(step); err == nil {
			_ = w.Settle(step, expired, func(int) sink.Result { return expiry })
		}
		cancel()
	}
}

func hasPull(set *rules.Set) bool {
	for _, to := range set.Destinations {
		if to.Pull != nil {
			return true
		}
	}
	return false
}
