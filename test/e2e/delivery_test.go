package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

// pipeline is a relay with the GitHub source "gh", one rule, and a service behind it.
type pipeline struct {
	*relaytest.Relay
	service *relaytest.Service
}

// pipelineRules takes further keys for the destination and for the rule, in YAML's flow style.
func pipelineRules(serviceURL, destination, rule string) string {
	return fmt.Sprintf(`
sources:
  gh: {provider: github, secret: pipeline-secret}
  other: {provider: github, secret: pipeline-secret}
destinations:
  service: {url: %q, %s}
rules:
  - {name: all, source: [gh, other], to: service, %s}
`, serviceURL, destination, rule)
}

func eachPipeline(t *testing.T, destination, rule string, test func(*testing.T, pipeline)) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		service := relaytest.NewService(t)
		test(t, pipeline{relaytest.Start(t, relaytest.Options{DB: dsn, Rules: pipelineRules(service.URL, destination, rule)}), service})
	})
}

func (p pipeline) push(id, body string) relaytest.Answer { return p.pushTo("gh", id, body) }

func (p pipeline) pushTo(source, id, body string) relaytest.Answer {
	return p.Post("/hooks/"+source, relaytest.GitHub("pipeline-secret", "push", id, []byte(body)), []byte(body))
}

// awaitAttempts returns the only delivery, once it has had count attempts and is not running.
func (p pipeline) awaitAttempts(t *testing.T, count int) (d relaytest.Delivery) {
	t.Helper()
	relaytest.Until(t, fmt.Sprint(count, " attempts"), func() bool { d = p.Deliveries()[0]; return d.Attempts >= count })
	require.Equal(t, count, d.Attempts)
	return d
}

func TestTheSamePayloadTwiceIsDeliveredOnce(t *testing.T) {
	eachPipeline(t, "", "", func(t *testing.T, p pipeline) {
		first, second := p.push("1", `{}`), p.push("1", `{}`)
		require.Equal(t, []any{200, "accepted", 200, "duplicate-ignored"}, []any{first.Code, first.Status, second.Code, second.Status})
		delivered := p.AwaitDeliveries("delivered", 1)
		require.Len(t, p.Deliveries(), 1)
		require.Len(t, p.service.Hits(), 1)
		require.Equal(t, delivered[0].ID, p.service.Hits()[0].Key())
	})
}

func TestRacingDuplicates(t *testing.T) {
	eachPipeline(t, "", "", func(t *testing.T, p pipeline) {
		race := func() map[string]int {
			answers := make([]relaytest.Answer, 20)
			var senders sync.WaitGroup
			for i := range answers {
				senders.Go(func() { answers[i] = p.push("1", `{}`) })
			}
			senders.Wait()
			counts := map[string]int{}
			for _, answer := range answers {
				counts[fmt.Sprint(answer.Code, " ", answer.Status)]++
			}
			return counts
		}
		require.Equal(t, map[string]int{"200 accepted": 1, "200 duplicate-ignored": 19}, race())
		p.Stop()
		p.Restart()
		require.Equal(t, map[string]int{"200 duplicate-ignored": 20}, race())
		require.Equal(t, "accepted", p.pushTo("other", "1", `{}`).Status, "an ID is claimed per source")
		p.AwaitDeliveries("delivered", 2)
		require.Len(t, p.service.Hits(), 2)
	})
}

func TestAForgeryDoesNotClaimTheID(t *testing.T) {
	eachPipeline(t, "", "", func(t *testing.T, p pipeline) {
		forged := []byte(`{"forged":true}`)
		require.Equal(t, 401, p.Post("/hooks/gh", relaytest.GitHub("a guess", "push", "1", forged), forged).Code)
		require.Equal(t, "accepted", p.push("1", `{}`).Status)
		p.AwaitDeliveries("delivered", 1)
		require.Equal(t, `{}`, string(p.service.Hits()[0].Body))
	})
}

func TestTheWholeDefaultSchedule(t *testing.T) {
	eachPipeline(t, "", "", func(t *testing.T, p pipeline) {
		const body = "{ \"z\":\"a\\/b\",  \"a\":1.0, \"h\":\"<&>\" }\n"
		p.service.AnswerWith(http.StatusInternalServerError)
		p.push("1", body)
		waits := []time.Duration{time.Minute, 5 * time.Minute, 25 * time.Minute, 2 * time.Hour}
		for attempt := 1; attempt <= 40; attempt++ {
			d, wait := p.awaitAttempts(t, attempt), waits[min(attempt, len(waits))-1]
			require.WithinRange(t, d.NextAttemptAt, p.service.Hits()[attempt-1].At.Add(wait-time.Second), time.Now().Add(wait))
			p.Run("replay", "--pending", "--yes")
		}
		last := p.awaitAttempts(t, 41)
		require.Equal(t, "failed", last.Status)
		require.Contains(t, last.Reason, "500")
		for i, hit := range p.service.Hits() {
			require.Equal(t, []string{last.ID, strconv.Itoa(i + 1), body}, []string{hit.Key(), hit.Header.Get("Relay-Attempt"), string(hit.Body)})
		}
	})
}

func TestARetryWaitsItsTimeAcrossARestart(t *testing.T) {
	eachPipeline(t, "", "backoff: [2s], retries: 1", func(t *testing.T, p pipeline) {
		p.service.AnswerWith(http.StatusInternalServerError)
		p.push("1", `{}`)
		p.service.Await(1)
		p.Stop()
		p.Restart()
		require.Equal(t, 2, p.AwaitDeliveries("failed", 1)[0].Attempts)
		hits := p.service.Hits()
		require.GreaterOrEqual(t, hits[1].At.Sub(hits[0].At), 2*time.Second)
	})
}

func TestRetryAfterLengthensAWait(t *testing.T) {
	eachPipeline(t, "", "", func(t *testing.T, p pipeline) {
		p.service.Handle(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "999999")
			w.WriteHeader(http.StatusTooManyRequests)
		})
		p.push("1", `{}`)
		require.WithinDuration(t, time.Now().Add(24*time.Hour), p.awaitAttempts(t, 1).NextAttemptAt, 5*time.Minute)
	})
}

func TestSuccessAndNoRetry(t *testing.T) {
	eachPipeline(t, "success: [2xx, 404], no_retry: [400]", "", func(t *testing.T, p pipeline) {
		p.service.Handle(func(w http.ResponseWriter, r *http.Request) {
			status, _ := strconv.Atoi(r.Header.Get("Relay-Event-Id"))
			w.WriteHeader(status)
		})
		for _, status := range []string{"404", "400", "410"} {
			p.push(status, `{}`)
		}
		require.Equal(t, "404", p.AwaitDeliveries("delivered", 1)[0].EventID)
		require.Equal(t, "400", p.AwaitDeliveries("failed", 1)[0].EventID)
		require.Equal(t, "pending", p.awaitAttempts(t, 1).Status)
	})
}

func TestKillMidAttempt(t *testing.T) {
	eachPipeline(t, "timeout: 10m", "retries: 0", func(t *testing.T, p pipeline) {
		p.service.Hang()
		p.push("1", `{"n":1}`)
		p.service.Await(1)
		p.Kill()
		p.service.AnswerWith(http.StatusOK)
		p.Restart()
		require.Equal(t, 1, p.AwaitDeliveries("delivered", 1)[0].Attempts, "the attempt that was cut short does not count")
		hits := p.service.Hits()
		require.Len(t, hits, 2)
		require.Equal(t, hits[0].Key(), hits[1].Key())
		require.Equal(t, hits[0].Body, hits[1].Body)
	})
}

func TestAHangingDestinationHoldsOnlyItsOwnSlots(t *testing.T) {
	eachPipeline(t, "timeout: 10m, concurrency: 3", "", func(t *testing.T, p pipeline) {
		healthy := relaytest.NewService(t)
		p.Reload(pipelineRules(p.service.URL, "timeout: 10m, concurrency: 3", "") + "  - {name: healthy, source: gh, to: '" + healthy.URL + "'}\n")
		p.service.Hang()
		for i := range 30 {
			p.push(strconv.Itoa(i), `{}`)
		}
		p.AwaitDeliveries("delivered", 30)
		require.Len(t, p.service.Await(3), 3)
	})
}

func TestDeliveriesWaitForTheirDestinationToReturn(t *testing.T) {
	eachPipeline(t, "", "", func(t *testing.T, p pipeline) {
		p.Run("pause", "service")
		p.push("1", `{}`)
		require.Contains(t, p.Deliveries()[0].Reason, "pause")
		p.Reload("sources: {gh: {provider: github, secret: s}}\nrules: [{name: new, source: gh, to: '" + p.service.URL + "'}]")
		p.Run("resume", "service")
		require.Contains(t, p.Deliveries()[0].Reason, "not in the rules")
		p.Reload(pipelineRules(p.service.URL, "", ""))
		require.Equal(t, 1, p.AwaitDeliveries("delivered", 1)[0].Attempts)
	})
}

func TestAJQErrorFailsOneDelivery(t *testing.T) {
	eachPipeline(t, "", "transform: '{cents: (.amount * 100)}'", func(t *testing.T, p pipeline) {
		require.Equal(t, "accepted", p.push("bad", `{"amount":{}}`).Status)
		p.push("good", `{"amount":90071992547409931}`)
		require.Contains(t, p.AwaitDeliveries("failed", 1)[0].Reason, "cannot multiply")
		p.AwaitDeliveries("delivered", 1)
		require.Equal(t, `{"cents":9007199254740993100,"event_id":"good"}`, string(p.service.Hits()[0].Body))
	})
}

func TestOrderAndVersionsHoldThroughRetries(t *testing.T) {
	eachPipeline(t, "", "order: {key: .doc, version: .at}, backoff: [1h]", func(t *testing.T, p pipeline) {
		p.service.AnswerWith(http.StatusInternalServerError)
		p.push("first", `{"doc":1,"at":"2030-01-01T12:00:00Z"}`)
		p.awaitAttempts(t, 1)
		p.service.AnswerWith(http.StatusOK)
		p.push("newer", `{"doc":1,"at":"2030-01-01T09:00:00.5-05:00"}`)
		p.push("stale", `{"doc":1,"at":"2030-01-01T15:00:00+01:00"}`)
		p.push("other key", `{"doc":2,"at":"2020-01-01T00:00:00Z"}`)
		p.AwaitDeliveries("delivered", 1)
		p.Run("replay", "--pending", "--yes")
		require.Equal(t, "stale", p.AwaitDeliveries("skipped", 1)[0].EventID)
		var arrived []string
		for _, hit := range p.service.Hits() {
			arrived = append(arrived, hit.Header.Get("Relay-Event-Id"))
		}
		require.Len(t, arrived, 4)
		require.Equal(t, []string{"first", "newer"}, arrived[2:])
	})
}

func TestASecondProcessOnOneFileIsRefused(t *testing.T) {
	t.Parallel()
	file := testenv.SQLite(t)
	r := relaytest.Start(t, relaytest.Options{DB: file, Rules: pipelineRules("http://127.0.0.1:1", "", "")})
	link := filepath.Join(t.TempDir(), "same file #1?.db")
	require.NoError(t, os.Symlink(file, link))
	for _, name := range []string{file, link} {
		output, err := r.Command("serve", "--db", name, "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0").CombinedOutput()
		assert.EqualError(t, err, "exit status 1")
		assert.Contains(t, string(output), "another relay is using")
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	output, err := exec.Command(relaytest.Binary, "demo").CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Regexp(t, `(?s)200 \{"status":"accepted".*"cents":4900.*-> 500.*-> 500.*-> 200.*duplicate-ignored.*answer: 401.*delivered`, string(output))
}
