package history

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/webhook"
)

const redactingRules = `
sources:
  shop: {verify: none, id: '"id-" + .email', type: '.email | ascii_upcase | tonumber', redact: [.email, '.cards[].number']}
  batch: {verify: none, id: .id, split: '.items[]', redact: [.email]}
destinations:
  crm: {url: "http://127.0.0.1:9/"}
rules:
  - {name: whole, source: [shop, batch], to: crm}
  - name: overridden
    source: shop
    transform: '{to: .email, text: "Hi \(.email)!", coded: (.email | @base64), double: (.cents * 2), last: .cards[0].number[-8:]}'
    request: '{path: [.email, (.email | ascii_upcase), .cents], query: {who: .email}, headers: {"X-Who": (.email | @base64)}}'
    to: crm
  - {name: text, source: shop, transform: '"Hi " + (.email | ascii_upcase)', content_type: text/plain, to: crm}
  - {name: quoting, source: shop, transform: '.email | ascii_upcase | keys', to: crm}
  - {name: asking, source: shop, when: '.email | ascii_upcase | keys', to: crm}
`

const email, card = "zelda@hyrule.example", "4242424298765432"

var coded = base64.StdEncoding.EncodeToString([]byte(email))

// everythingShown returns, as one text, all that a Reader says about what is stored.
func everythingShown(f *fixture) string {
	ctx, shown := f.t.Context(), []any{}
	requests, events, deliveries := all(f.t, f.Requests, Query{Previews: true}), all(f.t, f.Events, Query{Previews: true}), all(f.t, f.Deliveries, Query{})
	ids := pluck(requests, func(r Request) string { return r.ID })
	ids = append(ids, pluck(events, func(e Event) string { return e.ID })...)
	ids = append(ids, pluck(deliveries, func(d Delivery) string { return d.ID })...)
	for _, id := range ids {
		body, _ := f.Body(ctx, id) // some deliveries have none
		diff, err := f.Diff(ctx, id, requests[0].ID)
		require.NoError(f.t, err)
		shown = append(shown, f.story(id), string(body.Data), diff)
	}
	for source := range f.rules.Current().Sources {
		copies, err := f.Copies(ctx, Query{Filter: Filter{Source: source}}, "http://localhost/")
		require.NoError(f.t, err)
		shown = append(shown, copies, pluck(copies.Items, func(c Copy) string { return string(c.Body) }))
	}
	failing, err := f.Events(ctx, Query{Filter: Filter{Where: "error(tojson + ($event | tojson))"}})
	require.NoError(f.t, err)
	answers, err := f.Answers(ctx, "crm")
	require.NoError(f.t, err)
	require.Len(f.t, answers, 1)
	shown = append(shown, answers, all(f.t, f.Requests, Query{Filter: Filter{Text: "cents"}}))
	text, err := json.Marshal(append(shown, requests, events, deliveries, failing))
	require.NoError(f.t, err)
	return strings.ToLower(string(text))
}

func TestRedactionHoldsEverywhere(t *testing.T) {
	each(t, redactingRules, func(t *testing.T, f *fixture) {
		body := `{"email":"` + email + `","cents":21,"cards":[{"number":"` + card + `"}]}`
		request := f.Post("shop", body, "X-Customer", email)
		f.Post("shop", body)
		f.Receive(webhook.Rejected, "shop", body)
		f.Post("batch", `{"items":[{"id":1,"email":"`+email+`"},{"id":2}]}`)
		f.Post("other", `{"plain":true}`)
		overridden := f.story(request).Events[0].Deliveries[1]
		f.Answer(overridden.ID, webhook.Pending, 400, `{"error":"no user `+email+` or `+coded+`"}`)

		require.JSONEq(t, `{"event_id":"id-[hidden]","to":"[hidden]","text":"Hi [hidden]!","coded":"[hidden]","double":42,"last":"[hidden]"}`, overridden.Sent.Body.Text)
		require.Equal(t, "http://127.0.0.1:9/[hidden]/[hidden]/21?who=[hidden]", overridden.Sent.URL)

		for _, rules := range []string{redactingRules, "sources: {other: {verify: none, id: none}}"} {
			f.UseRules(rules)
			shown := everythingShown(f)
			require.Contains(t, shown, "no user [hidden] or [hidden]")
			for _, secret := range []string{"zelda", "hyrule", "98765432", strings.ToLower(coded[:8])} {
				before, _, found := strings.Cut(shown, secret)
				require.False(t, found, "%s is shown after %s", secret, before[max(len(before)-200, 0):])
			}
			for _, probe := range []string{`.email | startswith("z")`, `tojson | test("zelda")`, `$event | tojson | test("zelda")`} {
				require.Empty(t, all(t, f.Events, Query{Filter: Filter{Where: probe}}), probe)
				require.Empty(t, all(t, f.Requests, Query{Filter: Filter{Where: probe}}), probe)
				require.Empty(t, walk(f, KindDeliveries, Filter{Where: probe}, 0), probe)
			}
			for _, probe := range []string{"zelda", "Hyrule.example", "98765432"} {
				require.Empty(t, all(t, f.Events, Query{Filter: Filter{Text: probe}}), probe)
				require.Empty(t, all(t, f.Requests, Query{Filter: Filter{Text: probe}}), probe)
				require.Empty(t, walk(f, KindDeliveries, Filter{Text: probe}, 0), probe)
			}
			require.Len(t, all(t, f.Events, Query{Filter: Filter{Where: ".cents == 21"}}), 1)
		}
	})
}

func TestABrokersErrorIsMaskedAsAnAnswerIs(t *testing.T) {
	const text = `
sources: {shop: {verify: none, id: .id, redact: [.email, .card.number]}}
rules: [{name: coded, source: shop, transform: '{coded: (.email | @base64)}', to: "http://127.0.0.1:9/"}]`
	each(t, text, func(t *testing.T, f *fixture) {
		fail := func(body, quote string) {
			f.Post("shop", body)
			f.End(f.Running("coded")[0], webhook.Failed, webhook.Attempt{Code: webhook.CodeBroker, Problem: "no user " + quote})
		}
		fail(`{"id":"a","email":"`+email+`"}`, coded)
		fail(`{"id":"b","email":"link@hyrule.example"}`, "link@hyrule.example")
		// The path .card.number cannot be followed, so all of this payload is hidden.
		fail(`{"id":"c","email":"`+email+`","card":"none"}`, email)

		for _, reader := range []*Reader{f.Reader, f.For(Access{Guarded: true})} {
			deliveries := all(t, reader.Deliveries, Query{})
			require.Equal(t, []string{webhook.CodeBroker.Text(), "no user [hidden]", "no user [hidden]"}, pluck(deliveries, func(d Delivery) string { return d.Reason }))
			for _, d := range deliveries {
				story, err := reader.Story(t.Context(), d.ID)
				require.NoError(t, err)
				require.Equal(t, d.Reason, story.Events[0].Deliveries[0].History[0].Problem)
			}
			causes, err := reader.Causes(t.Context())
			require.NoError(t, err)
			keys := pluck(causes.Items, func(c Cause) string { return c.Key })
			slices.Sort(keys)
			require.Len(t, slices.Compact(keys), 3, "each group's buttons act on that group")
		}
	})
}
