// Package chaos drives the built binary under load, through faults drawn from
// a seed, and checks that no acknowledged event is lost. docs/reference/fault-suite.md has the method.
package chaos

import (
	"flag"
	"math/rand/v2"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/testenv/relaytest"
)

var (
	seed      = flag.Uint64("seed", 1, "decides the payloads, and the order and length of the faults")
	minEvents = flag.Int("events", 2000, "least number of events on each database")
	minFaults = flag.Int("faults", 0, "least number of faults on each database; every kind comes once in any case")
	only      = flag.String("only", "", "regular expression for the kinds of fault to deal")
)

func TestMain(m *testing.M) { relaytest.Main(m) }

func TestChaos(t *testing.T) {
	t.Run("sqlite", func(t *testing.T) { survive(t, onSQLite, nodeFaults) })
	t.Run("postgres", func(t *testing.T) { survive(t, onPostgres, append(postgresFaults, nodeFaults...)) })
}

func survive(t *testing.T, build func(*cluster), kinds []faultKind) {
	t.Parallel()
	kinds = slices.DeleteFunc(slices.Clone(kinds), func(kind faultKind) bool { return !regexp.MustCompile(*only).MatchString(kind.name) })
	require.NotEmpty(t, kinds, "no kind of fault matches -only")
	began := time.Now()
	c := newCluster(t, build)
	faults := max(*minFaults, len(kinds))
	// An interrupt must end the test in order, or the disk would stay mounted.
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The faults are spread evenly over the events, at a rate that leaves about a second between them.
	share := int64(*minEvents/faults + 1)
	load := startLoad(ctx, c.nodes, max(200, float64(share)))
	c.load = load

	dealt := map[string]int{}
	var deck []int
	for n := range faults {
		if len(deck) == 0 {
			deck = c.random.Perm(len(kinds))
		}
		kind := kinds[deck[0]]
		deck = deck[1:]
		load.await(t, int64(n)*share+c.random.Int64N(share))
		t.Logf("%4.0fs  %7d events  fault %d: %s", time.Since(began).Seconds(), load.acknowledged.Load(), n+1, kind.name)
		kind.strike(c)
		dealt[kind.name]++
	}
	load.await(t, int64(*minEvents))
	sent := load.finish()
	c.awaitIdle(sent)
	c.checkMemory(c.nodes...)

	verdict := c.ledger.check(sent)
	t.Logf("seed %d: %d events acknowledged (%d posts had to be repeated), %d faults, %s", *seed,
		load.acknowledged.Load(), load.repeated.Load(), faults, time.Since(began).Round(time.Second))
	t.Logf("faults: %v; the full disk was %s; peak memory %d MiB", dealt, c.disk, c.peakMemory)
	t.Logf("checker: %+v", verdict)
	assert.LessOrEqual(t, c.peakMemory, int64(memoryCap), "MiB resident")
	assert.Zero(t, c.cutByRestarts.Load(), "posts that were refused or cut during a SIGTERM and restart")
	assert.Zero(t, load.refused.Load(), "answers other than 200 and 503")
	require.Zero(t, verdict.violations)
}

// between draws a length of time.
func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}
