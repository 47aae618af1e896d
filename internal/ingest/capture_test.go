package ingest

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/store"
	"relay/internal/testenv"
	"relay/internal/webhook"
)

func (n *node) catch(lifetime time.Duration, limit int64, period time.Duration) (store.Catch, string) {
	c := store.NewCatch(lifetime, limit, period)
	err := n.Store.AddCatch(n.t.Context(), c)
	require.NoError(n.t, err)
	return c, "/h/" + string(c.Token)
}

func (n *node) catches() []store.Catch {
	all, err := n.Store.Catches(n.t.Context())
	require.NoError(n.t, err)
	return all
}

// hitAtOnce posts to path on the nodes in turn, and counts the answers by status.
func hitAtOnce(hits int, path string, nodes ...*node) map[int]int {
	var mu sync.Mutex
	var senders sync.WaitGroup
	statuses := map[int]int{}
	for i := range hits {
		senders.Go(func() {
			status := nodes[i%len(nodes)].post(path, "{}").status
			mu.Lock()
			defer mu.Unlock()
			statuses[status]++
		})
	}
	senders.Wait()
	return statuses
}

func TestCatchRecordsEveryHit(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		n := startOn(t, dsn)
		c, path := n.catch(0, 600, time.Minute)
		for _, method := range []string{"POST", "POST", "GET", "HEAD", "PROPFIND"} {
			got := n.send(method, path+"/sub?a=1&token=s3cr3t", strings.NewReader("same"), "Referer", path, "X-Gitlab-Token", "s3cr3t")
			require.Equal(t, http.StatusOK, got.status)
			req := n.last()
			require.Equal(t, "captured "+c.Name+" "+method+" /sub a=1 same",
				strings.Join([]string{string(req.Status), req.Source, req.Method, req.Path, req.Query, string(req.Body)}, " "))
			require.NotContains(t, fmt.Sprint(req), string(c.Token))
			require.NotContains(t, fmt.Sprint(req), "s3cr3t")
		}
		require.Equal(t, http.StatusRequestEntityTooLarge, n.post(path, strings.Repeat("a", 1<<20+1)).status)
		require.Contains(t, n.last().Reason, "too large")
		require.EqualValues(t, 6, n.catches()[0].Captures)
		require.Zero(t, n.count("events"))
	})
}

func TestCatchRateHoldsAcrossNodesAndForOneTokenOnly(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		nodes := []*node{startOn(t, dsn)}
		n := nodes[0]
		if n.Store.DB().Shared() {
			nodes = append(nodes, startOn(t, dsn))
		}
		_, path := n.catch(0, 20, time.Hour)
		require.Equal(t, map[int]int{200: 20, 429: 10}, hitAtOnce(30, path, nodes...))
		require.Len(t, n.stored(), 20)
		wait, err := strconv.Atoi(n.post(path, "").header.Get("Retry-After"))
		require.NoError(t, err)
		require.InDelta(t, 3500, wait, 100)

		_, brief := n.catch(0, 1, 50*time.Millisecond)
		require.Equal(t, http.StatusOK, n.post(brief, "").status)
		require.Eventually(t, func() bool { return n.post(brief, "").status == http.StatusOK }, patience, 10*time.Millisecond)
	})
}

func TestCatchExpiresAndIsDeletedWithItsCaptures(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		n := startOn(t, dsn)
		_, expired := n.catch(time.Microsecond, 600, time.Minute)
		require.Equal(t, http.StatusNotFound, n.post(expired, "").status)

		doomed, path := n.catch(time.Hour, 600, time.Minute)
		_, other := n.catch(0, 600, time.Minute)
		require.Len(t, n.catches(), 2, "an expired catch URL without captures is swept")
		require.Equal(t, map[int]int{200: 120}, hitAtOnce(120, path, n))
		n.post(other, "")

		deleted, err := n.Store.DeleteCatch(t.Context(), doomed.Name)
		require.NoError(t, err)
		require.EqualValues(t, 120, deleted)
		require.Equal(t, http.StatusNotFound, n.post(path, "").status)
		require.Len(t, n.stored(), 1)
		_, err = n.Store.DeleteCatch(t.Context(), doomed.Name)
		require.ErrorIs(t, err, store.ErrNoCatch)
	})
}

func TestSourceAdoptsACatchAndItsCaptures(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		n := startOn(t, dsn)
		c, path := n.catch(0, 600, time.Minute)
		require.Equal(t, map[int]int{200: 120}, hitAtOnce(120, path, n))
		for range 2 {
			require.NoError(t, n.Store.AdoptCatches(t.Context(), map[string]webhook.Secret{"shop": c.Token, "hidden": token}))
		}
		require.Empty(t, n.catches())
		require.Zero(t, n.count("catches WHERE token <> ''"))

		require.Equal(t, http.StatusOK, n.post(path, "{}").status, "a node with the old rules still records")
		require.Equal(t, 121, n.count("requests WHERE source = 'shop' AND status = 'captured'"))

		n.load("sources: {shop: {id: none, token: " + string(c.Token) + "}}")
		require.Contains(t, n.post(path, "{}").body, "accepted")
	})
}
