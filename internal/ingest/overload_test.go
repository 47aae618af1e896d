package ingest

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const largest = 25 << 20

func takingLargeBodies(wait time.Duration) func(*handler) {
	return func(h *handler) {
		h.MaxBody, h.budget = largest, newBudget(largest)
		h.budget.wait = wait
	}
}

func (n *node) awaitUsed(bytes int64) {
	n.t.Helper()
	require.Eventually(n.t, func() bool { return n.budget.used.Load() == bytes }, patience, time.Millisecond)
}

func TestBudgetFitsTwoOfTheLargestAndLeavesRoomForSmallOnes(t *testing.T) {
	t.Parallel()
	for _, maxBody := range []int64{largest, 100<<20 + 3, 1 << 30} {
		b := newBudget(maxBody)
		require.True(t, b.take(maxBody+1))
		require.True(t, b.take(maxBody+1))
		require.False(t, b.take(maxBody))
		for b.take(1 << 20) {
		}
		require.True(t, b.take(64<<10))
		require.Less(t, b.used.Load(), b.size)
	}
}

func TestDeclaringALengthTakesNoRoom(t *testing.T) {
	t.Parallel()
	n := start(t, takingLargeBodies(0))
	for range 50 {
		n.begin(largest, 100)
	}
	require.Equal(t, http.StatusOK, n.replyOn(n.begin(largest, largest)).status)
}

func TestBeyondTheBudgetLargeBodiesGet503AndOrdinaryOnesPass(t *testing.T) {
	t.Parallel()
	n := start(t, takingLargeBodies(0))
	busy := share{budget: n.budget}
	require.NoError(t, busy.resize(2*largest))
	defer busy.release()

	for _, got := range []reply{
		n.replyOn(n.begin(largest, firstBuffer)),
		n.send("POST", "/hooks/open", chunked(strings.Repeat("a", 1<<20))),
		n.post("/hooks/open", gzipped(strings.Repeat("a", 1<<20)), "Content-Encoding", "gzip"),
	} {
		require.Equal(t, http.StatusServiceUnavailable, got.status)
		require.Equal(t, "5", got.header.Get("Retry-After"))
	}
	for _, req := range n.stored() {
		require.Contains(t, req.Reason, "overloaded")
	}

	ordinary := strings.Repeat("a", 30<<10)
	require.Equal(t, http.StatusOK, n.post("/hooks/open", ordinary).status)
	require.Equal(t, http.StatusOK, n.send("POST", "/hooks/open", chunked(ordinary)).status)
	require.Equal(t, http.StatusOK, n.post("/hooks/open", gzipped(ordinary), "Content-Encoding", "gzip").status)
}

func TestStalledSenderLosesItsRoomToOneThatWaits(t *testing.T) {
	t.Parallel()
	n := start(t, takingLargeBodies(patience))
	busy := share{budget: n.budget}
	require.NoError(t, busy.resize(largest))
	defer busy.release()
	stalled := n.begin(largest, 2*firstBuffer)
	n.awaitUsed(2 * largest)

	require.Equal(t, http.StatusOK, n.post("/hooks/open", strings.Repeat("a", 4<<20)).status)
	got := n.replyOn(stalled)
	require.Equal(t, http.StatusServiceUnavailable, got.status)
	require.Contains(t, got.body, "too slowly")
}

func TestSlowSenderIsLeftAloneWhileNobodyWaits(t *testing.T) {
	t.Parallel()
	n := start(t)
	slow := n.begin(3*firstBuffer, 2*firstBuffer)
	n.awaitUsed(3 * firstBuffer)
	time.Sleep(2 * paceInterval)
	_, err := slow.Write(make([]byte, firstBuffer))
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, n.replyOn(slow).status)
}

func TestHugeHeadersAreRefused(t *testing.T) {
	t.Parallel()
	n := start(t)
	require.Equal(t, http.StatusRequestHeaderFieldsTooLarge, n.post("/hooks/open", "{}", "X-Big", strings.Repeat("a", 2*maxHeaderBytes)).status)
}
