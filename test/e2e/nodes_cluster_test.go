package e2e

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

// startNodes starts relays at the same moment.
func startNodes(t *testing.T, count int, options relaytest.Options) []*relaytest.Relay {
	nodes := make([]*relaytest.Relay, count)
	var starting sync.WaitGroup
	for i := range nodes {
		starting.Go(func() { nodes[i] = relaytest.Start(t, options) })
	}
	starting.Wait()
	require.NotContains(t, nodes, (*relaytest.Relay)(nil))
	return nodes
}

func TestNodesStartAtOnceAndShareTheirClaims(t *testing.T) {
	t.Parallel()
	service := relaytest.NewService(t)
	nodes := startNodes(t, 4, relaytest.Options{DB: testenv.Postgres(t), Rules: numberedRules(service, "", "")})
	assert.Len(t, nodesSeenBy(nodes[0]), 4)

	const events = 20
	var accepted atomic.Int64
	var posting sync.WaitGroup
	for _, node := range nodes {
		posting.Go(func() {
			for n := range events {
				if postNumber(node, n).Status == "accepted" {
					accepted.Add(1)
				}
			}
		})
	}
	posting.Wait()
	assert.EqualValues(t, events, accepted.Load())
	nodes[0].AwaitDeliveries("delivered", events)
	assert.Len(t, service.Hits(), events)
}

func TestConcurrencyHoldsAcrossNodes(t *testing.T) {
	t.Parallel()
	service := relaytest.NewService(t)
	var open, tooMany atomic.Int64
	release := make(chan struct{})
	service.Handle(func(http.ResponseWriter, *http.Request) {
		if open.Add(1) > 3 {
			tooMany.Add(1)
		}
		defer open.Add(-1)
		select {
		case <-release:
			time.Sleep(5 * time.Millisecond)
		case <-t.Context().Done():
		}
	})
	nodes := startNodes(t, 2, relaytest.Options{DB: testenv.Postgres(t), Rules: numberedRules(service, "concurrency: 3", "")})
	for n := range 40 {
		acceptNumber(t, nodes[n%2], n)
	}
	assert.Len(t, service.Await(3), 3)
	close(release)
	nodes[0].AwaitDeliveries("delivered", 40)
	assert.Zero(t, tooMany.Load())
}

func TestRateHoldsAcrossNodes(t *testing.T) {
	t.Parallel()
	service := relaytest.NewService(t)
	nodes := startNodes(t, 2, relaytest.Options{DB: testenv.Postgres(t), Rules: numberedRules(service, "rate: 10/s", "")})
	began := time.Now()
	for n := range 21 {
		acceptNumber(t, nodes[n%2], n)
	}
	// A slow machine only makes this longer. Each node at its own rate would take half.
	assert.Greater(t, service.Await(21)[20].At.Sub(began), 1900*time.Millisecond)
}

func TestOrderHoldsAcrossNodesAndRetries(t *testing.T) {
	t.Parallel()
	service := relaytest.NewService(t)
	service.Handle(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Relay-Attempt") == "1" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	nodes := startNodes(t, 2, relaytest.Options{DB: testenv.Postgres(t), Rules: numberedRules(service, "", `order: {key: '"one"'}, backoff: [20ms]`)})
	var want []int
	for n := 1; n <= 20; n++ {
		acceptNumber(t, nodes[n%2], n)
		want = append(want, n, n)
	}
	assert.Equal(t, want, numbersOf(service.Await(len(want))))
}

func TestRollingDeployWithDifferingRulesFailsNoDelivery(t *testing.T) {
	t.Parallel()
	service, dsn := relaytest.NewService(t), testenv.Postgres(t)
	oldRules := numberedRules(service, "concurrency: 2", "retries: 0")
	// Neither node knows the other's rule or destination.
	newRules := strings.NewReplacer("{service:", "{renamed:", "to: service", "to: renamed", "name: all", "name: every").Replace(oldRules)
	older := relaytest.Start(t, relaytest.Options{DB: dsn, Rules: oldRules})
	newer := relaytest.Start(t, relaytest.Options{DB: dsn, Rules: newRules})
	nodes := nodesSeenBy(older)
	assert.NotEqual(t, nodes[0].RulesHash, nodes[1].RulesHash)

	var posting sync.WaitGroup
	for i, node := range []*relaytest.Relay{older, newer} {
		posting.Go(func() {
			for n := range 50 {
				assert.Equal(t, "accepted", postNumber(node, 2*n+i).Status)
			}
		})
	}
	posting.Wait()
	newer.AwaitDeliveries("delivered", 100)
	older.Stop()
	acceptNumber(t, newer, 100)
	for _, delivery := range newer.AwaitDeliveries("delivered", 101) {
		assert.Equal(t, 1, delivery.Attempts)
	}
	assert.Len(t, service.Hits(), 101)
}
