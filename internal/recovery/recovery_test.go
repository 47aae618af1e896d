package recovery

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/health"
	"relay/internal/payload"
	"relay/internal/rules"
	"relay/internal/store"
	"relay/internal/testenv"
	"relay/internal/testenv/feedmock"
	"relay/internal/testenv/storetest"
	"relay/internal/webhook"
)

const day = 24 * time.Hour

// fixture is a real store and a mock provider whose webhooks reach nobody. Its clock can be moved.
type fixture struct {
	*Service
	*feedmock.Provider
	t      *testing.T
	set    *rules.Set
	offset time.Duration
}

func eachFixture(t *testing.T, provider string, test func(*testing.T, *fixture)) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		f := &fixture{Provider: feedmock.New(t, provider), t: t}
		f.Service = New(Config{
			Store: storetest.Open(t, dsn, store.Config{}).Store, Rules: func() *rules.Set { return f.set },
			Logger: slog.New(slog.DiscardHandler), MaxBody: 1 << 20, Retention: 30 * day,
		})
		f.now = func() time.Time { return time.Now().Add(f.offset) }
		f.configure()
		test(t, f)
	})
}

// configure loads the mock's source, with some text replaced.
func (f *fixture) configure(oldAndNew ...string) {
	var err error
	text := fmt.Sprintf("sources: {%[1]s: %[2]s}\nrules: [{name: all, source: %[1]s, to: 'http://127.0.0.1/unused'}]", f.Name, strings.NewReplacer(oldAndNew...).Replace(f.Source()))
	f.set, err = rules.Parse("rules.yaml", []byte(text), rules.Options{})
	require.NoError(f.t, err)
}

// at takes every step that is due at that distance from the real time.
func (f *fixture) at(offset time.Duration) Progress {
	f.offset = offset
	r, err := f.load(f.t.Context(), f.set.Sources[f.Name])
	require.NoError(f.t, err)
	for wait := time.Duration(0); wait == 0; {
		wait, err = r.step(f.t.Context())
		require.NoError(f.t, err)
		saved, err := r.save(f.t.Context(), f.now())
		require.NoError(f.t, err)
		require.True(f.t, saved)
	}
	progress, err := f.Progress(f.t.Context(), f.Name)
	require.NoError(f.t, err)
	return progress
}

func (f *fixture) missedAgo(ages ...time.Duration) {
	for _, age := range ages {
		f.EmitAs(feedmock.Attempt{At: time.Now().Add(-age)})
	}
}

func (f *fixture) concern() health.Concern {
	concerns, err := f.Concerns(f.t.Context())
	require.NoError(f.t, err)
	require.LessOrEqual(f.t, len(concerns), 1)
	return append(concerns, health.Concern{})[0]
}

func (f *fixture) answerWith(status int, body string, header ...string) {
	f.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
		return true
	})
}

func TestAnOutageLongerThanTheListIsAConcern(t *testing.T) {
	eachFixture(t, "gitlab", func(t *testing.T, f *fixture) {
		f.at(-10 * day)
		f.missedAgo(9*day, 6*day)
		assert.EqualValues(t, 1, f.at(0).Imported)
		assert.Equal(t, KindGap, f.concern().Kind)
		assert.Contains(t, f.concern().Detail, "GitLab lists only the last 7 days")
		f.offset = gapShown
		assert.Empty(t, f.concern())
	})
}

func TestWhatMayHaveLostItsClaimComesOnlyWithSince(t *testing.T) {
	eachFixture(t, "stripe", func(t *testing.T, f *fixture) {
		f.config.Retention = time.Hour
		f.configure("recover:", "dedupe: 1d, recover:")
		f.at(-3 * day)
		f.missedAgo(2*day, time.Hour)
		assert.EqualValues(t, 1, f.at(0).Imported)
		assert.Contains(t, f.concern().Detail, "--since")

		_, err := f.Start(t.Context(), f.Name, time.Now().Add(-30*day))
		require.NoError(t, err)
		assert.EqualValues(t, 1, f.at(0).Imported)
		assert.Empty(t, f.concern())
	})
}

func TestSinceReachesNoForgottenEventThatIsOlder(t *testing.T) {
	eachFixture(t, "stripe", func(t *testing.T, f *fixture) {
		f.config.Retention = time.Hour
		f.configure("recover:", "dedupe: 1d, recover:")
		f.at(-5 * day)
		f.missedAgo(4*day, 2*day, time.Hour)
		f.offset = 0
		_, err := f.Start(t.Context(), f.Name, time.Now().Add(-3*day))
		require.NoError(t, err)
		assert.EqualValues(t, 2, f.at(0).Imported, "the oldest may have arrived, and been forgotten")
		assert.Equal(t, KindGap, f.concern().Kind)
	})
}

func TestARoutineCheckOfMuchTrafficCostsTwoCalls(t *testing.T) {
	for _, provider := range []string{"gitlab", "stripe"} {
		t.Run(provider, func(t *testing.T) {
			eachFixture(t, provider, func(t *testing.T, f *fixture) {
				f.at(-6 * time.Minute)
				service := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
				defer service.Close()
				f.missedAgo(4 * time.Minute)
				f.SendTo(service.URL)
				for range 150 {
					f.missedAgo(3 * time.Minute)
				}
				f.Calls()
				assert.Equal(t, Counts{Checked: 1, Missing: 1, Imported: 1}, f.at(0).Counts)
				assert.Len(t, f.Calls(), 3, "and one to import")
			})
		})
	}
}

func TestStripeImportsOnlyWhatItsEndpointWouldHaveGot(t *testing.T) {
	eachFixture(t, "stripe", func(t *testing.T, f *fixture) {
		f.at(-6 * time.Minute)
		f.Set(feedmock.Settings{Disabled: true})
		f.missedAgo(3 * time.Minute)
		f.EmitAs(feedmock.Attempt{At: time.Now().Add(-2 * time.Minute), Type: "charge.failed"})
		f.missedAgo(time.Second)
		assert.Equal(t, Counts{Checked: 1, Missing: 1, Imported: 1}, f.at(0).Counts, "the newest may yet be sent")

		f.Set(feedmock.Settings{EndpointVersion: "2020-08-27"})
		assert.Equal(t, Counts{Checked: 2, Missing: 1, Resent: 1}, f.at(checkInterval+time.Minute).Counts, "the list has it in another API version")
	})
}

func TestGitLabsListWithoutTimesSendsNoHistory(t *testing.T) {
	eachFixture(t, "gitlab", func(t *testing.T, f *fixture) {
		f.Set(feedmock.Settings{Undated: true})
		f.Emit(30)
		assert.Zero(t, f.at(0).Missing)
		f.Emit(45)
		assert.EqualValues(t, 45, f.at(checkInterval+time.Second).Imported)
	})
}

func TestGitLabsListWithoutTimesIsImportedFromItsFarEnd(t *testing.T) {
	eachFixture(t, "gitlab", func(t *testing.T, f *fixture) {
		f.Set(feedmock.Settings{Undated: true})
		f.Emit(2)
		f.at(-10 * day)
		f.Emit(3)
		assert.EqualValues(t, 3, f.at(0).Imported, "after an outage that is longer than the list")

		_, err := f.Start(t.Context(), f.Name, time.Now().Add(-7*day))
		require.NoError(t, err)
		assert.Equal(t, Counts{Checked: 5, Missing: 2, Imported: 2}, f.at(0).Counts)
	})
}

func TestWhatGitLabDoesNotKeepIsAConcern(t *testing.T) {
	eachFixture(t, "gitlab", func(t *testing.T, f *fixture) {
		f.at(-time.Hour)
		f.EmitAs(feedmock.Attempt{At: time.Now().Add(-30 * time.Minute), Oversize: true})
		f.Emit(1)
		assert.Equal(t, Counts{Checked: 2, Missing: 2, Imported: 1, Lost: 1}, f.at(0).Counts)
		assert.Contains(t, f.concern().Detail, "1 event cannot be got back")
		f.Set(feedmock.Settings{Disabled: true})
		f.at(time.Hour)
		assert.Contains(t, f.concern().Detail, "GitLab has disabled the webhook")
	})
}

func TestAnEventThatStaysMissingIsAskedForLessAndLessOften(t *testing.T) {
	eachFixture(t, "github", func(t *testing.T, f *fixture) {
		f.at(-time.Hour)
		f.Emit(1)
		resends := 0
		for minute := range 40 {
			f.at(time.Duration(minute) * 61 * time.Second)
			resends += strings.Count(strings.Join(f.Calls(), " "), "POST")
		}
		assert.Equal(t, 4, resends)
		assert.Contains(t, f.concern().Detail, "1 event did not arrive after asking GitHub")
		f.at(3*day + time.Hour)
		assert.Equal(t, KindGap, f.concern().Kind)
	})
}

func TestGitHubsRateLimitsAreWaitedOut(t *testing.T) {
	eachFixture(t, "github", func(t *testing.T, f *fixture) {
		for i, c := range []struct {
			status int
			body   string
			header []string
			wait   time.Duration
		}{
			{http.StatusTooManyRequests, "", []string{"Retry-After", "90"}, 90 * time.Second},
			{http.StatusForbidden, "", []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", fmt.Sprint(time.Now().Add(time.Hour).Unix())}, time.Hour},
			{http.StatusForbidden, `{"message":"You have exceeded a secondary rate limit."}`, nil, 4 * time.Minute},
		} {
			now := time.Duration(i) * day
			f.answerWith(c.status, c.body, c.header...)
			progress := f.at(now)
			assert.Equal(t, Waiting, progress.State)
			assert.WithinDuration(t, f.now().Add(c.wait), progress.RetryAt, 20*time.Second)
			assert.Empty(t, f.concern())
			f.Calls()
			require.NoError(t, f.requestCheck(t.Context(), f.set.Sources[f.Name], checkRequest{}))
			f.at(now + c.wait/2)
			assert.Empty(t, f.Calls(), "not even a request cuts the wait short")
		}
	})
}

func TestAnAnswerThatIsNoListPassesOverNothing(t *testing.T) {
	for _, provider := range feedmock.Names {
		t.Run(provider, func(t *testing.T) {
			eachFixture(t, provider, func(t *testing.T, f *fixture) {
				f.at(-time.Hour)
				f.missedAgo(30 * time.Minute)
				for i, body := range []string{"", "<html>", "{}", `[{"id":`} {
					f.answerWith(http.StatusOK, body)
					assert.NotEmpty(t, f.at(time.Duration(i)*time.Hour).Problem, body)
				}
				assert.Equal(t, KindFailing, f.concern().Kind)
				f.Intercept(nil)
				assert.EqualValues(t, 1, f.at(5*time.Hour).Missing)
				assert.Empty(t, f.concern())
			})
		})
	}
}

func TestTheTokenFollowsNoRedirectToAnotherAddress(t *testing.T) {
	eachFixture(t, "github", func(t *testing.T, f *fixture) {
		elsewhere := feedmock.New(t, "github")
		f.answerWith(http.StatusMovedPermanently, "", "Location", elsewhere.URL+"/repos/acme/shop/hooks")
		assert.Equal(t, Failing, f.at(0).State)
		assert.Empty(t, elsewhere.Calls())
	})
}

func TestGitHubsOrganisationsAndApps(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	encoded := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	eachFixture(t, "github", func(t *testing.T, f *fixture) {
		f.Set(feedmock.Settings{AppKey: &key.PublicKey})
		f.configure("repo: acme/shop", "org: acme")
		f.at(-time.Hour)
		f.missedAgo(50 * time.Minute)
		assert.EqualValues(t, 1, f.at(-40*time.Minute).Resent)
		assert.Contains(t, strings.Join(f.Calls(), " "), "POST /orgs/acme/hooks/7/deliveries/")

		f.configure("token: "+feedmock.Token, "app_id: "+feedmock.AppID, "repo: acme/shop", fmt.Sprintf("private_key: %q", encoded))
		assert.Zero(t, f.at(time.Minute).Missing, "another webhook begins afresh")
		assert.Contains(t, f.concern().Detail, "1 event cannot be got back, and the log has each ID. The last one was still missing when recover was pointed")
		f.missedAgo(-2 * time.Minute)
		assert.EqualValues(t, 1, f.at(time.Hour).Resent)
		assert.Contains(t, strings.Join(f.Calls(), " "), "POST /app/hook/deliveries/")
	})
}

// receive stores the mock's webhooks from now on, and returns the count of those that it has stored or found to be duplicates.
func (f *fixture) receive() *atomic.Int64 {
	var count atomic.Int64
	relay := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		text, err := io.ReadAll(r.Body)
		assert.NoError(f.t, err)
		req := &webhook.Request{Source: f.Name, Status: webhook.Accepted, ReceivedAt: time.Now(), Method: r.Method, Header: r.Header, Body: text}
		body, err := payload.Of(req)
		assert.NoError(f.t, err)
		assert.NoError(f.t, f.storeRequest(req, f.set.PlanLate(r.Context(), req, body)))
		count.Add(1)
	}))
	f.t.Cleanup(relay.Close)
	f.SendTo(relay.URL)
	return &count
}

func (f *fixture) storeRequest(req *webhook.Request, plans []webhook.Plan) error {
	return f.config.Store.Write(f.t.Context(), func(tx *store.Tx) error { return tx.Receive(req, plans) })
}

func (f *fixture) requireArrived(event, installations int) {
	arrived, err := f.stored.Arrived(f.t.Context(), f.Name, fmt.Sprintf("%08x-b361-11eb-836d-0e4f3503ccbe", event), installations)
	require.NoError(f.t, err)
	require.True(f.t, arrived, "event %d", event)
}

func TestSettingsThatLeadToTheSameWebhookForgetNothing(t *testing.T) {
	eachFixture(t, "github", func(t *testing.T, f *fixture) {
		f.at(-time.Hour)
		f.missedAgo(55 * time.Minute)
		assert.EqualValues(t, 1, f.at(-50*time.Minute).Resent)
		assert.Empty(t, f.at(-30*time.Minute).Gap)

		f.missedAgo(25 * time.Minute)
		f.configure("repo: acme/shop", "repo: acme/shop, hook: 99")
		assert.Equal(t, Failing, f.at(-20*time.Minute).State, "a typo")
		f.missedAgo(15 * time.Minute)

		f.receive()
		f.configure("repo: acme/shop", "repo: acme/shop, hook: 7", f.URL, strings.Replace(f.URL, "127.0.0.1", "localhost", 1))
		assert.EqualValues(t, 3, f.at(0).Resent)
		for event := 1; event <= 3; event++ {
			f.requireArrived(event, 1)
		}
		f.at(time.Hour)
		assert.Empty(t, f.concern())
	})
}

func TestEachInstallationOfAGitHubAppGetsItsEvent(t *testing.T) {
	eachFixture(t, "github", func(t *testing.T, f *fixture) {
		f.at(-time.Hour)
		emit := func(event, installation int) {
			f.EmitAs(feedmock.Attempt{At: time.Now(), Event: event, Installation: installation})
		}
		// Event 1 misses both installations. Event 2 misses the first, and a page break comes between its entries.
		emit(1, 11)
		emit(1, 12)
		emit(2, 11)
		received := f.receive()
		emit(2, 12)
		for range 99 {
			emit(3, 11)
		}
		received.Store(0)

		assert.EqualValues(t, 2, f.at(0).Resent)
		f.requireArrived(1, 2)
		f.requireArrived(2, 2)
		f.at(time.Hour)
		assert.EqualValues(t, 4, received.Load(), "nothing is asked for twice")
		assert.Empty(t, f.concern())
	})
}

func TestARoutineCheckOfGitHubFindsAnAttemptThatGotNoAnswer(t *testing.T) {
	eachFixture(t, "github", func(t *testing.T, f *fixture) {
		f.at(-6 * time.Minute)
		f.missedAgo(4 * time.Minute)
		assert.EqualValues(t, 1, f.at(0).Resent)
		assert.NotContains(t, strings.Join(f.Calls(), " "), "status=", "GitHub's filter for failures goes by status codes")
	})
}
