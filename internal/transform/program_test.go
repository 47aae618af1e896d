package transform

import (
	"bytes"
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/payload"
)

func compile(t testing.TB, text string) *Program {
	t.Helper()
	program, err := Compile(text)
	require.NoError(t, err, text)
	return program
}

func document(text string) *payload.Document { return payload.FromJSON([]byte(text)) }

func input(body string) *Input {
	return &Input{Payload: document(body), Now: time.Unix(1700000000, 250e6)}
}

// run returns the outputs, separated by spaces.
func run(t testing.TB, text, body string) (string, error) {
	t.Helper()
	outputs, err := compile(t, text).JSON(t.Context(), input(body))
	return string(bytes.Join(outputs, []byte(" "))), err
}

func TestOutputs(t *testing.T) {
	t.Parallel()
	const body = `{"id":9007199254740993,"price":1.10,"html":"<&>"}`
	for text, want := range map[string]string{
		`{ref: .id, price, html}`:   `{"html":"<&>","price":1.10,"ref":9007199254740993}`,
		`.id + 1, .id * 10000`:      `9007199254740994 90071992547409930000`,
		`now, (now | todate)`:       `1700000000.25 "2023-11-14T22:13:20Z"`,
		`def now: 1; now`:           `1`,
		`env, $ENV.PATH, $event.id`: `{} null null`,
		`1, halt, 2`:                `1`,
		"# note\r\n.price # more":   `1.10`,
		`[limit(2; range(1e18))]`:   `[0,1]`,
	} {
		got, err := run(t, text, body)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestWhatFollowsABranchGetsOnlyItsOutput(t *testing.T) {
	t.Parallel()
	for _, branch := range []string{
		`.a // $x`, `.a // [.b]`, `.a, $x`, `.a or .b`, `.a and .b`, `if .a then "p" else "q" end`, `if .a then . else $x end`,
		`if .a then . elif .b then 1 else $x end`, `try .a catch $x`, `.b | (.a // $x)`,
	} {
		for _, next := range []string{`"x"`, `$x`, `$x[0:]`} {
			text := `"x" as $x | [{key: ((` + branch + `) | ` + next + `)}] | unique`
			got, err := run(t, text, `{"a":"wrong","b":{"a":"wrong"}}`)
			require.NoError(t, err, text)
			assert.Equal(t, `[{"key":"x"}]`, got, text)
		}
	}
	got, err := run(t, `del((.a, .b) | .x) | ((.a // .b) | .y) = 3`, `{"a":{"x":1},"b":{"x":2}}`)
	require.NoError(t, err)
	assert.Equal(t, `{"a":{"y":3},"b":{}}`, got)
}

func TestBase64MayEndInALineBreak(t *testing.T) {
	t.Parallel()
	got, err := run(t, `.[] | @base64d, @base64d "\(.)!"`, `["YQ==\n", "YWJj\r\nYQ==\r\n", "YQ", ""]`)
	require.NoError(t, err)
	assert.Equal(t, `"a" "a!" "abca" "abca!" "a" "a!" "" "!"`, got)
}

func TestCompileErrors(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]CompileError{
		`.a | }`:        {5, `unexpected token "}"`},
		`{a: `:          {4, "unexpected EOF"},
		`.a | amount`:   {5, "function not defined: amount/0"},
		`.a + $evnt.id`: {5, "variable not defined: $evnt"},
		``:              {0, `missing query (try ".")`},
	} {
		_, err := Compile(text)
		assert.Equal(t, &want, err, text)
	}
	for _, text := range []string{`input`, `inputs`, `debug`, `import "a" as a; .`, `include "a"; 1 * 2`, `input_filename`} {
		_, err := Compile(text)
		assert.ErrorAs(t, err, new(*CompileError), text)
	}
}

func TestWarnings(t *testing.T) {
	t.Parallel()
	assert.Empty(t, compile(t, `.[.n] = "x" * .n`).Warnings())
	warnings := compile(t, `$ENV.KEY, transpose, transpose`).Warnings()
	require.Len(t, warnings, 2)
	assert.Contains(t, warnings[0], "$ENV is always empty")
	assert.Contains(t, warnings[1], "transpose is outside the limits")
}

func TestErrorsAreShortAndStorable(t *testing.T) {
	t.Parallel()
	_, err := run(t, `1, error(.)`, `"a\u0000b"`)
	require.EqualError(t, err, `error: a\u0000b`)
	_, err = run(t, `error("é" * 9000)`, `null`)
	assert.Less(t, len(err.Error()), 1100)
	_, err = run(t, `halt_error`, `"stop"`)
	assert.ErrorContains(t, err, "stop")
}

func TestPanicBecomesAnError(t *testing.T) {
	t.Parallel()
	program := compile(t, `type`)
	_, err := program.JSON(t.Context(), &Input{Payload: payload.Decoded([]string{})})
	require.ErrorContains(t, err, "jq failed internally")
	_, err = program.JSON(t.Context(), input(`1`))
	assert.NoError(t, err)
}

func TestDeletingFromAConstantIsSafeConcurrently(t *testing.T) {
	t.Parallel()
	program := compile(t, `. + {m: {v: 1}} | del(.a)`)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 500 {
				outputs, err := program.JSON(t.Context(), input(`{"a":1}`))
				if !assert.NoError(t, err) || !assert.Equal(t, `{"m":{"v":1}}`, string(outputs[0])) {
					return
				}
			}
		})
	}
	group.Wait()
}

func TestJudge(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		`false`: "false", `.absent`: "null", `empty`: "nothing",
		`true`: "true", `.a`: "a string", `false, 0, error`: "a number", `.`: "an object",
	} {
		matched, gave, err := compile(t, text).Judge(t.Context(), input(`{"a":"secret"}`))
		require.NoError(t, err)
		assert.Equal(t, want, gave)
		assert.Equal(t, want == "true" || strings.HasPrefix(want, "a"), matched, text)
	}
}

func TestBodies(t *testing.T) {
	t.Parallel()
	withID := Format{IDField: "event_id", EventID: "e1"}
	for _, c := range []struct {
		text   string
		format Format
		want   string
	}{
		{`., .`, withID, `{"a":1,"event_id":"e1"} {"a":1,"event_id":"e1"}`},
		{`{event_id: null}`, withID, `{"event_id":null}`},
		{`.`, Format{EventID: "e1"}, `{"a":1}`},
		{`[.a], "x", false`, withID, `[1] "x" false`},
		{`"<a>\(.a)</a>"`, Format{ContentType: "text/xml"}, `<a>1</a>`},
		{`.`, Format{ContentType: "application/vnd.api+json"}, `{"a":1}`},
		{`{t: ["x y", 2], o: ., n: null}`, Format{formType + "; charset=utf-8", "id", "e1"}, `id=e1&o=%7B%22a%22%3A1%7D&t=x+y&t=2`},
		{`1, null`, withID, "gave null; to send nothing, give empty"},
		{`.`, Format{ContentType: "text/xml"}, "gave an object, which cannot be sent as text/xml"},
	} {
		in := input(`{"a":1}`)
		bodies, err := compile(t, c.text).Bodies(t.Context(), in, c.format)
		if err != nil {
			assert.EqualError(t, err, c.want)
			continue
		}
		assert.Equal(t, c.want, string(bytes.Join(bodies, []byte(" "))))
		value, _ := in.Payload.Select(whole)
		assert.Len(t, value, 1, "the next rule sees the payload unchanged")
	}
}

func TestCancellingEndsARun(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := compile(t, `until(false; .)`).JSON(ctx, input(`1`))
	assert.ErrorIs(t, err, context.Canceled)
}
