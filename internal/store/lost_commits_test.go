package store_test

import (
	"database/sql"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/store"
	"relay/internal/testenv"
	"relay/internal/testenv/dbproxy"
	"relay/internal/testenv/storetest"
	"relay/internal/webhook"
)

// proxiedNode reaches PostgreSQL through a link that the test can cut. River does not run, so every commit is the committer's.
type proxiedNode struct {
	*node
	link   *dbproxy.Proxy
	direct *sql.DB
}

func startProxiedNode(t *testing.T) proxiedNode {
	dsn := testenv.Postgres(t)
	link := dbproxy.New(t, dsn)
	return proxiedNode{&node{Store: storetest.Open(t, link.DSN, store.Config{}).Store, t: t}, link, testenv.SQL(t, dsn)}
}

// countDirectly does not use the link, and may be called while that is held up.
func (n proxiedNode) countDirectly(rows string) (count int) {
	assert.NoError(n.t, n.direct.QueryRow(`SELECT count(*) FROM `+rows).Scan(&count))
	return count
}

// loseAnswer cuts the link once a commit has left that many requests stored, so that the node never hears of the commit.
// It calls meanwhile first.
func (n proxiedNode) loseAnswer(requests int, meanwhile func()) {
	n.link.Intercept("COMMIT", func() bool {
		if n.countDirectly("requests") != requests {
			n.loseAnswer(requests, meanwhile) // that was a heartbeat
			return true
		}
		meanwhile()
		return false
	})
}

// failOver leaves the database like a standby that has received none of the requests.
func (n proxiedNode) failOver() {
	_, err := n.direct.Exec(`DELETE FROM duplicates; DELETE FROM claims; DELETE FROM events; DELETE FROM requests`)
	assert.NoError(n.t, err)
}

func (n proxiedNode) requireStoredWhole(req *webhook.Request) {
	require.Equal(n.t, webhook.Accepted, req.Status)
	stored, err := store.ReadArchive(n.Store).Request(n.t.Context(), req.ID)
	require.NoError(n.t, err)
	require.NotNil(n.t, stored, "the request was acknowledged, but is not stored")
	require.Equal(n.t, req.Body, stored.Body)
	require.EqualValues(n.t, len(req.Body), stored.Size)
}

func TestARequestThatAFailoverLosesIsStoredAgain(t *testing.T) {
	t.Parallel()
	n := startProxiedNode(t)
	// The first try stores the request, the second finds it stored, and the third meets the standby.
	var failedOver atomic.Bool
	n.loseAnswer(1, func() {
		n.loseAnswer(1, func() {
			n.failOver()
			failedOver.Store(true)
		})
	})
	req := n.receive(plan("1"))
	require.True(t, failedOver.Load())
	n.requireStoredWhole(req)
}

// A duplicate of an erased event is stored without its payload, which a later try may need after all.
func TestADuplicateThatIsNewAfterAFailoverKeepsItsPayload(t *testing.T) {
	t.Parallel()
	n := startProxiedNode(t)
	n.receive(plan("1"))
	_, err := n.direct.ExecContext(t.Context(), `UPDATE claims SET erased = true`)
	require.NoError(t, err)
	n.loseAnswer(2, func() {
		assert.Equal(t, 1, n.countDirectly(`requests WHERE body IS NULL`))
		n.failOver()
	})
	n.requireStoredWhole(n.receive(plan("1")))
}

func TestTheCommitterSurvivesALinkThatBreaksWhileItLocks(t *testing.T) {
	t.Parallel()
	n := startProxiedNode(t)
	n.pause("locked-destination", true)
	require.NoError(t, store.Beat(n.Store, t.Context()))
	resume := store.HoldCommitter(n.Store)
	n.pause("locked-destination", false) // the committer must now lock the destination and read it again
	cut := n.link.InterceptData([]byte("locked-destination"), func() bool { return false })
	resume()
	<-cut
	n.requireStoredWhole(n.receive(plan("1", to("locked-destination", nil))))
}

func TestANodeKeepsItsNewRangeOfIDsIfAReadFailsAfterItHasJoined(t *testing.T) {
	t.Parallel()
	n := startProxiedNode(t)
	require.NoError(t, n.DB().Read.Close()) // the writers have connections of their own
	resume := store.HoldCommitter(n.Store)
	_, err := n.direct.ExecContext(t.Context(), `UPDATE id_ranges SET node = 0; DELETE FROM nodes`)
	resume()
	require.NoError(t, err)

	_ = store.Beat(n.Store, t.Context()) // this heartbeat or an earlier one joins again, and gets the read's error
	assert.NoError(t, n.Receive(t.Context(), request(), nil))
	require.Equal(t, 1, n.countDirectly(`id_ranges WHERE node <> 0`))
}
