package transform

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/payload"
)

func maskOf(t *testing.T, path, body string, items ...string) (*Mask, string) {
	t.Helper()
	redactor, err := NewRedactor(path)
	require.NoError(t, err)
	p, err := payload.New(http.Header{"Content-Type": {formType}}, []byte(body), 1<<20)
	require.NoError(t, err)
	var documents []*payload.Document
	for _, item := range items {
		documents = append(documents, document(item))
	}
	mask := redactor.Mask(t.Context(), p.Document(), documents...)
	return mask, string(mask.Body(p))
}

func TestRedactedBody(t *testing.T) {
	t.Parallel()
	const all = `"[hidden]"`
	for _, c := range []struct{ path, body, want string }{
		{`.card`, `{"card":{"a@b.c":1,"ok":true},"n":1,"ok":true}`, `{"card":"[hidden]","n":1,"ok":true}`},
		{`.users[].pin`, `{"users":[{"pin":7,"n":7},{}]}`, `{"users":[{"n":7,"pin":"[hidden]"},{}]}`},
		{`.token`, `{"token":"s3cret","url":"/x?t=s3cret"}`, `{"token":"[hidden]","url":"/x?t=[hidden]"}`},
		{`.token`, `{"token":"first","\u0074oken":"second"}`, `{"token":"[hidden]"}`},
		{`.. | .pin?`, `[{"a":{"pin":"x"}}]`, `[{"a":{"pin":"[hidden]"}}]`},
		{`.[0]`, `[1,2]`, `["[hidden]",2]`},
		{`.card[:2]`, `{"card":"4242"}`, `{"card":"[hidden]"}`},
		{`.token`, `token=a+b&token=c&t=1`, `{"t":"1","token":"[hidden]"}`},
		{`.users[].cards[].number`, `{"users":[{}],"a":1.0}`, `{"users":[{}],"a":1.0}`},
		{`.token`, ``, ``},
		{`.`, `{"a":1}`, all},
		{`.card.number`, `{"card":[{"number":"4242"}]}`, all},
		{`.token`, `{"token":"s3cret",`, all},
		{`.token?`, `<token>s3cret</token>`, all},
	} {
		_, got := maskOf(t, c.path, c.body)
		assert.Equal(t, c.want, got, "%s in %s", c.path, c.body)
	}
}

func TestRedactedBatch(t *testing.T) {
	t.Parallel()
	for _, path := range []string{`.pin`, `.[].pin`} {
		mask, body := maskOf(t, path, `[{"pin":1,"n":2},{"n":3}]`, `{"pin":1,"n":2}`, `{"n":3}`)
		assert.Equal(t, `[{"n":2,"pin":"[hidden]"},{"n":3}]`, body, path)
		assert.Equal(t, `{"n":2,"pin":"[hidden]"}`, string(mask.Bytes([]byte(`{"pin":1,"n":2}`))), path)
		_, body = maskOf(t, path, `[{"n":3}]`, `{"n":3}`)
		assert.Equal(t, `[{"n":3}]`, body, "%s, in a batch without it", path)
	}
	mask, _ := maskOf(t, `.card.number`, `{"items":[{"card":"4242"},{}]}`, `{"card":"4242"}`, `{}`)
	assert.Same(t, HideAll, mask)
	mask, _ = maskOf(t, `.card.number`, `[{"card":"4242"}]`, `{"card":"4242"}`)
	assert.Same(t, HideAll, mask)
	mask, _ = maskOf(t, `.[].card.number`, `[{"card":"4242"}]`, `{"card":"4242"}`)
	assert.Same(t, HideAll, mask)
}

func TestRedactedValuesAreHiddenWhereTheyRecur(t *testing.T) {
	t.Parallel()
	const body = `{"a":{"key":"live/key <with> a \"long\" tail 0123456789"},"cvc":123}`
	mask, _ := maskOf(t, `.a.key, .cvc`, body)
	for text, want := range map[string]string{
		`{code: .cvc, note: "key \(.a.key)!", n: 1234}`: `{"code":"[hidden]","n":1234,"note":"key [hidden]!"}`,
		`{note: "cvc \(.cvc)"}`:                         `{"note":"cvc [hidden]"}`,
		`{(.a.key): 1}`:                                 `{"[hidden]":1}`,
		`.a | tojson`:                                   `"{\"key\":\"[hidden]\"}"`,
		`.a.key | @uri`:                                 `"[hidden]"`,
	} {
		output, err := run(t, text, body)
		require.NoError(t, err)
		assert.Equal(t, want, string(mask.Bytes([]byte(output))), text)
	}
	for _, text := range []string{`.a.key + 1`, `.a[0]`, `.a.key | tonumber`, `error(.a)`, `.cvc.x`} {
		_, err := run(t, text, body)
		assert.Regexp(t, `live|123`, err.Error())
		assert.NotRegexp(t, `live|123|tail`, mask.Text(err.Error()))
	}
	assert.Equal(t, "c=[hidden]&k=[hidden]", string(mask.Bytes([]byte("c=123&k=live%2Fkey+%3Cwith%3E+a+%22long%22+tail+0123456789"))))
	assert.Equal(t, `{"cut":"[hidden]`, string(mask.Bytes([]byte(`{"cut":"live/key \u003cwi`))))

	probe, _, err := compile(t, `.cvc == 123`).Judge(t.Context(), mask.Input(input(body)))
	require.NoError(t, err)
	assert.False(t, probe)
}

func TestLongRedactedValueIsHiddenInText(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("secret", 1000)
	mask, _ := maskOf(t, `.a`, `{"a":"`+long+`"}`)
	assert.Regexp(t, `^got (\[hidden\])+!$`, mask.Text("got "+long+"!"))
}

func TestRedactorRefusesWhatIsNoPath(t *testing.T) {
	t.Parallel()
	for _, path := range []string{`.a |`, `card`, `"card"`, `.a | length`, `{a}`, ``} {
		_, err := NewRedactor(".fine", path)
		assert.ErrorAs(t, err, new(*CompileError), path)
	}
}
