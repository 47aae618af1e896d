package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/testenv/relaytest"
)

func TestBodiesOfEveryKindAreReadByRulesAndForwardedIntact(t *testing.T) {
	eachRelayed(t, relaytest.Options{Rules: `
sources:
  in:
    verify: {hmac: sha256, header: X-Hub-Signature-256, prefix: "sha256="}
    secret: s3cret
    id: $event.headers["x-github-delivery"]
rules:
  - {name: same, source: in, to: "SERVICE/same"}
  - {name: seen, source: in, to: "SERVICE/seen", transform: '{seen: .}', id_field: false}
  - {name: xml, source: in, to: "SERVICE/xml", when: '$event.headers["content-type"] // "" | startswith("text/xml")'}
`}, func(t *testing.T, r relayed) {
		const form = "application/x-www-form-urlencoded"
		cases := map[string]struct{ contentType, encoding, body, seen string }{
			"form":      {form, "", "payload=%7B%22a%22%3A1%7D&t=x+y&t=z", `{"payload":"{\"a\":1}","t":["x y","z"]}`},
			"untyped":   {"", "", `{"a": 1}`, `{"a":1}`},
			"curl":      {form, "", `{"a": "b=c&d"}`, `{"a":"b=c&d"}`},
			"saved":     {"application/json", "", "\ufeff{\r\n\"a\": \"é\"\r\n}\r\n", `{"a":"é"}`},
			"latin":     {"text/xml; charset=ISO-8859-1", "", "<a>caf\xe9</a>", `"<a>café</a>"`},
			"gzip":      {"application/json", "gzip", gzipOf(`{"a":1}`), `{"a":1}`},
			"multipart": {"multipart/form-data; boundary=b", "", "--b\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\n1\r\n--b--\r\n", `{"a":"1"}`},
			"binary":    {"application/octet-stream", "", "\x00\x01", `"\u0000\u0001"`},
			"empty":     {"", "", "", `""`},
		}
		post := func(id, contentType, encoding, body string) relaytest.Answer {
			header := relaytest.GitHub("s3cret", "any", id, []byte(body))
			header["Content-Type"], header["Content-Encoding"] = strings.Fields(strings.ReplaceAll(contentType, " ", "")), strings.Fields(encoding)
			return r.Post("/hooks/in", header, []byte(body))
		}
		for id, c := range cases {
			require.Equal(t, "accepted", post(id, c.contentType, c.encoding, c.body).Status, id)
		}
		hits := r.hitsBy(2*len(cases) + 1)
		for id, c := range cases {
			same := hits["/same"][id]
			require.Equal(t, c.body, string(same.Body), id)
			require.Equal(t, strings.ReplaceAll(c.contentType, " ", ""), same.Header.Get("Content-Type"), id)
			require.Equal(t, c.encoding, same.Header.Get("Content-Encoding"), id)
			require.Equal(t, relaytest.GitHub("s3cret", "", "", same.Body)["X-Hub-Signature-256"], same.Header["X-Hub-Signature-256"], id)

			seen := hits["/seen"][id]
			require.JSONEq(t, `{"seen":`+c.seen+`}`, string(seen.Body), id)
			require.Empty(t, seen.Header.Get("Content-Encoding"), id)
			require.Contains(t, r.Run("show", id), id)
		}
		require.Contains(t, hits["/xml"], "latin")

		whole := gzipOf(`{"a":1}`)
		require.Equal(t, http.StatusBadRequest, post("cut", "application/json", "gzip", whole[:len(whole)-6]).Code)
		require.Contains(t, r.requests("--status", "rejected")[0].Reason, "gzip")
	})
}

const byIDRules = `
sources:
  in: {verify: none, id: .id}
rules:
  - {name: same, source: in, to: "SERVICE/same"}
  - {name: ref, source: in, to: "SERVICE/ref", transform: '{ref: .id}'}
`

func TestMaxBodyIsExact(t *testing.T) {
	eachRelayed(t, relaytest.Options{Rules: byIDRules, Args: []string{"--max-body", "1MiB"}}, func(t *testing.T, r relayed) {
		sized := func(id string, size int) string {
			start := `{"id":"` + id + `","pad":"`
			return start + strings.Repeat("x", size-len(start)-2) + `"}`
		}
		r.accept("/hooks/in", nil, sized("large", 200_000))
		r.accept("/hooks/in", nil, sized("exact", 1<<20))
		over := sized("over", 1<<20+1)
		require.Equal(t, http.StatusRequestEntityTooLarge, r.Post("/hooks/in", nil, []byte(over)).Code)
		require.Equal(t, http.StatusRequestEntityTooLarge, r.Post("/hooks/in", http.Header{"Content-Encoding": {"gzip"}}, []byte(gzipOf(over))).Code)

		hits := r.hitsBy(4)["/same"]
		require.True(t, sized("large", 200_000) == string(hits["large"].Body))
		require.True(t, sized("exact", 1<<20) == string(hits["exact"].Body))
		rejected := r.requests("--status", "rejected")
		require.Len(t, rejected, 2)
		require.EqualValues(t, 1<<20+1, rejected[1].Size)
		require.Contains(t, rejected[1].Reason, "--max-body")
	})
}

func TestLongIntegerIDsKeepEveryDigit(t *testing.T) {
	eachRelayed(t, relaytest.Options{Rules: byIDRules}, func(t *testing.T, r relayed) {
		ids := []string{"9007199254740993", "9007199254740992"}
		for _, id := range ids {
			r.accept("/hooks/in", nil, `{"id":`+id+`}`)
		}
		hits := r.hitsBy(4)["/ref"]
		for _, id := range ids {
			require.Contains(t, string(hits[id].Body), `"ref":`+id)
			require.Contains(t, r.Run("events"), id)
			require.Equal(t, `{"id":`+id+`}`, strings.TrimSpace(r.Run("show", id, "--body")))
		}
	})
}

func TestOddIDsAreStoredAndDeliveredAmongOrdinaryOnes(t *testing.T) {
	eachRelayed(t, relaytest.Options{Rules: byIDRules}, func(t *testing.T, r relayed) {
		r.service.Handle(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte{0, 0xff}) })
		long := strings.Repeat("0123456789", 300)
		inJSON := map[string]string{"a\x00b": `a\u0000b`, "two\r\nlines": `two\r\nlines`, long: long, "é 100%": "é 100%"}
		for i := range 12 {
			inJSON[fmt.Sprint("plain-", i)] = fmt.Sprint("plain-", i)
		}
		for _, want := range []string{"accepted", "duplicate-ignored"} {
			var senders sync.WaitGroup
			for _, id := range inJSON {
				senders.Go(func() { assert.Equal(t, want, r.Post("/hooks/in", nil, []byte(`{"id":"`+id+`"}`)).Status, id) })
			}
			senders.Wait()
		}

		for _, delivery := range r.AwaitDeliveries("delivered", 2*len(inJSON)) {
			require.Contains(t, inJSON, delivery.EventID)
			require.Equal(t, 1, delivery.Attempts)
		}
		hits := r.hitsBy(2 * len(inJSON))["/same"]
		require.Len(t, hits, len(inJSON))
		for encoded, hit := range hits {
			id, err := url.PathUnescape(encoded)
			require.NoError(t, err)
			require.Equal(t, `{"id":"`+inJSON[id]+`"}`, string(hit.Body))
		}
		found := r.Deliveries("--where", `.id == "a\u0000b"`)
		require.Len(t, found, 2)
		require.NotContains(t, r.Run("show", found[0].ID)+r.Run("events"), "\x00")
	})
}
