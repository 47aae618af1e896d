package terminal

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const dangerous = "\x00\a\b\x1b\x7f\u0085\u009b\u061c\u200e\u200f\u2028\u202a\u202e\u2066\u2069"

func TestLineAndBlock(t *testing.T) {
	t.Parallel()
	for text, want := range map[string][2]string{
		"naïve 日本 👩‍💻":     {"naïve 日本 👩‍💻", "naïve 日本 👩‍💻"},
		"\x1b[2J\u202egpj": {`\u001b[2J\u202egpj`, `\u001b[2J\u202egpj`},
		"a\r\n\tb\rc":      {`a\u000d\n\u0009b\u000dc`, "a\r\n\tb\\u000dc"},
		"\x9b\xff":         {`\x9b\xff`, `\x9b\xff`},
	} {
		require.Equal(t, want, [2]string{Line(text), Block(text)})
	}
}

func TestNoBytesGetThrough(t *testing.T) {
	t.Parallel()
	piece := rapid.OneOf(rapid.SampledFrom(strings.Split(dangerous+"\r\n\xc2\x9b\xe2", "")), rapid.String())
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
		require.True(t, utf8.ValidString(Block(text)))
		require.False(t, strings.ContainsAny(Block(text), dangerous))
		require.False(t, strings.ContainsAny(Line(text), dangerous+"\r\n\t"))
	})
}

func TestJSONIsSafeAndKeepsItsMeaning(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	require.NoError(t, JSON(&out, dangerous+"<&>"))
	require.False(t, strings.ContainsAny(out.String(), dangerous))
	require.Contains(t, out.String(), "<&>")
	var back string
	require.NoError(t, json.Unmarshal([]byte(out.String()), &back))
	require.Equal(t, dangerous+"<&>", back)
}

func TestTableKeepsItsColumnsAcrossFlushes(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	table := NewTable(&out, "A", "B")
	require.NoError(t, table.Flush())
	require.Empty(t, out.String())
	table.Row("één", "x\ny")
	require.NoError(t, table.Flush())
	table.Row("", "z")
	require.NoError(t, table.Flush())
	require.Equal(t, "A    B\néén  x\\ny\n-    z\n", out.String())
}

func TestShortenAndSpan(t *testing.T) {
	t.Parallel()
	require.Equal(t, "日本語", Shorten("日本語", 3))
	require.Equal(t, "日本…", Shorten("日本語だ", 3))
	for d, want := range map[time.Duration]string{
		-time.Second: "0ms", 42 * time.Millisecond: "42ms", 310500 * time.Millisecond: "5m10s",
		90 * time.Minute: "1h30m", 51 * time.Hour: "2d3h",
	} {
		require.Equal(t, want, Span(d))
	}
}

func TestOutlineKeepsForeignLinesIndented(t *testing.T) {
	t.Parallel()
	var page Outline
	page.Line(0, "Event %s", "a\nEvent forged")
	page.Block(1, "one\r\ntwo\x1b")
	require.Equal(t, "Event a\\nEvent forged\n  one\n  two\\u001b\n", page.String())
}
