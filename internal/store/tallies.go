package store

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
	"strconv"
	"sync"
	"time"

	"relay/internal/db"
	"relay/internal/webhook"
)

// Tally names a count: a metric of one source, rule or destination.
type Tally struct{ Metric, Name string }

// Metrics by source, by rule and by destination.
const (
	MetricAccepted  = "request.accepted"
	MetricDuplicate = "request.duplicate"
	MetricRejected  = "request.rejected"
	MetricHandshake = "request.handshake"
	MetricCaptured  = "request.captured"

	MetricMatched = "rule.matched"

	MetricDelivered      = "delivery.delivered"
	MetricFailed         = "delivery.failed"
	MetricSkipped        = "delivery.skipped"
	MetricDiscarded      = "delivery.discarded"
	MetricAttemptFailed  = "attempt.failed"
	MetricAttemptSuccess = "attempt.succeeded"
	// MetricLatency, followed by N, counts the deliveries that took under 2^N ms
	// from commit to success, and at least half that. Replays are left out.
	MetricLatency = "latency."
	// MetricLatencySum adds up the same times, in microseconds.
	MetricLatencySum = "latency_sum"
)

var (
	requestMetrics = map[webhook.RequestStatus]string{
		webhook.Accepted: MetricAccepted, webhook.Duplicate: MetricDuplicate, webhook.Rejected: MetricRejected,
		webhook.Handshake: MetricHandshake, webhook.Captured: MetricCaptured,
	}
	deliveryMetrics = map[webhook.DeliveryStatus]string{
		webhook.Delivered: MetricDelivered, webhook.Failed: MetricFailed, webhook.Skipped: MetricSkipped, webhook.Discarded: MetricDiscarded,
	}
)

// TallySpans are the lengths of time that the tallies table counts by.
var TallySpans = [...]time.Duration{time.Minute, time.Hour}

// Tally adds n to a count, if the transaction commits.
func (tx *Tx) Tally(metric, name string, n int64) { tx.tallies[Tally{metric, name}] += n }

func (tx *Tx) tallyAttempt(d *Delivery, outcome *Outcome) {
	if outcome.Status != webhook.Delivered {
		tx.Tally(MetricAttemptFailed, d.Destination, 1)
		return
	}
	tx.Tally(MetricAttemptSuccess, d.Destination, 1)
	if d.Replays == 0 && !d.Bulk {
		latency := max(0, tx.Now.Sub(d.ID.Time()))
		tx.Tally(MetricLatency+strconv.Itoa(bits.Len64(uint64(latency.Milliseconds()))), d.Destination, 1)
		tx.Tally(MetricLatencySum, d.Destination, latency.Microseconds())
	}
}

// tallies are the counts since the last heartbeat, which writes them. A crash
// costs the charts a second, and no event.
type tallies struct {
	mu     sync.Mutex
	totals map[Tally]int64
	// sinceStart is never cleared.
	sinceStart map[Tally]int64
}

// Totals returns what this node has counted since it started. It needs no database.
func (s *Store) Totals() map[Tally]int64 {
	t := &s.tallies
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.sinceStart)
}

var (
	addTallies = db.Insert("tallies", `span bigint, start bigint, metric text, name text, total bigint`,
		`ON CONFLICT (span, start, metric, name) DO UPDATE SET total = tallies.total + excluded.total`)
	noteAccepted = db.Insert("sources", `name text, last_accepted_at bigint, rejected bigint, rejected_bytes bigint, rejected_dropped bigint`,
		`ON CONFLICT (name) DO UPDATE SET last_accepted_at = excluded.last_accepted_at`)
)

func (t *tallies) add(counts map[Tally]int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.totals == nil {
		t.totals, t.sinceStart = map[Tally]int64{}, map[Tally]int64{}
	}
	for tally, n := range counts {
		t.totals[tally] += n
		t.sinceStart[tally] += n
	}
}

func (t *tallies) write(tx *Tx) {
	t.mu.Lock()
	totals := maps.Clone(t.totals)
	t.mu.Unlock()
	var rows, sources []any
	// Writing rows in a fixed order keeps two nodes from deadlocking.
	for _, tally := range slices.SortedFunc(maps.Keys(totals), func(a, b Tally) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Metric, b.Metric)) }) {
		total := totals[tally]
		for _, span := range TallySpans {
			rows = append(rows, int64(span.Seconds()), Micros(tx.Now.Truncate(span)), tally.Metric, tally.Name, total)
		}
		if tally.Metric == MetricAccepted {
			sources = append(sources, tally.Name, Micros(tx.Now), int64(0), int64(0), int64(0))
		}
	}
	tx.atCommit(func() {
		tx.sql.Write(noteAccepted, sources, nil)
		tx.sql.Write(addTallies, rows, nil)
	})
	tx.AfterCommit(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		for tally, written := range totals {
			if t.totals[tally] -= written; t.totals[tally] == 0 {
				delete(t.totals, tally)
			}
		}
	})
}
