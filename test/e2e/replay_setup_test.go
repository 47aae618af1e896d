package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/replay"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

// replaying is a relay with two services, which its rules call $A and $B.
type replaying struct {
	*relaytest.Relay
	t    *testing.T
	dsn  string
	a, b *relaytest.Service
}

const shopSource = "sources: {shop: {verify: none, id: .id}}\n"

const shopToAB = shopSource + "destinations: {a: {url: $A}, b: {url: $B}}\n"

func eachReplaying(t *testing.T, rules string, test func(*testing.T, replaying)) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) { test(t, startReplaying(t, dsn, rules)) })
}

func startReplaying(t *testing.T, dsn, rules string) replaying {
	r := replaying{t: t, dsn: dsn, a: relaytest.NewService(t), b: relaytest.NewService(t)}
	r.Relay = relaytest.Start(t, relaytest.Options{DB: dsn, Rules: r.withURLs(rules)})
	return r
}

func (r replaying) withURLs(rules string) string {
	return strings.NewReplacer("$A", r.a.URL, "$B", r.b.URL).Replace(rules)
}

func (r replaying) edit(rules string) { r.Reload(r.withURLs(rules)) }

// shop posts an event, and returns its request's ID.
func (r replaying) shop(body string) string {
	r.t.Helper()
	answer := r.Post("/hooks/shop", nil, []byte(body))
	require.Equal(r.t, http.StatusOK, answer.Code, "%s", answer.Body)
	return answer.ID
}

// batch posts count events at once, to a source that splits.
func (r replaying) batch(count int) {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(`{"id":"e%d"}`, i)
	}
	r.shop("[" + strings.Join(items, ",") + "]")
}

// act runs an action, and returns its job as the command last saw it.
func (r replaying) act(args ...string) replay.Job {
	r.t.Helper()
	return relaytest.List[replay.Job](r.Relay, append(args, "--yes")...)[0]
}

// finish is act, followed until the job is done.
func (r replaying) finish(args ...string) replay.Job {
	r.t.Helper()
	return r.await(r.act(args...), replay.Done)
}

func (r replaying) await(job replay.Job, state replay.State) replay.Job {
	r.t.Helper()
	relaytest.Until(r.t, "the job to be "+string(state), func() bool {
		for _, listed := range relaytest.List[replay.Job](r.Relay, "jobs") {
			if listed.ID == job.ID {
				job = listed
			}
		}
		return job.State == state
	})
	return job
}

func hitBodies(hits []relaytest.Hit) (bodies []string) {
	for _, hit := range hits {
		bodies = append(bodies, string(hit.Body))
	}
	return bodies
}

func hitsByKey(hits []relaytest.Hit) map[string]int {
	counts := map[string]int{}
	for _, hit := range hits {
		counts[hit.Key()]++
	}
	return counts
}
