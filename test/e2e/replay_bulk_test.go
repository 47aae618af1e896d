package e2e

import (
	"bytes"
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/replay"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

const (
	bulkSize   = 1200
	bulkSource = "sources: {shop: {verify: none, id: .id, split: '.[]'}}\ndestinations: {a: {url: $A, concurrency: 8}}\n"
	bulkRules  = bulkSource + "rules: [{name: all, source: shop, to: a, retries: 0}]"
	// slowRules take a while over each event, so that a replay is still selecting when something happens to it.
	slowRules = bulkSource + "rules: [{name: all, source: shop, to: a, retries: 0, transform: '{sum: (reduce range(2000) as $n (0; . + $n))}'}]"
)

// failBulk leaves bulkSize failed deliveries, and a service that works again.
func (r replaying) failBulk() {
	r.a.AnswerWith(http.StatusBadRequest)
	r.batch(bulkSize)
	r.a.Await(bulkSize)
	relaytest.Until(r.t, "all to fail", func() bool { return r.total("failed") == bulkSize })
	r.a.AnswerWith(http.StatusOK)
}

func (r replaying) total(status string) int {
	return len(relaytest.List[struct{}](r.Relay, "deliveries", "--status", status, "--limit", "0"))
}

// requireEachChangedOnce allows for attempts that a kill cut short, which repeat their key.
func (r replaying) requireEachChangedOnce() {
	require.Len(r.t, hitsByKey(r.a.Hits()), 2*bulkSize)
	require.Equal(r.t, bulkSize, r.total("delivered"))
	require.Equal(r.t, bulkSize, r.total("discarded"))
}

func TestBulkReplaySurvivesAKill(t *testing.T) {
	eachReplaying(t, bulkRules, func(t *testing.T, r replaying) {
		r.failBulk()
		r.edit(slowRules)
		job := r.act("replay", "--current-rules", "--detach")
		r.a.Await(bulkSize + 1)
		r.Kill()
		r.Restart()
		job = r.await(job, replay.Done)
		require.Equal(t, replay.Counts{replay.Changed: bulkSize}, job.Counts)
		require.Equal(t, replay.Ended{Delivered: bulkSize}, job.Ended)
		r.requireEachChangedOnce()
	})
}

func TestBulkReplayOnTwoNodesAtOnceAndOneIsLost(t *testing.T) {
	t.Parallel()
	r := startReplaying(t, testenv.Postgres(t), bulkRules)
	r.failBulk()
	r.edit(slowRules)
	other := r
	other.Relay = relaytest.Start(t, relaytest.Options{DB: r.dsn, Rules: r.withURLs(slowRules)})
	first, second := r.act("replay", "--current-rules", "--detach"), other.act("replay", "--current-rules", "--detach")
	r.a.Await(bulkSize + 300)
	other.Kill()
	first, second = r.await(first, replay.Done), r.await(second, replay.Done)
	require.EqualValues(t, bulkSize, first.Counts[replay.Changed]+second.Counts[replay.Changed])
	r.requireEachChangedOnce()
}

func TestCancellingTakesBackWhatWasNotSent(t *testing.T) {
	eachReplaying(t, bulkRules, func(t *testing.T, r replaying) {
		r.failBulk()
		reason := r.Deliveries()[0].Reason
		release := make(chan struct{})
		r.a.Handle(func(_ http.ResponseWriter, req *http.Request) {
			select {
			case <-release:
			case <-req.Context().Done():
			}
		})

		var problems bytes.Buffer
		command := r.Command("replay", "--failed", "--yes")
		command.Stderr = &problems
		require.NoError(t, command.Start())
		r.a.Await(bulkSize + 8)
		job := r.await(relaytest.List[replay.Job](r.Relay, "jobs")[0], replay.Sending)
		require.EqualValues(t, bulkSize, job.Queued)
		require.Zero(t, job.Ended.Total(), "being queued is no progress")
		require.NoError(t, command.Process.Signal(os.Interrupt))
		require.Error(t, command.Wait())
		require.Contains(t, problems.String(), "relay cancel "+job.ID)

		cancel := r.Command("cancel", job.ID)
		require.NoError(t, cancel.Start())
		relaytest.Until(t, "all but those under way to be taken back", func() bool { return r.total("pending") == 8 })
		close(release)
		require.NoError(t, cancel.Wait())
		require.Equal(t, replay.Ended{Delivered: 8, Cancelled: bulkSize - 8}, r.await(job, replay.Cancelled).Ended)
		require.Len(t, r.a.Hits(), bulkSize+8)
		require.Equal(t, bulkSize-8, r.total("failed"))
		require.Equal(t, reason, r.Deliveries("--status", "failed")[0].Reason)
	})
}

func TestBulkReplayYieldsToLiveEvents(t *testing.T) {
	eachReplaying(t, bulkRules, func(t *testing.T, r replaying) {
		r.failBulk()
		r.Run("pause", "a")
		job := r.act("replay", "--failed")
		require.Equal(t, replay.Waiting, job.State)
		require.Empty(t, r.finish("replay", "--failed").Counts, "nothing pending is doubled")
		r.shop(`[{"id":"live"}]`)
		r.Run("resume", "a")
		require.Equal(t, replay.Ended{Delivered: bulkSize}, r.await(job, replay.Done).Ended)
		require.Contains(t, hitBodies(r.a.Hits()[bulkSize:bulkSize+bulkSize/2]), `{"id":"live"}`)
	})
}

func TestCancelledChangesAreNotOwedAndCanBeRunAgain(t *testing.T) {
	eachReplaying(t, shopToAB+"rules: [{name: all, source: shop, to: a}]", func(t *testing.T, r replaying) {
		r.shop(`{"id":1}`)
		r.AwaitDeliveries("delivered", 1)
		r.edit(shopToAB + "rules: [{name: all, source: shop, to: a, transform: '[.id]'}]")
		r.Run("pause", "a")
		r.Run("cancel", r.act("replay", "--current-rules", "--include-delivered").ID)
		r.Run("resume", "a")
		require.Empty(t, r.finish("replay", "--failed").Counts)
		require.Equal(t, replay.Counts{replay.LeftAccepted: 1}, r.finish("replay", "--current-rules").Counts)
		r.finish("replay", "--current-rules", "--include-delivered")
		require.Equal(t, []string{`{"id":1}`, `[1]`}, hitBodies(r.a.Hits()))
	})
}
