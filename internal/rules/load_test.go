package rules_test

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/backoff"
	"relay/internal/payload"
	"relay/internal/provider"
	"relay/internal/rules"
	"relay/internal/webhook"
)

func mustParse(t testing.TB, text string) *rules.Set {
	t.Helper()
	set, err := rules.Parse("rules.yaml", []byte(text), rules.Options{})
	require.NoError(t, err)
	return set
}

func writeFile(t testing.TB, path, content string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

// admit has one source sign a request, and another judge it.
func admit(t *testing.T, signer, judge *rules.Source) (*webhook.Request, error) {
	t.Helper()
	req := &webhook.Request{Method: http.MethodPost, Header: http.Header{}, Body: []byte(`{}`), ReceivedAt: time.Now()}
	require.NoError(t, signer.Provider.Sign(req, signer.Base()))
	body, err := payload.Of(req)
	require.NoError(t, err)
	_, err = judge.Provider.Admit(req, body, judge.Base())
	return req, err
}

func TestLoadDefaults(t *testing.T) {
	t.Parallel()
	set := mustParse(t, `
sources: {stripe: {provider: stripe, secret: s}}
rules: [{name: all, source: stripe, to: "http://billing/hook"}]`)
	assert.Empty(t, set.Warnings)

	source := set.Sources["stripe"]
	assert.Equal(t, []string{"POST"}, source.Methods)
	assert.Equal(t, 30*24*time.Hour, source.Dedupe)
	assert.Empty(t, source.Provider.Preset().Replies)
	assert.Contains(t, set.Sources, "relay")

	assert.Equal(t, &rules.Rule{Name: "all", File: "rules.yaml", Sources: []string{"stripe"}, IDField: "event_id", To: []string{"all"}, ToURL: true, Retry: backoff.Default}, set.Rule("all"))

	to := set.Destinations["all"]
	assert.Equal(t, &rules.Destination{
		Name: "all", URL: to.URL, Address: "http://billing/hook", Header: http.Header{},
		Timeout: 30 * time.Second, Concurrency: 64, Outage: true,
		Success: rules.Statuses{{200, 299}}, NoRetry: rules.Statuses{{410, 410}},
	}, to)
	assert.Equal(t, "http://billing/hook", to.URL.String())
}

func TestLoadSource(t *testing.T) {
	t.Parallel()
	set := mustParse(t, `
sources:
  graph:
    provider: Microsoft-Graph
    secret: s
    token: 0123456789abcdef
    methods: [post, PUT]
    allow_ips: [192.0.2.7, 10.1.2.3/8, "::ffff:198.51.100.0/120", "2001:db8::/32"]
    id: hash
    type: .kind
    dedupe: 1d12h
    split: false
    reply: {status: 202, headers: {x-ok: yes}, body: '{"ok":1}'}
    forward_headers: x-trace
    expect_every: 1h
    redact: [.email]
  github: {provider: github, secret: s, id: none, type: .action}
  batch: {provider: microsoft-graph, secret: s}`)

	s := set.SourceByToken("0123456789abcdef")
	require.NotNil(t, s)
	assert.Equal(t, []string{"POST", "PUT"}, s.Methods)
	assert.Equal(t, "[192.0.2.7/32 10.0.0.0/8 198.51.100.0/24 2001:db8::/32]", fmt.Sprint(s.AllowIPs))
	assert.True(t, s.AllowIPs[2].Contains(netip.MustParseAddr("198.51.100.9")))
	assert.Equal(t, "$event.hash", s.ID.String())
	assert.Equal(t, ".kind", s.Type.String())
	assert.Equal(t, 36*time.Hour, s.Dedupe)
	assert.Nil(t, s.Split)
	assert.Equal(t, &provider.Reply{Status: 202, Header: http.Header{"X-Ok": {"yes"}, "Content-Type": {"application/json"}}, Body: `{"ok":1}`}, s.Provider.Reply(nil, nil))
	assert.Equal(t, []string{"X-Trace"}, s.ForwardHeaders)
	assert.Equal(t, time.Hour, s.ExpectEvery)
	assert.Subset(t, s.Redactor.Paths(), []string{".email", ".clientState"})

	assert.Nil(t, set.Sources["github"].ID)
	assert.False(t, set.Sources["github"].TypeParents)
	assert.NotNil(t, set.Sources["batch"].Split)
}

func TestLoadVerify(t *testing.T) {
	t.Parallel()
	for verify, header := range map[string]string{
		`bearer`:          "",
		`basic`:           "",
		`{header: x-key}`: "",
		`{hmac: SHA512, header: x-sig, prefix: "v=", encoding: base64}`:                              "X-Sig",
		`{hmac: sha1, header: x-sig, timestamp: x-time}`:                                             "X-Time",
		`{hmac: sha256, header: x-sig, prefix: v1=, timestamp: {prefix: t=, tolerance: 1m}}`:         "X-Sig",
		`{hmac: sha256, header: x-sig, signed: "{method}{timestamp}{body}", timestamp: {header: t}}`: "T",
	} {
		t.Run(verify, func(t *testing.T) {
			t.Parallel()
			set := mustParse(t, `
x-base: &base {id: none, verify: `+verify+`}
sources:
  rotating: {<<: *base, secret: ["u:new", "u:old"]}
  old: {<<: *base, secret: "u:old"}
  other: {<<: *base, secret: "u:other"}`)
			req, err := admit(t, set.Sources["old"], set.Sources["rotating"])
			require.NoError(t, err)
			if header != "" {
				assert.Contains(t, req.Header, header)
			}
			_, err = admit(t, set.Sources["other"], set.Sources["rotating"])
			assert.ErrorContains(t, err, "wrong secret")
		})
	}
}

func TestUncheckedSignatureIsStillForwarded(t *testing.T) {
	t.Parallel()
	set := mustParse(t, `
sources:
  real: {provider: svix, secret: whsec_c2VjcmV0}
  open: {provider: svix, verify: none}
  hidden: {provider: svix, token: 0123456789abcdef}`)
	for _, name := range []string{"open", "hidden"} {
		req, err := admit(t, set.Sources["real"], set.Sources[name])
		require.NoError(t, err)
		require.Contains(t, req.Header, "Svix-Signature")
		assert.Equal(t, req.Header, set.Sources[name].Provider.Forward(req, "", "POST", "http://service", time.Now()))
	}
}

func TestLoadRule(t *testing.T) {
	t.Parallel()
	set := mustParse(t, `
sources: {s: {verify: none, id: .id, type: .type}}
destinations: {a: {url: "http://a"}, b: {url: "http://b"}}
rules:
  - name: full
    source: [s, relay]
    events: "a.*"
    when: .x
    transform: .y
    id_field: ref
    content_type: text/plain
    request: .z
    order: {key: .k, version: .v, debounce: 10s}
    to: [a, b]
    retries: 0
  - {name: bare, source: s, transform: ., id_field: false, order: {}, to: a, backoff: [1s, 1d]}`)
	r := set.Rule("full")
	assert.Equal(t, "[s relay] [a.*] .x .y ref text/plain .z .k .v 10s [a b] 0", strings.TrimSpace(fmt.Sprintln(
		r.Sources, r.Events, r.When, r.Transform, r.IDField, r.ContentType, r.Request, r.Order.Key, r.Order.Version, r.Order.Debounce, r.To, r.Retry.Retries)))

	r = set.Rule("bare")
	assert.Empty(t, r.IDField)
	assert.Equal(t, &rules.Order{}, r.Order)
	assert.Equal(t, backoff.Schedule{Retries: 40, Waits: []time.Duration{time.Second, 24 * time.Hour}}, r.Retry)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	const clean = `# Règles
sources:
  shop:
    verify: none
    id: .numéro
rules:
  - name: all
    source: shop
    transform: |
      {"prénom": .nom,
       ville: "Zürich 🙂"}
    to: http://service/hook
`
	valid := strings.Replace(clean, ".numéro", `.["numéro"]`, 1)
	want := mustParse(t, valid)
	for name, save := range map[string]func(string) string{
		"CRLF":             func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"CR":               func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"BOM":              func(s string) string { return "\ufeff" + s },
		"UTF-16LE":         func(s string) string { return inUTF16(strings.ReplaceAll(s, "\n", "\r\n"), binary.LittleEndian) },
		"UTF-16BE":         func(s string) string { return inUTF16(s, binary.BigEndian) },
		"no final newline": strings.TrimSpace,
		"tab after colon":  func(s string) string { return strings.ReplaceAll(s, "verify: ", "verify:\t") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := mustParse(t, save(valid))
			assert.Equal(t, want.Hash, got.Hash)
			assert.Equal(t, want.Rule("all").Transform.String(), got.Rule("all").Transform.String())

			_, err := rules.Parse("rules.yaml", []byte(save(clean)), rules.Options{})
			assert.ErrorContains(t, err, "rules.yaml:5:13: bad jq in id")
		})
	}
	t.Run("indented with tabs", func(t *testing.T) {
		t.Parallel()
		const text = "sources:\n\tshop:\n\t\tverify: none\n\t\tid: hash\n"
		assert.Equal(t, mustParse(t, strings.ReplaceAll(text, "\t", "  ")).Hash, mustParse(t, text).Hash)
	})
}

func manyRules(count int) []byte {
	var sources, destinations, list strings.Builder
	for i := range count {
		fmt.Fprintf(&sources, "  s%d: {provider: stripe, token: token-of-source-%d}\n", i, i)
		fmt.Fprintf(&destinations, "  d%d: {url: 'http://service/%d'}\n", i, i)
		fmt.Fprintf(&list, "  - {name: r%d, source: s%d, events: [e%d], when: .n > %d, transform: '{n: %d}', to: d%d}\n", i, i, i, i, i, i)
	}
	return fmt.Appendf(nil, "sources:\n%sdestinations:\n%srules:\n%s", &sources, &destinations, &list)
}

// Allocations stand in for time, which a test cannot trust. The margin is for maps, which grow in steps.
func TestLoadingGrowsLinearly(t *testing.T) {
	cost := func(count int) float64 {
		data := manyRules(count)
		return testing.AllocsPerRun(1, func() { assert.Len(t, mustParse(t, string(data)).Rules, count) })
	}
	assert.Less(t, cost(5000), 10.2*cost(500))
}

func BenchmarkParse(b *testing.B) {
	for _, count := range []int{500, 5000} {
		valid := manyRules(count)
		faulty := []byte(strings.ReplaceAll(string(valid), "to: d", "to: x"))
		for name, data := range map[string][]byte{"valid": valid, "faulty": faulty} {
			b.Run(fmt.Sprintf("%s/%d", name, count), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					_, err := rules.Parse("rules.yaml", data, rules.Options{})
					require.Equal(b, name == "valid", err == nil)
				}
			})
		}
	}
}
