package sinks_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/rules"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
	"relay/internal/webhook"
	"relay/test/sinks/servers"
)

type kind struct {
	name  rules.Kind
	start func(testing.TB) target
	// dedupes says that the broker swallows a repeated attempt, and groups that it is told the order key.
	dedupes, groups bool
}

var allKinds = []kind{
	{name: rules.KindAMQP, start: func(t testing.TB) target { return newRabbit(t) }},
	{name: rules.KindSQS, start: func(t testing.TB) target { return newQueue(t) }, dedupes: true, groups: true},
	{name: rules.KindRiver, start: func(t testing.TB) target { return newApplication(t) }, dedupes: true},
	{name: rules.KindKafka, start: func(t testing.TB) target { return newKafka(t) }, groups: true},
	{name: rules.KindNATS, start: func(t testing.TB) target { return newNATS(t) }, dedupes: true},
	{name: rules.KindPull, start: func(t testing.TB) target { return pulledService{newService(t)} }},
	{name: rules.KindHTTP, start: func(t testing.TB) target { return newService(t) }},
}

const suiteRules = `
sources:
  plain: {verify: none, id: .id, type: .type}
  ordered: {verify: none, id: .id}
destinations:
  out: {%s}
rules:
  - {name: plain, source: plain, to: out, backoff: 300ms, retries: 1000}
  - {name: ordered, source: ordered, to: out, backoff: 300ms, retries: 1000, order: {key: .account}}
`

// suite is one relay and one target, which the steps use in turn.
type suite struct {
	kind
	target
	relay     *relaytest.Relay
	delivered int
}

func TestEveryKind(t *testing.T) {
	t.Parallel()
	for _, kind := range allKinds {
		t.Run(string(kind.name), func(t *testing.T) {
			t.Parallel()
			s := &suite{kind: kind, target: kind.start(t)}
			s.Kill()
			s.relay = relaytest.Start(t, relaytest.Options{DB: testenv.SQLite(t), Rules: fmt.Sprintf(suiteRules, s.Keys()), Env: servers.AWSEnvironment})
			if pulled, ok := s.target.(pulledService); ok {
				pulled.attach(t, s.relay)
			}
			// The steps share the target, whose failures end the whole test, so they are no subtests.
			for _, step := range []func(*testing.T){s.retryAndReplay, s.checkSendsNothing, s.killedUnderLoad, s.tooLarge, s.repeatedAttempt} {
				step(t)
			}
			if own, ok := s.target.(interface{ refusals(*testing.T) }); ok {
				own.refusals(t)
			}
			s.relay.Stop()
		})
	}
}

func (s *suite) awaitDelivered(more int) {
	s.delivered += more
	s.relay.AwaitDeliveries("delivered", s.delivered)
}

func (s *suite) withKey(key string) []message {
	return slices.DeleteFunc(slices.Clone(s.received()), func(m message) bool { return m.key() != key })
}

// retryAndReplay begins with a target that was down when the relay started.
func (s *suite) retryAndReplay(t *testing.T) {
	const body = `{ "id":"first",  "type":"order.paid", "z":"a\/é<", "amount":1.10 }` + "\n"
	post(t, s.relay, "plain", body)
	var delivery relaytest.Delivery
	relaytest.Until(t, "an attempt to fail", func() bool {
		delivery = s.relay.Deliveries()[0]
		return delivery.Attempts > 0
	})
	require.Equal(t, "pending", delivery.Status, delivery.Reason)
	t.Log("while it is down:", delivery.Reason)
	s.Restart()
	s.awaitDelivered(1)

	got := s.withKey(delivery.ID)
	require.Len(t, got, 1)
	if s.name == rules.KindRiver {
		require.JSONEq(t, body, got[0].body)
	} else {
		require.Equal(t, body, got[0].body)
		header := got[0].header
		require.Equal(t, []string{"first", "order.paid", "plain", "application/json"},
			[]string{header.Get("Relay-Event-Id"), header.Get("Relay-Event-Type"), header.Get("Relay-Source"), header.Get("Content-Type")})
		require.NotEqual(t, "1", header.Get("Relay-Attempt"))
	}
	if got[0].id != "" {
		require.Equal(t, delivery.ID, got[0].id)
	}
	story := s.relay.Run("show", delivery.ID)
	require.NotContains(t, story, "answered 0")
	require.Equal(t, s.name.IsRequest(), regexp.MustCompile(`POST (http|pulled)`).MatchString(story), story)
	require.Contains(t, s.relay.Run("status", "--json"), `"`+s.name+`"`)

	s.relay.Run("replay", delivery.ID)
	relaytest.Until(t, "the replay to arrive", func() bool { return len(s.withKey(delivery.ID)) == 2 })
	require.Equal(t, got[0].body, s.withKey(delivery.ID)[1].body)
	s.awaitDelivered(0)
}

func (s *suite) killedUnderLoad(t *testing.T) {
	const accounts, each = 8, 10
	var posting, halfway sync.WaitGroup
	halfway.Add(accounts)
	for account := range accounts {
		posting.Go(func() {
			for n := range each {
				post(t, s.relay, "ordered", fmt.Sprintf(`{"id":"%d-%d","account":%[1]d,"n":%[2]d}`, account, n))
				if n == each/2 {
					halfway.Done()
				}
			}
		})
	}
	halfway.Wait()
	s.Kill()
	posting.Wait()
	s.Restart()
	s.awaitDelivered(accounts * each)

	var next [accounts]int
	groups := map[string]int{}
	for _, m := range s.received() {
		var event struct{ Account, N *int }
		require.NoError(t, json.Unmarshal([]byte(m.body), &event))
		if event.Account == nil {
			continue
		}
		// One whose confirmation was lost comes again, before the next.
		require.Contains(t, []int{next[*event.Account] - 1, next[*event.Account]}, *event.N, m.body)
		next[*event.Account] = *event.N + 1
		groups[m.group]++
	}
	require.Equal(t, slices.Repeat([]int{each}, accounts), next[:])
	if s.groups {
		require.Len(t, groups, accounts)
	}
}

// tooLarge also shows that the refusal spoils no message that travels beside it.
func (s *suite) tooLarge(t *testing.T) {
	filler, want := noise(2*maxMessage), "too large"
	if s.name == rules.KindRiver {
		filler, want = `\u0000`, "cannot take" // PostgreSQL's limit is above the relay's
	}
	const small = 20
	var posting sync.WaitGroup
	for i := range small {
		posting.Go(func() { post(t, s.relay, "plain", fmt.Sprintf(`{"id":"small-%d"}`, i)) })
		if i == small/2 {
			posting.Go(func() { post(t, s.relay, "plain", `{"id":"large","filler":"`+filler+`"}`) })
		}
	}
	posting.Wait()
	s.awaitDelivered(small)
	failed := s.relay.AwaitDeliveries("failed", 1)[0]
	require.Equal(t, "large", failed.EventID)
	require.Equal(t, 1, failed.Attempts)
	require.Contains(t, strings.ToLower(failed.Reason), want)
}

func (s *suite) repeatedAttempt(t *testing.T) {
	if !s.dedupes {
		return
	}
	send, m := servers.Sender(t, s.Keys()), servers.NewMessage("{}")
	for _, d := range []webhook.Delivery{{}, {Attempts: 1}, {Attempts: 2, Replays: 1}} {
		m.Delivery.Attempts, m.Delivery.Replays = d.Attempts, d.Replays
		result := send(m)
		require.True(t, result.Success, result.Attempt.Problem)
	}
	require.Len(t, s.withKey(m.Delivery.Key()), 2)
}
