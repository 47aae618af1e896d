package rules_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/rules"
	"relay/internal/yamlfile"
)

// withSource, withDestination and withRule put the given keys into an otherwise sound file.
func withSource(keys string) string {
	return "sources:\n  s: {" + keys + "}\nrules: [{name: r, source: s, to: 'http://service'}]"
}

func withOpenSource(keys string) string { return withSource("verify: none, id: hash, " + keys) }

func withDestination(keys string) string {
	return "destinations:\n  d: {" + keys + "}\nrules: [{name: r, source: relay, to: d}]"
}

func withURL(keys string) string { return withDestination("url: 'https://service', " + keys) }

func withRule(lines string) string {
	return "rules:\n- name: r\n  source: relay\n  to: http://service\n  " + lines
}

// Wherever a case has hunter2, it stands for a secret.
var faults = map[string]string{
	withSource("provider: stripe"):                                                `2:3: anyone could post to this source`,
	withSource("verify: none"):                                                    `2:3: a source with no provider needs id`,
	withSource("provider: strpie, secret: hunter2"):                               `2:17: unknown provider "strpie"; did you mean "stripe"?`,
	withSource("provider: nobody-known, secret: hunter2"):                         "`relay providers` lists",
	withSource("provider: stripe, secert: hunter2"):                               `2:25: unknown key "secert"; did you mean "secret"?`,
	withSource("provider: stripe, secret: []"):                                    `secret is an empty list`,
	withSource("provider: stripe, secret: ' '"):                                   `secret is empty`,
	withSource("provider: stripe, secret: "):                                      `secret has no value`,
	withSource("provider: stripe, secret: {a: hunter2}"):                          `secret must be text`,
	withSource("provider: stripe, secret: $STRIPE_SECRET"):                        `write ${NAME}, not $NAME`,
	withSource("provider: stripe, secret: 'hunter2${RELAY_UNSET}'"):               `2:41: the variable RELAY_UNSET is not set`,
	withSource("provider: stripe, secret: '${A:-hunter2}'"):                       `with no default`,
	withSource("provider: stripe, secret: '${whsec_hunter2Xy9}'"):                 `the name of a variable, not its value`,
	withSource("provider: stripe, secret: '${hunter2'"):                           `write a reference as ${NAME}`,
	withSource("provider: stripe, secret: '${file:no/such}'"):                     `no such file`,
	withSource("provider: stripe, secret: [${A}, hunter2]"):                       `put quotes around a value with a variable`,
	withSource("provider: adyen, secret: [abcd, hunter2]"):                        `2:39: the secret is not hex`,
	withSource("id: hash, secret: hunter2"):                                       `nothing says how to check the secret`,
	withSource("id: hash, verify: bearer, token: hunter2hunter2hunter2"):          `verify has nothing to check against`,
	withSource("id: hash, verify: hunter2, secret: s"):                            `use one of: basic, bearer, none, standard-webhooks`,
	withSource("id: hash, verify: basic, secret: hunter2"):                        `user:password`,
	withSource("id: hash, verify: {hmac: sha256}, secret: s"):                     `verify needs header`,
	withSource("id: hash, verify: {hmac: sha-256, header: x}, secret: s"):         `did you mean "sha256"?`,
	withSource("id: hash, verify: {header: x, encoding: hex}, secret: s"):         `encoding belongs to a signature`,
	withSource("id: hash, verify: {hmac: sha1, header: x, signed: a}, secret: s"): `needs {body}`,
	withSource("id: hash, token: hunter2/a"):                                      `a token is up to 200`,
	withSource("verify: none, id: false"):                                         `a constant id`,
	withSource("verify: none, id: event_id"):                                      `a field starts with a dot`,
	withOpenSource("secret: hunter2"):                                             `would never be checked`,
	withOpenSource("methods: [PSOT]"):                                             `did you mean "post"?`,
	withOpenSource("allow_ips: []"):                                               `allow_ips is an empty list`,
	withOpenSource("allow_ips: [10.0.0.0/33]"):                                    `allow_ips takes a list`,
	withOpenSource("dedupe: 30"):                                                  `dedupe is not a duration`,
	withOpenSource("dedupe: 0s"):                                                  `dedupe must be more than zero`,
	withOpenSource("split: true"):                                                 `split is false, or jq`,
	withOpenSource("reply: {status: 500}"):                                        `status must be from 200 to 299`,
	withOpenSource("reply: {status: 204, body: ok}"):                              `a 204 answer has no body`,
	withOpenSource("forward_headers: [cookie]"):                                   `Cookie is a credential`,
	withOpenSource("forward_headers: [x-shop-token]"):                             `X-Shop-Token is a credential, or is named like one`,
	withOpenSource("forward_headers: ['X-*-Id']"):                                 `one final *`,
	withOpenSource("forward_headers: [idempotency-key]"):                          `the relay sets Idempotency-Key itself`,
	withOpenSource("forward_headers: [host]"):                                     `never travels`,
	withDestination("url: '127.0.0.1:3000/hunter2'"):                              `must start with http:// or https://`,
	withOpenSource("redact: ['.a + 1']"):                                          `not a path`,
	"sources: {Relay: {}}":                                                        `1:11: "relay" is the built-in source`,
	"sources: {a/b: {verify: none, id: hash}}":                                    `1:11: a name is 1 to 64`,
	"sources: {..: {verify: none, id: hash}}":                                     `1:11: a name is 1 to 64`,
	"sources: {a: &a {verify: none, id: hash}, A: *a}":                            `the name "A" is used on line 1 already`,
	"sources:\n a: {id: hash, token: hunter2}\n b: {id: hash, token: hunter2}":    `3:23: the source on line 2 has the same token`,

	withDestination(""):                                                             `2:3: the destination needs a url`,
	withDestination("url: service/hunter2"):                                         `must start with http:// or https://`,
	withDestination("url: 'http://u:hunter2/@service'"):                             `the URL is malformed`,
	withDestination("url: 'http://service:99999'"):                                  `the URL is malformed`,
	withDestination("url: 'http://service?k=a#hunter2'"):                            `write it as %23`,
	withURL("secret: hunter2"):                                                      `whsec_ followed by base64`,
	withURL("timeout: 2h"):                                                          `timeout must be at most 1h`,
	withURL("concurrency: 10001"):                                                   `concurrency must be from 1 to 10000`,
	withURL("concurrency: 0"):                                                       `concurrency must be from 1 to 10000`,
	withURL("rate: 50"):                                                             `such as 50/s`,
	withURL("rate: 0/s"):                                                            `such as 50/s`,
	withURL("success: []"):                                                          `success is empty`,
	withURL("no_retry: [4x]"):                                                       `no_retry takes statuses`,
	withURL("outage: 0"):                                                            `outage must be true or false`,
	withURL(`headers: {X-Key: "hunter2\nX: y"}`):                                    `holds a line break`,
	withURL(`headers: {"Bearer hunter2": a}`):                                       `not a header's name`,
	withURL("headers: {x-a: a, X-A: hunter2}"):                                      `given twice`,
	withURL("headers: {idempotency-key: a}"):                                        `the relay sets Idempotency-Key itself`,
	withURL("headers: {content-length: 1}"):                                         `belongs to the connection`,
	withURL("headers: {Authorization: Bearer ${A}}"):                                `put quotes around a value with a variable`,
	withURL("oauth2: {client_secret: hunter2}"):                                     `oauth2 needs token_url`,
	withURL("tls: {ca: no/such}"):                                                   `no such file`,
	withURL("tls: {ca: load.go}"):                                                   `holds no PEM certificate`,
	withURL("tls: {cert: load.go}"):                                                 `needs both cert and key`,
	withURL("tls: {cert: load.go, key: load.go}"):                                   `are not a pair`,
	withURL("tls: {cert: load.go, key: -----BEGIN hunter2}"):                        `key is the path of a PEM file`,
	withDestination("url: 'http://u:hunter2@service', headers: {authorization: a}"): `sets Authorization too`,

	withRule("transform: {a: .b}"):                                            `5:14: transform must be text, but YAML reads this as a map; put 'single quotes' around it`,
	withRule("transform: |\n    {a: 1,\n     b: )}"):                          `7:9: bad jq in transform: unexpected token ")"`,
	withRule("when: .a == 'paid'"):                                            `5:15: bad jq in when: unexpected token "'"; jq's strings take`,
	withRule("when: .a && .b"):                                                `and, or and not`,
	withRule(`when: .a == "order #1"`):                                        `starts a YAML comment`,
	withRule("when: .a == ${LIMIT}"):                                          `jq sees no variables`,
	withRule("when: $evnt.type"):                                              `5:9: bad jq in when: variable not defined: $evnt; the relay defines only $event`,
	withRule("when: ''"):                                                      `when is empty`,
	withRule("when:"):                                                         `when has no value`,
	withRule("events: []"):                                                    `events is an empty list`,
	withRule("event: a"):                                                      `did you mean "events"?`,
	withRule("id_field: true"):                                                `id_field is the name of a key`,
	withRule("content_type: text/plain"):                                      `add one, such as transform: .`,
	withRule("content_type: json"):                                            `content_type is a media type`,
	withRule("order: {version: .v}"):                                          `version needs key`,
	withRule("order: .id"):                                                    `order must be a map`,
	withRule("retries: -1"):                                                   `retries must be from 0 to 10000`,
	withRule("backoff: [1s, soon]"):                                           `5:17: backoff is not a duration`,
	"rules: [{source: relay, to: 'http://a'}]":                                `1:9: the rule needs the key "name"`,
	"rules: [{name: r, source: really, to: 'http://a'}]":                      `unknown source "really"; did you mean "relay"?`,
	"rules: [{name: r, source: [relay, relay], to: 'http://a'}]":              `in this list twice`,
	"rules: [{name: r, source: relay, to: ['http://a/hunter2', 'http://b']}]": `a URL must be a rule's only destination`,
	"rules: [{name: r, source: relay, to: 'a?k=hunter2'}]":                    `1:38: unknown destination`,
	withRule("\n- {name: r, source: relay, to: 'http://a'}"):                  `6:10: the name "r" is used on line 2 already`,
	withRule("\ndestinations: {r: {url: 'http://a'}}"):                        `line 6 has a destination of this name`,
	strings.Replace(withURL(""), "to: d", "to: dd", 1):                        `unknown destination "dd"; did you mean "d"?`,
}

func TestEachFaultIsReportedOnce(t *testing.T) {
	t.Parallel()
	for text, want := range faults {
		_, err := rules.Parse("rules.yaml", []byte(text), rules.Options{})
		if assert.ErrorContains(t, err, want, text) {
			assert.Len(t, err, 1, text)
			assert.NotContains(t, err.Error(), "hunter2", text)
		}
	}
}

var warnings = map[string]string{
	withSource("provider: hubspot, secret: s, split: false"):                                   `2:3: the provider signs the URL that it posts to; set --public-url`,
	withSource("provider: adyen, secret: abcd"):                                                `rule r cannot pass on the provider's signature or token: each item of a split`,
	withSource("provider: linear, secret: s"):                                                  `the signed timestamp is inside the body`,
	withSource("provider: discord, secret: " + strings.Repeat("a", 64)):                        `only the provider can sign`,
	withSource("provider: strapi, secret: s"):                                                  `is never forwarded`,
	withSource("provider: meta, secret: s, split: false"):                                      `without verify_token`,
	withSource("id: hash, token: short"):                                                       `can be guessed`,
	withSource("verify: none, id: none, dedupe: 1d"):                                           `dedupe is unused`,
	withOpenSource("verify_token: t"):                                                          `verify_token is unused`,
	withURL("success: 404"):                                                                    `a 200 would be retried`,
	withURL("secret: whsec_c2hvcnQ="):                                                          `fewer than 24 bytes`,
	withDestination("url: 'http://a', tls: {}"):                                                `tls has no effect`,
	withRule(`transform: '{key: "${KEY}"}'`):                                                   `5:22: ${...} stays as it is in transform`,
	withRule(`transform: $ENV.HOME`):                                                           `5:14: transform: `,
	withRule("events: delivery.faild"):                                                         `did you mean "delivery.failed"?`,
	withRule(`when: $event.query.token == "a"`):                                                `$event.query["token"] is named like a credential`,
	withRule(`when: .a // $event.headers["x-shop-token"]`):                                     `removed on arrival`,
	withOpenSource("split: '.[]', forward_headers: X-Shop"):                                    `travel only with an unchanged body`,
	strings.Replace(withOpenSource("forward_headers: X-Shop"), "to:", "transform: .a, to:", 1): `travel only with an unchanged body`,
	`sources: {s: {provider: stripe, secret: sk_live_1, expect_every: 1h}}`:                    `looks like an API key`,
	`sources: {s: {provider: github, secret: '"a"', expect_every: 1h}}`:                        `quotes or spaces around it`,
	`sources: {s: {provider: github, secret: 'a ', expect_every: 1h}}`:                         `quotes or spaces around it`,
	withRule("id_field: ref"):                                                                  `id_field is unused`,
	withRule("retries: 0\n  backoff: 1s"):                                                      `backoff is unused`,
	"sources: {s: {verify: none, id: hash}}":                                                   `no rule takes events from s`,
	"destinations: {d: {url: 'http://a'}}":                                                     `no rule sends to d`,
	strings.Replace(withOpenSource(""), "to:", "events: a, to:", 1):                            `that source has no type`,
}

func TestWarnings(t *testing.T) {
	t.Parallel()
	for text, want := range warnings {
		if got := mustParse(t, text).Warnings; assert.Len(t, got, 1, text) {
			assert.Contains(t, got[0].String(), want, text)
		}
	}
}

func TestATransformLosesASignatureAndAPasswordIsNoLoss(t *testing.T) {
	t.Parallel()
	const text = `
sources:
  stripe: {provider: stripe, secret: whsec_a}
  shop: {verify: basic, secret: "shop:a-long-password", id: .id}
rules:
  - {name: paid, source: [stripe, shop], transform: .id, to: "http://a"}
  - {name: orders, source: shop, to: "http://a"}`
	set := mustParse(t, text)
	require.Len(t, set.Warnings, 1)
	assert.Contains(t, set.Warnings[0].String(), "3:3: the rule paid cannot pass on the provider's signature or token: a transformed body")
}

func TestAnAssignmentInAConditionIsWarnedOf(t *testing.T) {
	t.Parallel()
	set := mustParse(t, `
sources: {shop: {token: a-token-of-some-length, id: .id}}
rules: [{name: paid, source: shop, when: '.status = "paid"', transform: '.seen = true', to: "http://a"}]`)
	require.Len(t, set.Warnings, 1)
	assert.Contains(t, set.Warnings[0].String(), `when: "=" assigns`)
}

func TestWarningsCanBeMadeGood(t *testing.T) {
	t.Parallel()
	const text = `
sources:
  square: {provider: square, secret: "${A}"}
  linear: {provider: linear, secret: "${A}"}
  cms: {provider: strapi, secret: "${A}"}
destinations:
  signed: {url: "http://a", secret: "${A}"}
  bearer: {url: "http://a", headers: {Authorization: "Bearer ${A}"}}
rules:
  - {name: a, source: [square, linear], to: signed}
  - {name: b, source: linear, transform: ., to: bearer}
  - {name: c, source: cms, to: bearer}`
	set, err := rules.Parse("rules.yaml", []byte(text), rules.Options{NoSecrets: true, PublicURL: "https://hooks.example.com"})
	require.NoError(t, err)
	assert.Empty(t, set.Warnings)
}

func FuzzParse(f *testing.F) {
	example, err := os.ReadFile(examplePath)
	require.NoError(f, err)
	f.Add(example)
	for _, seeds := range []map[string]string{faults, warnings} {
		for text := range seeds {
			f.Add([]byte(text))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		// NoSecrets also keeps the fuzzer from opening files of its choice.
		set, err := rules.Parse("rules.yaml", data, rules.Options{NoSecrets: true})
		if err != nil {
			problems, ok := errors.AsType[yamlfile.Problems](err)
			require.True(t, ok)
			for _, problem := range problems {
				require.Positive(t, min(problem.Line, problem.Column), problem)
				require.NotContains(t, problem.Message, "\n")
			}
			return
		}
		for _, rule := range set.Rules {
			require.NotEmpty(t, rule.Name)
			require.NotEmpty(t, rule.Sources)
			require.NotEmpty(t, rule.To)
			for _, name := range rule.To {
				require.NotEmpty(t, set.Destinations[name].URL.Host)
			}
		}
	})
}

func TestSourceThatIsOnlyWatchedNeedsNoRule(t *testing.T) {
	t.Parallel()
	assert.Empty(t, mustParse(t, "sources: {cron: {verify: none, id: none, expect_every: 1h}}").Warnings)
}
