package sinks_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/pull"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
	"relay/internal/testenv/testnet"
)

var events = flag.Int("events", 400, "how many events two agents share")

const pullToken = "pull-token-0123456789"

// puller is a `relay pull` process.
type puller struct {
	command *exec.Cmd
	output  bytes.Buffer
}

func startPuller(t testing.TB, relay *relaytest.Relay, args ...string) *puller {
	p := &puller{command: relay.Command(append([]string{"pull", relay.URL + "/pull/out"}, args...)...)}
	p.command.Env = append(p.command.Env, "RELAY_PULL_TOKEN="+pullToken, "PATH="+os.Getenv("PATH"))
	p.command.Stdout, p.command.Stderr = &p.output, &p.output
	require.NoError(t, p.command.Start())
	t.Cleanup(p.kill)
	return p
}

func (p *puller) kill() { _, _ = p.command.Process.Kill(), p.command.Wait() }

// stop requires a clean exit, and returns all that was printed.
func (p *puller) stop(t *testing.T) string {
	require.NoError(t, p.command.Process.Signal(syscall.SIGTERM))
	require.NoError(t, p.command.Wait(), &p.output)
	return p.output.String()
}

// pulledService is a service with `relay pull` in front of it.
type pulledService struct{ service }

func (pulledService) Keys() string { return "pull: {token: " + pullToken + "}, no_retry: 413" }

func (s pulledService) attach(t testing.TB, relay *relaytest.Relay) {
	startPuller(t, relay, "--to", through(s.proxy))
}

func pullRules(keys string) string {
	return fmt.Sprintf(suiteRules, "pull: {token: "+pullToken+"}, "+keys)
}

func post(t testing.TB, relay *relaytest.Relay, source, body string) {
	assert.Equal(t, http.StatusOK, relay.Post("/hooks/"+source, http.Header{"Content-Type": {"application/json"}}, []byte(body)).Code)
}

func callPull(relay *relaytest.Relay, path, token, body string) relaytest.Answer {
	return relay.Post(path, http.Header{"Authorization": {"Bearer " + token}}, []byte(body))
}

func pullMessages(t testing.TB, relay *relaytest.Relay, body string) []pull.Message {
	answer := callPull(relay, "/pull/out", pullToken, body)
	var got struct{ Messages []pull.Message }
	assert.Equal(t, http.StatusOK, answer.Code)
	assert.NoError(t, json.Unmarshal(answer.Body, &got), "%s", answer.Body)
	return got.Messages
}

// ack returns the leases that were ignored.
func ack(t *testing.T, relay *relaytest.Relay, results ...pull.Result) []string {
	body, _ := json.Marshal(pull.Ack{Results: results})
	answer := callPull(relay, "/pull/out/ack", pullToken, string(body))
	require.Equal(t, http.StatusOK, answer.Code, "%s", answer.Body)
	var acked pull.Acked
	require.NoError(t, json.Unmarshal(answer.Body, &acked))
	return acked.Ignored
}

func TestPullAndAckByHand(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		relay := relaytest.Start(t, relaytest.Options{DB: dsn, Rules: pullRules("timeout: 1h, concurrency: 2, success_when: .ok")})
		require.Empty(t, pullMessages(t, relay, `{"wait":"0s"}`))
		large := `{"id":"b","filler":"` + noise(300<<10) + `"}`
		for _, body := range []string{`{"id":"a","type":"paid"}`, large, `{"id":"c"}`} {
			post(t, relay, "plain", body)
		}
		for _, d := range relay.Deliveries() {
			require.Zero(t, d.Attempts)
			require.Contains(t, d.Reason, "waits for a worker")
		}

		got := pullMessages(t, relay, `{"max":10,"wait":"0s"}`)
		require.Len(t, got, 2, "the destination's concurrency")
		a, b := got[0], got[1]
		require.Equal(t, []any{"a", "paid", "plain", 1, "POST", "", a.ID}, []any{a.EventID, a.Type, a.Source, a.Attempt, a.Method, a.Path, a.Headers.Get("Idempotency-Key")})
		require.Equal(t, large, string(b.Body))

		// A lease belongs to no node.
		relay.Kill()
		relay.Restart()
		require.Empty(t, pullMessages(t, relay, `{"wait":"0s"}`))
		done := pull.Result{Lease: a.Lease, Status: 200, Answer: `{"ok":true}`}
		require.Empty(t, ack(t, relay, done, pull.Result{Lease: b.Lease, Status: 200, Answer: `{"ok":false}`}))
		require.Equal(t, []string{a.Lease}, ack(t, relay, done))

		c, again := pullMessages(t, relay, "")[0], pullMessages(t, relay, "")[0]
		require.Equal(t, []any{"c", b.ID, 2, b.Body}, []any{c.EventID, again.ID, again.Attempt, again.Body})
		require.Equal(t, []string{b.Lease}, ack(t, relay, pull.Result{Lease: b.Lease, Status: 200}, pull.Result{Lease: again.Lease, Status: 410}))
		require.Equal(t, a.ID, relay.AwaitDeliveries("delivered", 1)[0].ID)
		require.Equal(t, b.ID, relay.AwaitDeliveries("failed", 1)[0].ID)
	})
}

func TestAWorkersWordsStayOutOfTheLog(t *testing.T) {
	t.Parallel()
	relay := relaytest.Start(t, relaytest.Options{DB: filepath.Join(t.TempDir(), "relay.db"), Rules: pullRules("timeout: 1h")})
	for i := range 11 {
		post(t, relay, "plain", fmt.Sprintf(`{"id":"%d"}`, i))
	}
	var results []pull.Result
	messages := pullMessages(t, relay, `{"max":11}`)
	for _, m := range messages {
		results = append(results, pull.Result{Lease: m.Lease, Status: http.StatusBadGateway, Problem: "bad card 4242-4242"})
	}
	results[0].Status = http.StatusGone
	ack(t, relay, results...)
	require.Contains(t, relay.Run("show", messages[0].ID), "4242-4242")
	require.Eventually(t, func() bool { return strings.Contains(relay.Log(), "a destination is down") }, time.Minute, 10*time.Millisecond)
	require.Contains(t, relay.Log(), "a delivery failed")
	require.Contains(t, relay.Log(), "an attempt failed")
	require.NotContains(t, relay.Log(), "4242-4242")
}

func TestLeaseThatRunsOutIsAFailedAttempt(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		relay := relaytest.Start(t, relaytest.Options{DB: dsn, Rules: pullRules("timeout: 300ms")})
		post(t, relay, "plain", `{"id":"a"}`)
		first, second := pullMessages(t, relay, "")[0], pullMessages(t, relay, `{"wait":"1m"}`)[0]
		require.Equal(t, []any{first.ID, 2}, []any{second.ID, second.Attempt})
		require.Equal(t, []string{first.Lease}, ack(t, relay, pull.Result{Lease: first.Lease, Status: 200}))
		require.Contains(t, relay.Run("show", first.ID), "lease ran out")
	})
}

func TestPullTokenOpensItsOwnDestinationAndNothingElse(t *testing.T) {
	t.Parallel()
	const otherToken = "other-token-0123456789"
	rules := strings.Replace(pullRules(""), "destinations:", "destinations:\n  other: {pull: {token: "+otherToken+"}}\n  pushed: {url: 'http://127.0.0.1:1'}", 1)
	relay := relaytest.Start(t, relaytest.Options{DB: testenv.SQLite(t), Rules: rules})
	post(t, relay, "plain", `{"id":"a"}`)
	for _, path := range []string{"/pull/out", "/pull/out/ack", "/pull/pushed", "/pull/absent"} {
		for _, token := range []string{"", otherToken, relaytest.Token} {
			require.Equal(t, http.StatusUnauthorized, callPull(relay, path, token, "").Code, path)
		}
	}
	status := relay.Command("status")
	status.Env = append(status.Env, "RELAY_ADMIN_TOKEN="+pullToken)
	require.Error(t, status.Run())

	results := fmt.Sprintf(`{"results":[{"lease":%q,"status":200}]}`, pullMessages(t, relay, "")[0].Lease)
	require.Contains(t, string(callPull(relay, "/pull/other/ack", otherToken, results).Body), `"ignored":["`)
	require.Equal(t, "pending", relay.Deliveries()[0].Status)

	for body, want := range map[string]string{`{"wait":30}`: "wait cannot be", `{"wait":"soon"}`: "not a duration", `{"max":-1}`: "max must", `max=1`: "not JSON"} {
		answer := callPull(relay, "/pull/out", pullToken, body)
		require.Equal(t, http.StatusBadRequest, answer.Code)
		require.Contains(t, string(answer.Body), want)
	}
	require.Contains(t, string(callPull(relay, "/pull/out/ack", pullToken, strings.Replace(results, "200", "0", 1)).Body), "needs status")

	wrong := relay.Command("pull", relay.URL+"/pull/out", "--to", "3000")
	wrong.Env = append(wrong.Env, "RELAY_PULL_TOKEN="+otherToken)
	output, err := wrong.CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(output), "no pull destination has this name and this token")
}

func TestAgentMakesTheCallThatTheRelayWouldAndOutlastsARestart(t *testing.T) {
	t.Parallel()
	rules := strings.Replace(pullRules("headers: {X-Team: ours}"), "to: out,", `to: out, request: '{method: "PUT", path: [.id], query: {n: 1}}',`, 1)
	service := relaytest.NewService(t)
	relay := relaytest.Start(t, relaytest.Options{DB: testenv.SQLite(t), Rules: rules, Args: []string{"--listen", fmt.Sprint("127.0.0.1:", testnet.StablePort(t))}})
	agent := startPuller(t, relay, "--to", service.URL+"/hooks?own=1")
	post(t, relay, "plain", `{"id":"a/b"}`)
	hit := service.Await(1)[0]
	require.Equal(t, "PUT /hooks/a%2Fb?own=1&n=1 ours", hit.Method+" "+hit.URL.RequestURI()+" "+hit.Header.Get("X-Team"))
	relay.AwaitDeliveries("delivered", 1)

	relay.Stop()
	relay.Restart()
	post(t, relay, "plain", `{"id":"later"}`)
	relay.AwaitDeliveries("delivered", 2)
	output := agent.stop(t)
	require.Equal(t, 2, strings.Count(output, "answered 200 OK"), output)
}

func TestProgramGetsTheBodyAndVariablesButNotTheToken(t *testing.T) {
	t.Parallel()
	relay := relaytest.Start(t, relaytest.Options{DB: testenv.SQLite(t), Rules: pullRules("")})
	const body = `{"id":"$(touch made); a\nb","type":"push"}`
	post(t, relay, "plain", body)
	// It fails once, and then holds its second attempt until the agent has been told to stop.
	agent := startPuller(t, relay, "--", "sh", "-c", `
		[ "$RELAY_ATTEMPT" = 1 ] && { echo no room >&2; exit 3; }
		cat > body; echo "$IDEMPOTENCY_KEY|$RELAY_EVENT_ID|$RELAY_EVENT_TYPE|$RELAY_SOURCE|$RELAY_PULL_TOKEN|$#" > draft; mv draft variables
		until [ -e go ]; do sleep 0.05; done; echo deployed`)
	variables := awaitFile(t, relay, "variables")
	require.NoError(t, agent.command.Process.Signal(syscall.SIGTERM))
	require.NoError(t, os.WriteFile(filepath.Join(relay.Dir, "go"), nil, 0o600))
	require.NoError(t, agent.command.Wait())

	delivery := relay.AwaitDeliveries("delivered", 1)[0]
	require.Equal(t, delivery.ID+"|$(touch made); a%0Ab|push|plain||0\n", variables)
	require.Equal(t, body, awaitFile(t, relay, "body"))
	require.NoFileExists(t, filepath.Join(relay.Dir, "made"))
	story := relay.Run("show", delivery.ID)
	for _, want := range []string{"the program failed: exit status 3", "no room", "deployed"} {
		require.Contains(t, story, want)
		require.Contains(t, agent.output.String(), want)
	}
}

func awaitFile(t *testing.T, relay *relaytest.Relay, name string) string {
	var content []byte
	relaytest.Until(t, "the file "+name, func() bool {
		content, _ = os.ReadFile(filepath.Join(relay.Dir, name))
		return len(content) > 0
	})
	return string(content)
}

func TestTimeoutEndsAProgramsWholeGroup(t *testing.T) {
	t.Parallel()
	relay := relaytest.Start(t, relaytest.Options{DB: testenv.SQLite(t), Rules: pullRules("timeout: 2s")})
	post(t, relay, "plain", `{"id":"a"}`)
	agent := startPuller(t, relay, "--", "sh", "-c", `[ -s child ] && exit; trap '' TERM; sleep 600 & echo $! > child; wait`)
	child, err := strconv.Atoi(strings.TrimSpace(awaitFile(t, relay, "child")))
	require.NoError(t, err)
	relay.AwaitDeliveries("delivered", 1)
	relaytest.Until(t, "the program's child to end", func() bool {
		state, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", child)) // a container may never reap it
		return syscall.Kill(child, 0) != nil || strings.Contains(string(state), ") Z ")
	})
	require.Contains(t, agent.stop(t), "at its timeout")
}

func TestTwoAgentsOnTwoNodesLoseNothingWhenOneIsKilled(t *testing.T) {
	t.Parallel()
	const accounts = 40
	each := *events / accounts
	options := relaytest.Options{DB: testenv.Postgres(t), Rules: pullRules("timeout: 5s")}
	nodes := []*relaytest.Relay{relaytest.Start(t, options), relaytest.Start(t, options)}

	var mu sync.Mutex
	var next [accounts]int
	var arrived, throughDoomed atomic.Int64
	var midDelivery atomic.Bool
	service := relaytest.NewService(t)
	service.Handle(func(_ http.ResponseWriter, r *http.Request) {
		var account, n int
		_, err := fmt.Sscanf(r.Header.Get("Relay-Event-Id"), "%d-%d", &account, &n)
		assert.NoError(t, err)
		mu.Lock()
		if n == next[account] {
			next[account]++
			arrived.Add(1)
		} else {
			assert.Equal(t, next[account]-1, n, "account %d is out of order", account)
		}
		mu.Unlock()
		if r.URL.Path != "/doomed" {
			// The other agent must not finish the work before the kill.
			for arrived.Load() > int64(*events/2) && !midDelivery.Load() && r.Context().Err() == nil {
				time.Sleep(10 * time.Millisecond)
			}
		} else if throughDoomed.Add(1); arrived.Load() > int64(*events/4) {
			midDelivery.Store(true)
			<-r.Context().Done()
		}
	})
	doomed := startPuller(t, nodes[0], "--to", service.URL+"/doomed", "--concurrency", "8")
	startPuller(t, nodes[1], "--to", service.URL+"/other", "--concurrency", "8")

	var posting sync.WaitGroup
	defer posting.Wait()
	for account := range accounts {
		posting.Go(func() {
			for n := range each {
				post(t, nodes[(account+n)%2], "ordered", fmt.Sprintf(`{"id":"%d-%d","account":%[1]d}`, account, n))
			}
		})
	}
	for killed, seen := false, int64(0); !killed || seen < int64(accounts*each); seen = arrived.Load() {
		relaytest.Until(t, "more events, some through each agent", func() bool {
			if !killed && midDelivery.Load() {
				doomed.kill()
				killed = true
				return true
			}
			return arrived.Load() > seen
		})
	}
	relaytest.Until(t, "nothing to be pending", func() bool { return len(nodes[0].Deliveries("--status", "pending")) == 0 })
	require.Empty(t, nodes[1].Deliveries("--status", "failed"))
	t.Logf("%d events, %d calls, %d of them through the agent that was killed", arrived.Load(), len(service.Hits()), throughDoomed.Load())
}
