package yamlfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/yamlfile"
)

type document struct {
	Text  yamlfile.Text                `yaml:"text"`
	Count yamlfile.Int                 `yaml:"count"`
	Flag  yamlfile.Bool                `yaml:"flag"`
	List  yamlfile.List[yamlfile.Text] `yaml:"list"`
	Names yamlfile.Map[yamlfile.Text]  `yaml:"names"`
	Data  yamlfile.Data                `yaml:"data"`
	Items []struct {
		Text yamlfile.Text `yaml:"text"`
	} `yaml:"items"`
}

func decode(text string) (document, *yamlfile.File) {
	var doc document
	file, _ := yamlfile.Decode("f", []byte(text), &doc)
	return doc, file
}

func TestFaults(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"":                                `f:1:1: the file is empty`,
		"# only a comment\n":              `f:1:1: the file is empty`,
		"- a\n":                           `f:1:1: the file must be a map`,
		"text: a\n---\ntext: b\n":         `f:2:1: a second YAML document`,
		"txet: a":                         `f:1:1: unknown key "txet"; did you mean "text"?`,
		"Text: a":                         `f:1:1: unknown key "Text"; did you mean "text"?`,
		"unrelated: a":                    `f:1:1: unknown key "unrelated"; use one of: count, data, flag`,
		"items: [{text:hunter2}]":         `f:1:10: unknown key;`,
		"text: a\ntext: b":                `f:2:1: the key "text" is on line 1 already`,
		"text:":                           `text has no value`,
		"text: {a: .b}":                   `f:1:7: text must be text, but YAML reads this as a map; put 'single quotes' around it`,
		"text: [.a, .b]":                  `f:1:7: text must be text, but YAML reads this as a list`,
		"text:\n  a: b":                   `f:2:3: text must be text, not a map`,
		"text: {a: .b} | c":               `if this is jq, put 'single quotes'`,
		"text: .a == {b: 1}":              `if this is jq, put 'single quotes'`,
		`text: "a" + .b`:                  `if this is jq, put 'single quotes'`,
		"list: [${A}, ${B}]":              `put quotes around a value with a variable`,
		"names: {a: Bearer ${A}}":         `put quotes around a value with a variable`,
		"list: [*]":                       `put quotes around a value that starts with`,
		"text: *hunter2":                  `f:1:7: no anchor of this name`,
		"text: !hunter2":                  `f:1:7: YAML reads a leading ! as a tag`,
		"names:\n  a: b\n\tc: d":          `indent with spaces`,
		"text:\u00a0a\nlist: b":           `replace the no-break spaces`,
		"```yaml\ntext: a\n```":           `remove the Markdown fence`,
		"count: 1.5":                      `f:1:8: count must be a whole number`,
		"flag: hunter2":                   `f:1:7: flag must be true or false`,
		"items: {text: a}":                `f:1:8: items must be a list`,
		"names: {[a]: b}":                 `f:1:9: a key must be text`,
		"names: {<<: a}":                  `f:1:13: what << merges must be a map`,
		"text: a\nlist: caf\xe9\n":        `f:2:10: this character is not text; save the file as UTF-8`,
		"names: &a {<<: *a}":              `once its aliases are expanded`,
		"data: &a [*a]":                   `once its aliases are expanded`,
		strings.Repeat(" ", 16<<20) + "a": `larger than 16 MiB`,
	} {
		t.Run(fmt.Sprintf("%.30s", text), func(t *testing.T) {
			t.Parallel()
			_, file := decode(text)
			require.ErrorContains(t, file.Err(), want)
			assert.Len(t, file.Err(), 1)
			assert.NotContains(t, file.Err().Error(), "hunter2")
		})
	}
}

func TestAliasesCannotBlowUp(t *testing.T) {
	t.Parallel()
	text := "x-0: &a0 [x, x]\n"
	for i := 1; i < 60; i++ {
		text += fmt.Sprintf("x-%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
	}
	_, file := decode(text + "data: *a59\n")
	assert.ErrorContains(t, file.Err(), "once its aliases are expanded")
}

func TestOwnKeysWinOverMergesAndEarlierMergesOverLater(t *testing.T) {
	t.Parallel()
	doc, file := decode("x-a: &a {k: a, l: a}\nx-b: &b {l: b, m: b}\nnames: {<<: [*a, *b], k: own}\n---\n")
	require.NoError(t, file.Err())
	got := map[string]string{}
	for _, entry := range doc.Names.Entries {
		got[entry.Key.Value] = entry.Value.Value
	}
	assert.Equal(t, map[string]string{"k": "own", "l": "a", "m": "b"}, got)
}

func TestValuesKeepTheirSpelling(t *testing.T) {
	t.Parallel()
	doc, file := decode(`
text: 0123
count: 010
data: {z: 123456789012345678901234567890, a: [1.10, "1", 007, 2026-01-02, no, True, ~, "<é>"]}`)
	require.NoError(t, file.Err())
	assert.Equal(t, "0123", doc.Text.Value)
	assert.Equal(t, 10, doc.Count.Value)
	assert.Equal(t, `{"z":123456789012345678901234567890,"a":[1.10,"1","007","2026-01-02","no",true,null,"<é>"]}`, string(doc.Data.JSON))
}

func TestInside(t *testing.T) {
	t.Parallel()
	for text, want := range map[string][2]int{
		"text: é + X":                          {1, 11},
		"text: 'it''s X'":                      {1, 14},
		`text: "\"a\" X"`:                      {1, 14},
		"text: &X a X":                         {1, 12},
		"text: | # X\n  a\n\n    b X\n":        {4, 7},
		"text: >-\r\n  a\r\n  b X\r\n":         {3, 5},
		"text: a\n  b X\n":                     {2, 5},
		"\ufefftext: X":                        {1, 7},
		"names: {é: è}\ntext:\n\n    'a, X'\n": {4, 9},
	} {
		doc, file := decode(text)
		require.NoError(t, file.Err(), text)
		at := file.Inside(doc.Text, strings.Index(doc.Text.Value, "X"))
		assert.Equal(t, want, [2]int{at.Line, at.Column}, text)
	}
}
