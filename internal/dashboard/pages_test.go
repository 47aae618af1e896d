package dashboard_test

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/history"
	"relay/internal/replay"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

func TestRedactionHoldsOnEveryPage(t *testing.T) {
	t.Parallel()
	const card, otherCard = "card-4242424242", "card-5555555555"
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		service := relaytest.NewService(t)
		service.Handle(func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/declined/"+card, http.StatusTemporaryRedirect)
		})
		s := signedIn(t, dsn, strings.ReplaceAll(`
sources:
  shop: {verify: none, id: .id, redact: [.card]}
rules:
  - {name: whole, source: shop, to: SERVICE, retries: 0}
  - {name: encoded, source: shop, to: SERVICE, retries: 0, transform: '{card, code: (.card | @base64)}', request: '{path: [.card]}'}
  - {name: broken, source: shop, to: SERVICE, transform: '.card + 1'}
`, "SERVICE", service.URL))
		request := s.post(`{"id":"o1","card":"` + card + `"}`)
		duplicate := s.post(`{"id":"o1","card":"` + otherCard + `"}`)

		paths := append([]string{"/compare?id=" + request + "&id=" + duplicate, "/events?where=error(.card)", "/playground?transform=error(.card)"}, pages...)
		ids := []string{request, duplicate, "o1"}
		for _, d := range s.await("failed", 3) {
			paths = append(paths, "/preview?wait=1&verb=replay&way=current-rules&id="+d.ID, "/playground?id=o1&rule="+d.Rule)
			if d.Rule != "broken" {
				ids = append(ids, d.ID)
			}
		}
		paths = append(paths, s.causePreview("replay", "answered 307"), "/destinations/whole", "/destinations/encoded", "/sources/shop", "/events?text=card", "/requests?text=card")
		for _, id := range ids {
			paths = append(paths, "/download?id="+id, "/show?id="+id, "/body?id="+id, "/curl?id="+id, "/playground?transform=.card|@base64&id="+id)
		}
		for _, path := range paths {
			page := s.page(path)
			for _, hidden := range []string{card[:9], otherCard[:9], base64.StdEncoding.EncodeToString([]byte(card))[:12]} {
				require.NotContains(t, page, hidden, path)
			}
		}
		probe := url.QueryEscape(`.card | startswith("card-4")`)
		require.Contains(t, s.page("/events?where="+probe), "No events match")
		require.Contains(t, s.page("/playground?id=o1&when="+probe), "when gave false")
	})
}

func TestActingOnACauseTakesThatGroupAlone(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		service := relaytest.NewService(t)
		service.Handle(func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(map[byte]int{'a': http.StatusConflict, 'b': http.StatusGone}[r.Header.Get("Relay-Event-Id")[0]])
		})
		s := signedIn(t, dsn, quietRules+"\nrules: [{name: orders, source: shop, retries: 0, transform: '{n: (.n + 1)}', to: '"+service.URL+"'}]")
		for _, body := range []string{`{"id":"a1"}`, `{"id":"a2"}`, `{"id":"a3"}`, `{"id":"b1"}`, `{"id":"c1","n":"x"}`, `{"id":"c2","n":"y"}`} {
			s.post(body)
		}
		s.await("failed", 6)
		var causes history.Causes
		require.NoError(t, s.api.Get(t.Context(), "/causes", nil, &causes))
		require.Len(t, causes.Items, 3)
		conflicts, errors := causes.Items[0], causes.Items[1]
		require.EqualValues(t, 3, conflicts.Count)
		require.EqualValues(t, 2, errors.Count, "jq's messages differ, and are one cause")

		discardErrors := s.page(s.causePreview("discard", "cannot add"))
		s.confirm(discardErrors)
		for _, d := range s.await("discarded", 2) {
			require.Contains(t, d.EventID, "c")
		}
		require.Regexp(t, "(?s)Nothing was done.*No failure has this cause", s.confirm(discardErrors))

		preview := s.page(s.causePreview("replay", "answered 409"))
		// The group outlasts the delivery that stood for it.
		s.confirm(s.page("/preview?wait=1&verb=discard&id=" + conflicts.Newest.ID))
		s.await("discarded", 3)
		s.post(`{"id":"a4"}`) // fails in the same way, but was not previewed
		s.await("failed", 4)
		service.AnswerWith(http.StatusOK)
		s.confirm(preview)
		s.await("delivered", 2)
		left := s.await("failed", 2)
		require.Equal(t, []string{"a4", "b1"}, []string{left[0].EventID, left[1].EventID})
	})
}

func TestOverviewCountsAndPauses(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		s := signedIn(t, dsn, quietRules+"\nrules: [{name: orders, source: shop, to: '"+relaytest.NewService(t).URL+"'}]")
		require.Contains(t, s.page("/"), "relay send shop")
		paused := s.send(http.MethodPost, "/destinations/orders/pause", nil, http.Header{"Referer": {"http://relay.test/status"}})
		require.Equal(t, "/status", paused.Header.Get("Location"))
		for _, id := range []string{"1", "2", "2"} {
			s.post(`{"id":` + id + `}`)
		}
		require.Regexp(t, "(?s)orders is paused.*2 deliveries wait", s.page("/"))
		s.send(http.MethodPost, "/destinations/orders/resume", nil, nil)

		for _, period := range history.Periods {
			var traffic history.Traffic
			relaytest.Until(t, "the tallies", func() bool {
				require.NoError(t, s.api.Get(t.Context(), "/traffic", url.Values{"period": {period.Name}}, &traffic))
				return traffic.Total.Delivered == 2
			})
			require.Equal(t, &history.Counts{Accepted: 2, Duplicate: 1}, traffic.Sources["shop"])
			require.EqualValues(t, 2, traffic.Rules["orders"].Matched)
			require.Positive(t, traffic.Destinations["orders"].Latency.Quantile(0.5))
			require.Contains(t, s.page("/?period="+period.Name), "33.3% of verified requests")
		}
		require.Contains(t, s.page("/"), "Nothing needs attention")
	})
}

func TestPagesOfAnErasedEvent(t *testing.T) {
	t.Parallel()
	s := signedIn(t, testenv.SQLite(t), quietRules+"\nrules: [{name: orders, source: shop, to: '"+relaytest.NewService(t).URL+"'}]")
	request := s.post(`{"id":"o1","name":"private"}`)
	s.await("delivered", 1)
	require.NoError(t, s.api.Call(t.Context(), http.MethodPost, "/jobs", replay.Action{Verb: replay.Erase, IDs: []string{request}}, new(replay.Job)))
	relaytest.Until(t, "the erasure", func() bool { return strings.Contains(s.page("/show?id="+request), "were erased") })
	for _, path := range append([]string{"/show?id=" + request}, pages...) {
		require.NotContains(t, s.page(path), "private", path)
	}
}

func TestPlaygroundKnowsWhichEventsARuleTakes(t *testing.T) {
	t.Parallel()
	s := signedIn(t, testenv.SQLite(t), `
sources: {shop: {verify: none, id: .id, type: .type}}
rules: [{name: paid, source: shop, events: [paid], when: .id, to: '`+relaytest.NewService(t).URL+`'}]`)
	for eventType, matched := range map[string]bool{"paid": true, "refunded": false} {
		s.post(`{"id":"` + eventType + `","type":"` + eventType + `"}`)
		var result history.TrialResult
		require.NoError(t, s.api.Call(t.Context(), http.MethodPost, "/trials", history.Trial{ID: eventType, Rule: "paid", When: "true"}, &result))
		require.Equal(t, matched, result.Matched, eventType)
		require.Equal(t, !matched, strings.Contains(s.page("/playground?rule=paid&id="+eventType), "does not take this type"))
	}
}

func TestBadInputIsExplained(t *testing.T) {
	t.Parallel()
	s := signedIn(t, testenv.SQLite(t), quietRules)
	s.post(`{"id":"o1"}`)
	for path, want := range map[string]string{
		"/?period=year": "hour, day or week", "/events?since=soon": "is not a duration", "/events?where=.[": "where:",
		"/requests?status=failed": "have no status", "/deliveries?cursor=x": "cursor:", "/sources/none": "no source", "/destinations/none": "no destination", "/show?id=none": "no request, event or delivery",
		"/compare?id=o1": "exactly two", "/preview?verb=erase&id=o1": "replay or discard", "/preview?verb=replay": "say what to replay",
		"/playground?rule=none": "no rule", "/jobs/none": "no job", "/none": "no such page",
	} {
		got := s.send(http.MethodGet, path, nil, nil)
		require.Less(t, got.StatusCode, http.StatusInternalServerError, path)
		require.Regexp(t, `role="alert".*`+want, got.text, path)
	}
}

func TestTheOverviewDoesNotCallAConditionEveryEvent(t *testing.T) {
	t.Parallel()
	s := signedIn(t, testenv.SQLite(t), `
sources: {shop: {provider: stripe, secret: whsec_0123456789abcdef}}
rules: [{name: large, source: shop, when: .cents > 100, to: "http://127.0.0.1:9/"}]`)
	require.Contains(t, s.page("/"), "any type, on a condition")
	require.Contains(t, s.page("/sources/shop"), "<code>.data.object.client_secret</code>")
}
