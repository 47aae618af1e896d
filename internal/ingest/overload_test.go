package ingest

import (
	"bytes"
	"compress/gzip"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const largest = 25 << 20

func takingLargeBodies(wait time.Duration) func(*handler) {
	return func(h *handler) { h.MaxBody, h.budget.wait = largest, wait }
}

func TestLargeClaimsLeaveRoomForSmallOnes(t *testing.T) {
	t.Parallel()
	var b budget
	claim := func(n int64) bool { return (&share{budget: &b}).resize(n) == nil }
	require.True(t, claim(1<<30))
	require.False(t, claim(largest))
	for claim(1 << 20) {
	}
	require.True(t, claim(64<<10))
	require.Less(t, b.used.Load(), int64(sharedBytes))
}

func TestRequestsThatEachHoldAPartDoNotStarveEachOther(t *testing.T) {
	t.Parallel()
	b := budget{wait: patience}
	shares := make([]share, 8)
	for i := range shares {
		shares[i].budget = &b
		require.NoError(t, shares[i].resize(2<<20))
	}
	var growing sync.WaitGroup
	for i := range shares {
		growing.Go(func() {
			assert.NoError(t, shares[i].resize(largest))
			shares[i].release()
		})
	}
	growing.Wait()
	require.Zero(t, b.used.Load())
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
	require.NoError(t, busy.resize(largest))
	defer busy.release()

	for _, got := range []reply{
		n.replyOn(n.begin(largest, firstBuffer)),
		n.send("POST", "/hooks/open", chunked(strings.Repeat("a", 1<<20))),
		n.post("/hooks/open", gzipped(strings.Repeat("a", 1<<20)), "Content-Encoding", "gzip"),
	} {
		require.Equal(t, http.StatusServiceUnavailable, got.status)
		require.Equal(t, "5", got.header.Get("Retry-After"))
	}
	require.Empty(t, n.stored(), "they would use up the room for rejected requests")

	ordinary := strings.Repeat("a", 30<<10)
	require.Equal(t, http.StatusOK, n.post("/hooks/open", ordinary).status)
	require.Equal(t, http.StatusOK, n.send("POST", "/hooks/open", chunked(ordinary)).status)
	require.Equal(t, http.StatusOK, n.post("/hooks/open", gzipped(ordinary), "Content-Encoding", "gzip").status)
}

func TestStalledSenderLosesItsRoomToOneThatWaits(t *testing.T) {
	t.Parallel()
	n := start(t, takingLargeBodies(patience))
	stalled := n.begin(largest, 2*firstBuffer)
	require.Eventually(t, n.budget.extraTaken.Load, patience, time.Millisecond)

	require.Equal(t, http.StatusOK, n.post("/hooks/open", strings.Repeat("a", 20<<20)).status)
	got := n.replyOn(stalled)
	require.Equal(t, http.StatusServiceUnavailable, got.status)
	require.Contains(t, got.body, "too slowly")
	require.Len(t, n.stored(), 1)
}

func TestSlowSenderIsLeftAloneWhileNobodyWaits(t *testing.T) {
	t.Parallel()
	n := start(t)
	slow := n.begin(3*firstBuffer, 2*firstBuffer)
	require.Eventually(t, func() bool { return n.budget.used.Load() > 0 }, patience, time.Millisecond)
	time.Sleep(2 * paceInterval)
	_, err := slow.Write(make([]byte, firstBuffer))
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, n.replyOn(slow).status)
}

func TestLargestBodyFitsWithItsDecompressedForm(t *testing.T) {
	t.Parallel()
	n := start(t, takingLargeBodies(0))
	var packed bytes.Buffer
	w, err := gzip.NewWriterLevel(&packed, gzip.NoCompression)
	require.NoError(t, err)
	_, _ = w.Write(make([]byte, largest-1<<20))
	require.NoError(t, w.Close())
	require.Equal(t, http.StatusOK, n.send("POST", "/h/"+token, &packed, "Content-Encoding", "gzip").status)
}

func TestHugeHeadersAreRefused(t *testing.T) {
	t.Parallel()
	n := start(t)
	require.Equal(t, http.StatusRequestHeaderFieldsTooLarge, n.post("/hooks/open", "{}", "X-Big", strings.Repeat("a", 2*maxHeaderBytes)).status)
}
