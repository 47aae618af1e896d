package store_test

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/stretchr/testify/require"

	"relay/internal/db"
	"relay/internal/encryption"
	"relay/internal/jobs"
	"relay/internal/store"
	"relay/internal/testenv/relaytest"
	"relay/internal/testenv/storetest"
	"relay/internal/webhook"
)

// node is a real store and a real River, with a function in place of HTTP.
type node struct {
	*store.Store
	t      *testing.T
	config nodeConfig
	stop   func()
}

type nodeConfig struct {
	limits map[string]store.Limits
	// attempt returns nil for an attempt that was cut short.
	attempt func(context.Context, *webhook.Message) *store.Outcome
	probe   time.Duration
	keys    encryption.Keys
}

func startNode(t *testing.T, dsn string, config nodeConfig) *node {
	t.Helper()
	opened := storetest.Open(t, dsn, store.Config{Keys: config.keys, Limits: func(name string) (store.Limits, bool) {
		limits, ok := config.limits[name]
		limits.ProbeInterval = config.probe
		return limits, ok
	}})
	n := &node{Store: opened.Store, t: t, config: config, stop: opened.Stop}
	jobs.AddWorker(n.Jobs(), river.WorkFunc(n.retry))
	opened.StartJobs()
	opened.Start(n.work)
	return n
}

func (n *node) work(ctx context.Context, leases []store.Lease) {
	messages, err := n.Messages(context.Background(), leases)
	for ; err != nil && ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		messages, err = n.Messages(context.Background(), leases)
	}
	var attempts sync.WaitGroup
	for i, message := range messages {
		attempts.Go(func() {
			outcome := &store.Outcome{}
			if message.Message != nil && message.Delivery.Status == webhook.Pending {
				outcome = cmp.Or(n.config.attempt(ctx, message.Message), outcome)
			}
			if outcome.Lease = leases[i]; outcome.Early && outcome.Status == webhook.Failed {
				outcome.Status = webhook.Pending
			}
			for n.Finish(context.Background(), outcome) != nil && ctx.Err() == nil {
				time.Sleep(10 * time.Millisecond)
			}
		})
	}
	attempts.Wait()
}

// retry makes one attempt for each job, so that every failure makes a new one.
func (n *node) retry(ctx context.Context, job *river.Job[jobs.Deliver]) error {
	switch answer, err := n.AskForSlot(ctx, job.ID, job.Args, 20*time.Millisecond); {
	case err != nil || answer.Verdict == store.RetryLater:
		return river.JobSnooze(answer.Wait)
	case answer.Verdict == store.RetryNow:
		n.work(ctx, []store.Lease{answer.Lease})
	}
	return nil
}

func success() *store.Outcome {
	return &store.Outcome{Attempt: &webhook.Attempt{StartedAt: time.Now(), StatusCode: 200}, Status: webhook.Delivered}
}

func failure(code int, wait time.Duration) *store.Outcome {
	return &store.Outcome{
		Attempt: &webhook.Attempt{StartedAt: time.Now(), StatusCode: code, Problem: http.StatusText(code)},
		Status:  webhook.Pending, Reason: http.StatusText(code), Wait: wait, Unreachable: code == http.StatusServiceUnavailable,
	}
}

func to(destination string, order *webhook.Order) webhook.Planned {
	return webhook.Planned{Rule: "rule", Destination: destination, Status: webhook.Pending, Order: order}
}

func plan(id string, deliveries ...webhook.Planned) webhook.Plan {
	return webhook.Plan{Event: webhook.Event{Source: "source", EventID: id}, Dedupe: time.Hour, Deliveries: deliveries}
}

func request() *webhook.Request {
	return &webhook.Request{Source: "source", Status: webhook.Accepted, ReceivedAt: time.Now(), Method: http.MethodPost, Body: []byte(`{}`)}
}

func (n *node) receive(plans ...webhook.Plan) *webhook.Request {
	n.t.Helper()
	req := request()
	require.NoError(n.t, n.Receive(context.Background(), req, plans))
	return req
}

// all returns every delivery, oldest first.
func (n *node) all() []webhook.Delivery {
	var all []webhook.Delivery
	require.NoError(n.t, db.Each(context.Background(), n.DB().Read, func(row db.Row) error {
		var d webhook.Delivery
		err := row.Scan(n.Codec().DeliveryFields(&d)...)
		all = append(all, d)
		return err
	}, `SELECT `+store.DeliveryColumns+` FROM deliveries d`+store.JoinPending+`ORDER BY d.id`))
	return all
}

func (n *node) count(query string) (total int) {
	require.NoError(n.t, n.DB().Read.QueryRow(`SELECT count(*) FROM `+query).Scan(&total))
	return total
}

func (n *node) delivered() int {
	return n.count(`deliveries d WHERE ending = 'delivered' AND NOT ` + store.IsPending("d"))
}

func (n *node) state(destination string) store.Destination {
	all, err := n.Destinations(context.Background())
	require.NoError(n.t, err)
	return all[destination]
}

func (n *node) change(id webhook.ID, apply func(*store.Tx, *store.Delivery)) {
	require.NoError(n.t, n.Write(context.Background(), func(tx *store.Tx) error {
		found, err := tx.Deliveries([]webhook.ID{id})
		for _, d := range found {
			apply(tx, d)
		}
		return err
	}))
}

func (n *node) pause(destination string, paused bool) {
	require.NoError(n.t, n.Pause(context.Background(), destination, paused))
}

func (n *node) awaitIdle() {
	n.t.Helper()
	relaytest.Until(n.t, "every delivery to end", func() bool { return n.count("pending") == 0 })
}

// journal records the events that attempts carried.
type journal struct {
	mu     sync.Mutex
	events []string
	times  []time.Time
}

func (j *journal) note(p *webhook.Message) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.events, j.times = append(j.events, p.Event.EventID), append(j.times, time.Now())
}

func (j *journal) accept(_ context.Context, p *webhook.Message) *store.Outcome {
	j.note(p)
	return success()
}

func (j *journal) seen() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return append([]string(nil), j.events...)
}

func oneDestination(limits store.Limits) map[string]store.Limits {
	return map[string]store.Limits{"a": limits}
}
