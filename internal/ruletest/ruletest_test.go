package ruletest_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"relay/internal/payload"
	"relay/internal/rules"
	"relay/internal/ruletest"
	"relay/internal/webhook"
)

const rulesText = `
sources:
  shop: {verify: bearer, secret: "${UNSET}", id: .id, type: .type, redact: [.card], methods: [POST, PUT]}
  batch: {verify: none, split: ".[]", id: none}
  raw: {verify: none, id: hash}
destinations: {a: {url: "${UNSET}"}, b: {url: "http://b"}}
rules:
  - {name: paid, source: shop, events: paid, when: .n > 0, transform: '{n, card}', to: a}
  - {name: both, source: shop, events: both, to: [a, b]}
  - {name: none, source: shop, events: none, transform: empty, to: a}
  - {name: broken, source: shop, events: broken, transform: 'error("boom")', to: a}
  - name: api
    source: shop
    events: api
    transform: '[now, $event.path[0], $event.query.q, $event.headers.authorization] | join(" ")'
    content_type: text/plain
    request: '{method: "PUT", path: ["n", .n], query: {n}, headers: {"x-n": .n}}'
    order: {key: '[.n]', version: .at}
    to: a
  - {name: items, source: batch, transform: '{n}', to: a}
  - {name: echo, source: raw, transform: '[.]', to: a}
`

func loadRules(t *testing.T) *rules.Set {
	t.Helper()
	set, err := rules.Parse("rules.yaml", []byte(rulesText), rules.Options{NoSecrets: true})
	require.NoError(t, err)
	return set
}

// run returns the differences, or else the faults, of a file with one case.
func run(t *testing.T, set *rules.Set, text string) string {
	file, err := ruletest.Parse("t.yaml", []byte(text))
	if err != nil {
		return err.Error()
	}
	results, err := file.Run(t.Context(), set)
	if err != nil {
		return err.Error()
	}
	require.Len(t, results, 1)
	return strings.Join(results[0].Differences, "\n")
}

func TestCases(t *testing.T) {
	t.Parallel()
	set := loadRules(t)
	const (
		paid = "source: shop, payload: {id: 9007199254740993, type: paid, n: 9007199254740993}, "
		api  = `source: shop, path: "eu?q=x", headers: {authorization: Bearer x}, received_at: 1970-01-01T00:01:00Z,
		        payload: {id: 1, type: api, n: 7, at: "1970-01-01T01:00:05+01:00"}, `
	)
	of := func(kind string) string { return "source: shop, payload: {id: 1, n: 0, type: " + kind + "}, " }
	for keys, want := range map[string]string{
		paid + `events: [{id: 9007199254740993, type: paid}], deliveries: [{rule: paid, body: {n: 9007199254740993.0, card: null, event_id: "9007199254740993"}}]`:                   "",
		of("both") + "deliveries: [{rule: both, unchanged: true}, {rule: both, destination: a, body: {id: 1, n: 0, type: both}}]":                                                    "",
		of("none") + "deliveries: [{rule: none, status: skipped}]":                                                                                                                   "",
		of("broken") + "deliveries: [{rule: broken, status: failed, reason: boom}]":                                                                                                  "",
		api + `deliveries: [{rule: api, body: "60 eu x ", content_type: text/plain, method: put, path: [n, 7], query: {n: 7}, headers: {X-N: 7}, order_key: [7], order_version: 5}]`: "",
		"source: batch, payload: [{n: 1}, {n: 2}], deliveries: [{rule: items, body: {n: 1, event_id: fresh}}, {rule: items, body: {n: 2, event_id: fresh}}]":                         "",
		"source: raw, headers: {content-type: application/x-www-form-urlencoded}, payload: a=1, deliveries: [{rule: echo, body: [{a: '1'}]}]":                                        "",
		"source: raw, base64: aGk=, deliveries: [{rule: echo, body: [hi]}]":                                                                                                          "",
		"source: relay, payload: {type: source.silent}, deliveries: []":                                                                                                              "",

		paid + `deliveries: [{rule: paid, body: {n: 9007199254740992, card: null, event_id: "9007199254740993"}}]`: "-  \"n\": 9007199254740992\n+  \"n\": 9007199254740993",
		paid + "deliveries: []":                                                     "unexpected delivery of paid to a: pending",
		paid + "deliveries: [{rule: paid}, {rule: paid}]":                           "the rule gave fewer than the case lists",
		paid + "deliveries: [{rule: paid, destination: b}]":                         "the rule does not send to b",
		paid + "deliveries: [{rule: items}]":                                        "the rule does not take the source shop",
		paid + "deliveries: [{rule: paid, unchanged: true}]":                        "unchanged of paid to a is false, not true",
		paid + "events: [], deliveries: [{rule: paid}]":                             "the number of events is 1, not 0",
		paid + "events: [{type: x}], deliveries: [{rule: paid}]":                    `type of event 1 is "paid", not "x"`,
		of("paid") + "deliveries: [{rule: paid}]":                                   "missing delivery of paid: when: .n > 0 gave false",
		of("broken") + "deliveries: [{rule: broken}]":                               "should be pending, but is failed (transform: ",
		of("broken") + "deliveries: [{rule: broken, status: failed, reason: bang}]": `which lacks "bang"`,
		of("none") + "deliveries: [{rule: none, status: skipped, body: {}}]":        "a skipped delivery has no body",
		api + "deliveries: [{rule: api, method: POST}]":                             `method of api to a is "PUT", not "POST"`,
		api + "deliveries: [{rule: api, content_type: text/xml}]":                   "content_type of api",
		api + "deliveries: [{rule: api, path: []}]":                                 "path of api",
		api + "deliveries: [{rule: api, query: {}}]":                                "query of api",
		api + "deliveries: [{rule: api, headers: {}}]":                              "headers of api",
		api + "deliveries: [{rule: api, order_key: 7}]":                             "order_key of api",
		api + "deliveries: [{rule: api, order_version: 6}]":                         "order_version of api",
		"source: shop, payload: {type: paid}, deliveries: [{rule: paid}]":           "note on event 1: id: gave null",

		paid: "the case needs deliveries",
		paid + "deliveries: [{rule: paid, bdoy: 1}]":        `unknown key "bdoy"; did you mean "body"?`,
		paid + "deliveries: [{body: 1}]":                    "needs the name of its rule",
		paid + "deliveries: [{rule: piad}]":                 `unknown rule "piad"; did you mean "paid"?`,
		paid + "deliveries: [{rule: paid, destination: c}]": `unknown destination "c"`,
		paid + "deliveries: [{rule: paid, status: ok}]":     "use one of: failed, pending, skipped",
		paid + "file: a.json, deliveries: []":               "exactly one of payload, file and base64",
		paid + "method: GET, deliveries: []":                "it takes POST, PUT",
		paid + "received_at: noon, deliveries: []":          "received_at is a time",
		"payload: {}, deliveries: []":                       "needs a source",
		"source: shpo, payload: {}, deliveries: []":         `t.yaml:1:18: unknown source "shpo"; did you mean "shop"?`,
		"source: shop, file: none.json, deliveries: []":     "no such file",
	} {
		got := run(t, set, "tests: [{"+keys+"}]")
		if want == "" {
			assert.Empty(t, got, keys)
		} else {
			assert.Contains(t, got, want, keys)
		}
	}
	assert.Contains(t, run(t, set, "tests: []"), "the file has no cases")
}

func export(t *testing.T, set *rules.Set, source string, body []byte) string {
	req := &webhook.Request{
		Source: source, Method: http.MethodPost, ReceivedAt: time.Unix(60, 5), Path: "/eu", Query: "q=x", Body: body,
		Header: http.Header{"Content-Length": {"1"}, "X-Trace": {"1", "caf\xe9"}},
	}
	p, err := payload.Of(req)
	require.NoError(t, err)
	text, err := ruletest.Export(t.Context(), set, "recorded", req, p)
	require.NoError(t, err)
	require.Empty(t, run(t, set, string(text)), "%s", text)
	return string(text)
}

func TestExportHidesRedactedValues(t *testing.T) {
	t.Parallel()
	assert.Equal(t, `tests:
  - name: recorded
    source: shop
    received_at: "1970-01-01T00:01:00.000000005Z"
    method: POST
    path: "/eu?q=x"
    headers:
      X-Trace:
        - "1"
        - "caf�"
    payload:
      card: "[hidden]"
      id: e1
      n: 9007199254740993
      type: paid
    events:
      - id: e1
        type: paid
    deliveries:
      - rule: paid
        destination: a
        body:
          card: "[hidden]"
          event_id: e1
          n: 9007199254740993
`, export(t, loadRules(t), "shop", []byte(`{"id":"e1","type":"paid","n":9007199254740993,"card":"4242424242424242"}`)))
}

func TestExportedCasesPass(t *testing.T) {
	t.Parallel()
	set := loadRules(t)
	for _, kind := range []string{"both", "none", "broken", "api"} {
		assert.Contains(t, export(t, set, "shop", []byte(`{"id":1,"n":7,"at":1.5,"type":"`+kind+`"}`)), "rule: "+kind)
	}
	export(t, set, "batch", []byte(`[{"n":1},{"n":2}]`))
	for _, body := range []string{"", "null", ` "text"`, "\xff\x00", "<a>\n</a>\n", `{"<<":{"1e999":[1e999,"1e999","~",-0,{},[]]}}`} {
		export(t, set, "raw", []byte(body))
	}
	for seed := range 200 {
		text := rapid.String().Example(seed)
		object, err := json.Marshal(map[string]string{text: text})
		require.NoError(t, err)
		export(t, set, "raw", []byte(text))
		export(t, set, "raw", object)
	}
}
