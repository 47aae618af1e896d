package health

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/payload"
	"relay/internal/store"
	"relay/internal/store/query"
	"relay/internal/testenv"
	"relay/internal/testenv/dbproxy"
	"relay/internal/testenv/nodetest"
	"relay/internal/webhook"
)

const testRules = `
sources:
  shop: {verify: none, id: .id, type: .to}
destinations:
  billing: {url: "http://127.0.0.1:9/"}
  limited: {url: "http://127.0.0.1:9/", rate: 1/m}
rules:
  - {name: billing, source: shop, events: [billing], to: billing}
  - {name: limited, source: shop, events: [limited], to: limited}
  - {name: quiet, source: shop, events: [quiet], order: {key: '"one"', debounce: 1h}, to: billing}
`

type fixture struct {
	*nodetest.Node
	monitor          *Monitor
	t                *testing.T
	posted, attempts int
}

func setup(t *testing.T, dsn string) *fixture {
	n := nodetest.Open(t, dsn, testRules)
	return &fixture{Node: n, monitor: New(n.Store, n.Rules), t: t}
}

func each(t *testing.T, test func(*testing.T, *fixture)) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) { test(t, setup(t, dsn)) })
}

func (f *fixture) post(rule string, count int) {
	for range count {
		f.posted++
		f.Post("shop", fmt.Sprintf(`{"id":%d,"to":%q}`, f.posted, rule))
	}
}

// deliver makes an attempt at billing for each letter: a success, a retry after 500, a final 410, or an unreachable service.
func (f *fixture) deliver(answers string) {
	for _, answer := range answers {
		f.post("billing", 1)
		switch key := f.Running("billing")[0]; answer {
		case 's':
			f.Answer(key, webhook.Delivered, 200, "")
		case 'r':
			f.Answer(key, webhook.Pending, 500, "")
		case 'f':
			f.Answer(key, webhook.Failed, 410, "")
		case 'u':
			f.Answer(key, webhook.Pending, 502, "")
		}
	}
	f.attempts += len(answers)
	f.AwaitAttempts(f.attempts)
}

// after returns the status as if some time had passed, and checks that its concerns have the given kinds.
func (f *fixture) after(wait time.Duration, kinds ...Kind) Status {
	f.t.Helper()
	status, err := f.monitor.StatusAt(f.t.Context(), time.Now().Add(wait))
	require.NoError(f.t, err)
	require.NotNil(f.t, status.Concerns)
	var got []Kind
	for _, c := range status.Concerns {
		got = append(got, c.Kind)
		require.NotEmpty(f.t, c.Name)
		require.NotEmpty(f.t, c.Next)
		require.WithinDuration(f.t, time.Now(), c.Since, 5*time.Minute+wait)
	}
	require.Equal(f.t, kinds, got, "%+v", status.Concerns)
	return status
}

func TestCalmTrafficRaisesNothing(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.after(0)
		f.post("quiet", 1)
		f.deliver(strings.Repeat("s", 30) + "rs")
		require.Equal(t, StateOK, f.after(0).Destinations[0].State)
		f.after(10 * time.Minute)
		f.after(30 * time.Minute) // the oldest waits out its debounce
	})
}

func TestPartialFailure(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.deliver(strings.Repeat("rrrrrrrrrs", 2))
		status := f.after(0, KindDegraded)
		require.Equal(t, StateDegraded, status.Destinations[0].State)
		require.Equal(t, "billing is degraded: 90% of its last 20 attempts failed. Cause: answered 500 Internal Server Error. 18 deliveries wait.", status.Concerns[0].Text)

		f.deliver("r")
		require.Equal(t, StateFailing, f.after(0, KindDegraded).Destinations[0].State, "degraded replaces only ok")
		key := store.IncidentKey{Type: webhook.AlertDestinationDegraded, Name: "billing"}
		require.NoError(t, f.Store.UpdateIncident(t.Context(), store.Incident{IncidentKey: key, Since: status.Concerns[0].Since}, nil, nil))
		require.Equal(t, status.Concerns[0].Since, f.after(failingAfter, KindFailing).Concerns[0].Since, "it is the same trouble")

		f.deliver(strings.Repeat("s", 80))
		f.after(0)
		require.Contains(t, f.after(retriedFor, KindBacklog).Concerns[0].Text, "its oldest delivery keeps failing. Cause: answered 500")
	})
}

func TestTotalFailureIsNotCalledDegraded(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.deliver("sssssssssr")
		f.after(0)
		f.deliver("rrrr")
		require.Regexp(t, `Attempts have failed for 2m\d+s: answered 500 Internal Server Error. Its last success was 2m\d+s ago. 5 deliveries wait.`,
			f.after(2*time.Minute, KindFailing).Concerns[0].Text)
		f.after(0, KindFailing)

		require.NoError(t, f.Store.Pause(t.Context(), "billing", true))
		require.Contains(t, f.after(0, KindPaused).Concerns[0].Text, "answered 500")
		f.UseRules("sources: {shop: {verify: none, id: .id}}")
		f.after(0, KindMissing)
	})
}

func TestTheEndOfAnOutageIsCalm(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.post("billing", 1)
		probe := f.Running("billing")[0]
		for range 10 {
			f.post("billing", 1)
			f.Answer(f.Running("billing")[1], webhook.Pending, 502, "")
		}
		require.Equal(t, Critical, f.after(0, KindDown).Concerns[0].Severity)
		f.Answer(probe, webhook.Delivered, 200, "")
		for left := 10; left > 0; time.Sleep(10 * time.Millisecond) {
			for _, key := range f.Running("billing") {
				f.Answer(key, webhook.Delivered, 200, "")
				left--
			}
		}
		f.AwaitAttempts(21)
		require.Equal(t, StateOK, f.after(0).Destinations[0].State)
	})
}

func TestABacklogBehindARate(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.post("limited", 10)
		require.Contains(t, f.after(queuedFor, KindBacklog).Concerns[0].Text, "its rate limit holds deliveries back. 10 deliveries wait")
	})
}

func TestRulesThatAreFarBehindAreAConcern(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		req := &webhook.Request{Source: "shop", Status: webhook.Accepted, ReceivedAt: time.Now(), Method: "POST", Body: []byte(`{"id":1}`)}
		body, err := payload.Of(req)
		require.NoError(t, err)
		set := f.Rules.Current()
		plans := set.Plan(t.Context(), req, body)
		plans[0].Deferred, plans[0].Deferral = true, &webhook.Deferral{Rules: set.Conditions()}
		require.NoError(t, f.Store.Receive(t.Context(), req, plans))
		expansions := store.ExpansionsOf(f.Store)
		waiting, err := expansions.Waiting(t.Context(), 1)
		require.NoError(t, err)
		require.Len(t, waiting, 1)

		f.after(0)
		concern := f.after(deferredAfter+time.Second, KindDeferred).Concerns[0]
		require.Equal(t, "shop", concern.Name)
		require.EqualValues(t, 1, concern.Count)
		require.Contains(t, concern.Next, "relay show "+waiting[0].Event.Event())

		require.NoError(t, expansions.Commit(t.Context(), waiting[0], &store.ExpansionStep{}, store.Cursor{Event: waiting[0].LastEvent + 1}))
		f.after(deferredAfter + time.Second)
	})
}

func TestAnEventThatWasSetAsideIsNotBlamedOnItsRule(t *testing.T) {
	t.Parallel()
	const setAside = "set aside: the cause"
	for code, want := range map[webhook.Code]string{
		webhook.CodeRuleError: "the jq of the rule billing failed", webhook.CodeDamaged: setAside, webhook.CodeCrashing: setAside,
	} {
		d := webhook.Delivery{Rule: "billing", Status: webhook.Failed, Unevaluated: true, Code: code, Reason: setAside}
		require.Equal(t, want, failure{delivery: d}.cause())
	}
}

func TestFailedDeliveriesSaySinceWhenAndWhy(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.deliver("fsfs")
		status := f.after(48*time.Hour, KindFailed)
		require.Contains(t, status.Concerns[0].Text, "2 deliveries to billing failed. The latest: answered 410 Gone.")
		require.Equal(t, status.Destinations[0].FailedSince, status.Concerns[0].Since)

		oldest, newest, err := f.monitor.rows.FailedRange(t.Context(), "billing", 2)
		require.NoError(t, err)
		require.Less(t, oldest, newest)
		first, last, err := f.monitor.rows.FailedRange(t.Context(), "billing", query.ManyDeliveries)
		require.NoError(t, err)
		require.Equal(t, []webhook.ID{oldest, newest}, []webhook.ID{first, last})
	})
}

func TestRejectionsRulesRefusalsAndAddedChecks(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.Receive(webhook.Rejected, "shop", "{}")
		require.Error(t, f.Load("sorces: {}"))
		for range minRefusals {
			f.monitor.Refused("shop")
		}
		f.monitor.Add(func(context.Context) ([]Concern, error) {
			return []Concern{{Kind: "own", Name: "shop", Title: "Own", Next: "Look"}}, nil
		})
		first := f.after(0, KindRules, KindRefusing, KindRejected, "own")
		later := f.after(48*time.Hour, KindRules, KindRejected, "own")
		require.Contains(t, later.RulesError, "sorces")
		require.Equal(t, "shop rejected 1 request. The latest: the signature does not match.", later.Concerns[1].Text)
		require.Equal(t, first.Concerns[2:], later.Concerns[1:])
		require.Equal(t, f.Rules.Current().Hash, later.Nodes[0].RulesHash)
	})
}

func TestALockedDatabaseIsTheGravestConcern(t *testing.T) {
	t.Parallel()
	f := setup(t, testenv.SQLite(t))
	f.deliver("f")
	holder, err := f.SQL.Conn(t.Context())
	require.NoError(t, err)
	defer holder.Close()
	_, err = holder.ExecContext(t.Context(), "BEGIN IMMEDIATE")
	require.NoError(t, err)
	require.Eventually(t, func() bool { return f.Store.Ready() != nil }, time.Minute, 50*time.Millisecond)
	status, err := f.monitor.Status(t.Context())
	require.NoError(t, err)
	require.Equal(t, "The database takes no writes", status.Concerns[0].Title)

	_, err = holder.ExecContext(t.Context(), "ROLLBACK")
	require.NoError(t, err)
	require.Eventually(t, func() bool { return f.Store.Ready() == nil }, time.Minute, 50*time.Millisecond)
	f.after(0, KindFailed)
}

func TestAnUnreadableDatabaseStillGetsAStatus(t *testing.T) {
	t.Parallel()
	f := setup(t, testenv.SQLite(t))
	f.Stop()
	require.True(t, f.after(0, KindDatabase).Incomplete)
}

func TestANodeWithASlowLinkIsAConcern(t *testing.T) {
	t.Parallel()
	dsn := testenv.Postgres(t)
	near, link := setup(t, dsn), dbproxy.New(t, dsn)
	far := nodetest.Open(t, link.DSN, testRules)
	link.Delay(100 * time.Millisecond)
	defer link.Delay(0)
	require.Eventually(t, func() bool {
		status, err := near.monitor.Status(t.Context())
		return err == nil && slices.ContainsFunc(status.Concerns, func(c Concern) bool { return c.Kind == KindSlowNode && c.Name == far.Store.DB().Node })
	}, time.Minute, 100*time.Millisecond)
}

func TestTheStatusQuotesNobodyWhereASourceRedacts(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		redacting := strings.Replace(testRules, "type: .to", "type: .to, redact: [.email]", 1)
		told := func() string {
			status, err := f.monitor.StatusAt(t.Context(), time.Now().Add(time.Hour))
			require.NoError(t, err)
			return fmt.Sprintf("%+v", status)
		}
		for _, code := range []webhook.Code{webhook.CodeBroker, webhook.CodeUnfit, webhook.StatusCode(500), webhook.CodeSuccessWhen, webhook.CodeOther} {
			f.UseRules(redacting)
			for _, status := range []webhook.DeliveryStatus{webhook.Failed, webhook.Pending} {
				f.post("billing", 1)
				f.End(f.Running("billing")[0], status, webhook.Attempt{Code: code, Problem: "no user zelda"})
			}
			require.NotContains(t, told(), "zelda", code)
			require.Contains(t, told(), code.Text())
			f.UseRules(testRules)
			require.Contains(t, told(), "zelda", code)
		}
		f.UseRules("sources: {other: {verify: none, id: .id}}")
		require.NotContains(t, told(), "zelda", "the source has left the rules")
	})
}
