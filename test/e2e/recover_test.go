package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"
	stripewebhook "github.com/stripe/stripe-go/v85/webhook"

	"relay/internal/health"
	"relay/internal/recovery"
	"relay/internal/testenv"
	"relay/internal/testenv/dbproxy"
	"relay/internal/testenv/feedmock"
	"relay/internal/testenv/relaytest"
)

// recovering is a relay between a mock provider and a service, with alerts going to a chat.
type recovering struct {
	*relaytest.Relay
	t             *testing.T
	options       relaytest.Options
	provider      *feedmock.Provider
	service, chat *relaytest.Service
}

func startRecovering(t *testing.T, dsn string, provider *feedmock.Provider, ruleKeys string) recovering {
	r := recovering{t: t, provider: provider, service: relaytest.NewService(t), chat: relaytest.NewService(t)}
	r.options = relaytest.Options{DB: dsn, Rules: fmt.Sprintf(
		"sources: {%[1]s: %[2]s}\nrules:\n  - {name: all, source: %[1]s, to: %[3]s%[4]s}\n  - {name: alerts, source: relay, to: %[5]s}",
		provider.Name, provider.Source(), r.service.URL, ruleKeys, r.chat.URL)}
	r.Relay = relaytest.Start(t, r.options)
	provider.SendTo(r.URL)
	r.recover()
	return r
}

func eachProvider(t *testing.T, test func(t *testing.T, dsn string, provider *feedmock.Provider)) {
	t.Parallel()
	for _, name := range feedmock.Names {
		t.Run(name, func(t *testing.T) {
			testenv.EachDB(t, func(t *testing.T, dsn string) { test(t, dsn, feedmock.New(t, name)) })
		})
	}
}

func (r recovering) recover(flags ...string) recovery.Progress {
	r.t.Helper()
	return relaytest.List[recovery.Progress](r.Relay, append([]string{"recover", r.provider.Name}, flags...)...)[0]
}

func (r recovering) stop() {
	r.Stop()
	r.provider.SendTo("")
}

// restart holds the provider's API back until it knows the relay's new port.
func (r recovering) restart(intercept func(http.ResponseWriter, *http.Request) bool) {
	ready := make(chan struct{})
	r.provider.Intercept(func(w http.ResponseWriter, req *http.Request) bool {
		<-ready
		return intercept != nil && intercept(w, req)
	})
	defer close(ready)
	r.Restart()
	r.provider.SendTo(r.URL)
}

// received waits for count events, and returns their numbers as the service got them. A repeat under the same key counts once.
func (r recovering) received(count int) (numbers []int) {
	for some := 250; some < count; some += 250 {
		r.service.Await(some)
	}
	relaytest.Until(r.t, fmt.Sprint(count, " events"), func() bool { return len(hitsByKey(r.service.Hits())) >= count })
	seen := map[string]bool{}
	for _, hit := range r.service.Hits() {
		var event struct{ N int }
		require.NoError(r.t, json.Unmarshal(hit.Body, &event))
		if !seen[hit.Key()] {
			seen[hit.Key()], numbers = true, append(numbers, event.N)
		}
	}
	return numbers
}

func numbersUpTo(last int) (numbers []int) {
	for n := range last {
		numbers = append(numbers, n+1)
	}
	return numbers
}

func TestWhatWasSentWhileTheRelayWasDownArrivesOnceAndInOrder(t *testing.T) {
	eachProvider(t, func(t *testing.T, dsn string, provider *feedmock.Provider) {
		r := startRecovering(t, dsn, provider, ", order: {key: '.n % 3', version: .n}")
		provider.Emit(5)
		var traffic sync.WaitGroup
		traffic.Go(func() { provider.Emit(25) })
		r.stop()
		traffic.Wait()
		provider.Emit(120)

		var limited atomic.Bool
		r.restart(func(w http.ResponseWriter, req *http.Request) bool {
			if paging := req.FormValue("cursor") + req.FormValue("page") + req.FormValue("starting_after"); paging == "" || limited.Swap(true) {
				return false
			}
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
			return true
		})
		numbers, last := r.received(150), map[int]int{}
		require.ElementsMatch(t, numbersUpTo(150), numbers)
		for _, n := range numbers {
			require.Greater(t, n, last[n%3])
			last[n%3] = n
		}
		require.True(t, limited.Load())

		provider.Redeliver(150)
		// Providers list whole seconds, so the deliveries of a check's own second are new to the next one too.
		time.Sleep(time.Second)
		require.Zero(t, r.recover().Missing)
		require.Len(t, relaytest.List[struct{}](r.Relay, "events", "--source", provider.Name, "--limit", "0"), 150)
		provider.Calls()
		require.Zero(t, r.recover().Missing)
		require.LessOrEqual(t, len(provider.Calls()), 2)
	})
}

func TestRecoveryGoesOnAfterAKill(t *testing.T) {
	eachProvider(t, func(t *testing.T, dsn string, provider *feedmock.Provider) {
		missed, clustered := 5000, strings.HasPrefix(dsn, "postgres")
		// GitHub and GitLab take hundreds of calls for so many, which is slow enough to do on one database only.
		if !clustered && provider.Name != "stripe" {
			missed = 300
		}
		r := startRecovering(t, dsn, provider, "")
		r.stop()
		provider.Emit(missed)
		// The call after the first events have come never ends, so the kill falls in the middle.
		reached := make(chan struct{})
		var once sync.Once
		var calls atomic.Int64
		r.restart(func(_ http.ResponseWriter, req *http.Request) (held bool) {
			if calls.Add(1) > 2 && len(relaytest.List[struct{}](r.Relay, "events", "--limit", "1")) > 0 {
				once.Do(func() { held = true })
			}
			if held {
				close(reached)
				<-req.Context().Done()
			}
			return held
		})
		<-reached
		provider.Intercept(nil)
		if !clustered {
			r.Kill()
			r.restart(nil)
		} else {
			other := relaytest.Start(t, r.options)
			provider.SendTo(other.URL)
			r.Kill()
			r.Relay = other
		}
		// These push the missed ones on to later pages.
		provider.Emit(30)
		r.received(missed + 30)
		require.Zero(t, r.recover().Left)
		require.ElementsMatch(t, numbersUpTo(missed+30), r.received(missed+30))
	})
}

func TestRecoveryFollowsAnOutageOfTheDatabase(t *testing.T) {
	t.Parallel()
	database := dbproxy.New(t, testenv.Postgres(t))
	r := startRecovering(t, database.DSN, feedmock.New(t, "github"), "")
	database.Refuse(true)
	database.Cut()
	r.provider.Emit(1)
	require.Empty(t, r.service.Hits())
	database.Refuse(false)
	require.Equal(t, []int{1}, r.received(1))
}

func TestTurningRecoveryOnSendsNoHistoryButSinceDoes(t *testing.T) {
	eachProvider(t, func(t *testing.T, dsn string, provider *feedmock.Provider) {
		for _, age := range []time.Duration{48 * time.Hour, time.Hour, time.Minute} {
			provider.EmitAs(feedmock.Attempt{At: time.Now().Add(-age)})
		}
		r := startRecovering(t, dsn, provider, "")
		provider.Emit(1)
		r.AwaitDeliveries("delivered", 1)
		r.Run("erase", "--source", provider.Name, "--yes")

		dry := r.recover("--since", "2h", "--dry-run")
		require.EqualValues(t, 2, dry.Missing)
		require.Len(t, dry.Examples, 2)
		require.Zero(t, r.recover().Missing)
		require.Len(t, r.service.Hits(), 1)

		done := r.recover("--since", "2h")
		require.EqualValues(t, 2, done.Resent+done.Imported)
		require.ElementsMatch(t, []int{2, 3, 4}, r.received(3))
		if provider.Name == "github" {
			return
		}
		require.Contains(t, r.Run("show", dry.Examples[0].EventID), "imported from")
		hit := r.service.Hits()[2]
		if provider.Name == "stripe" {
			require.NoError(t, stripewebhook.ValidatePayload(hit.Body, hit.Header.Get("Stripe-Signature"), feedmock.Secret))
			return
		}
		verifier, err := standardwebhooks.NewWebhook(feedmock.Secret)
		require.NoError(t, err)
		require.NoError(t, verifier.Verify(hit.Body, hit.Header))
		require.NotContains(t, r.Run("show", dry.Examples[0].EventID, "--json"), "custom-header")
	})
}

func TestAnExpiredTokenIsAConcernAndAnAlert(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		r := startRecovering(t, dsn, feedmock.New(t, "stripe"), "")
		const expired = "the-token-that-has-expired"
		r.Reload(strings.Replace(r.options.Rules, feedmock.Token, expired, 1))
		refusal, err := r.Command("recover", "stripe").CombinedOutput()
		require.Error(t, err)
		require.Contains(t, string(refusal), "wrong, or has expired")
		concerns := func() []health.Concern { return relaytest.List[health.Status](r.Relay, "status")[0].Concerns }
		relaytest.Until(t, "a concern", func() bool { return len(concerns()) == 1 && concerns()[0].Kind == recovery.KindFailing })
		alert := string(r.chat.Await(1)[0].Body)
		require.Contains(t, alert, "source.recovery_failing")
		require.NotContains(t, string(refusal)+alert+r.Run("status")+r.Log()+replaying{Relay: r.Relay, t: t, dsn: dsn}.storedBytes(), expired)

		r.Reload(r.options.Rules)
		relaytest.Until(t, "the concern to end", func() bool { return len(concerns()) == 0 })
	})
}

func TestRunbookTheRelayWasDown(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		provider := feedmock.New(t, "stripe")
		provider.EmitAs(feedmock.Attempt{At: time.Now().Add(-4 * 24 * time.Hour)})
		r := startRecovering(t, dsn, provider, "")
		book := replaying{Relay: r.Relay, t: t}.runbook("runbook.md", "The relay was down")
		require.Contains(t, book.next(), "found 1 event missing")
		require.Contains(t, book.next(), "Imported 1 event.")
		require.Equal(t, []int{1}, r.received(1))
		require.NotContains(t, book.next(), "recover")
	})
}
