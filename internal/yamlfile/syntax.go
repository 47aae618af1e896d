package yamlfile

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/tabindent"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// UTF8 returns a text file's content without its byte order mark, converted if the mark says UTF-16.
func UTF8(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(textunicode.BOMOverride(transform.Nop), data)
	return text, err
}

const noBreakSpace = '\u00a0'

// Start is the place of a problem that concerns a whole file.
var Start = At{Line: 1, Column: 1}

// parse returns the root of the file's one document, or nil after a fault.
func (f *File) parse(data []byte) *yaml.Node {
	if len(data) > MaxSize {
		f.Errorf(Start, "the file is larger than %d MiB", MaxSize>>20)
		return nil
	}
	data, err := UTF8(data)
	if err != nil {
		f.Errorf(Start, "%v; save the file as UTF-8", err)
		return nil
	}
	f.text = string(data)
	loader, err := yaml.NewLoader(bytes.NewReader(data), yaml.WithPlugin(tabindent.New()))
	var root *yaml.Node
	for err == nil {
		var document yaml.Node
		if err = loader.Load(&document); err != nil || isNull(document.Content[0]) {
			continue
		}
		if root != nil {
			f.Errorf(placeOf(&document, ""), "a second YAML document starts here; remove the --- line")
			return nil
		}
		root = document.Content[0]
	}
	if !errors.Is(err, io.EOF) {
		f.syntaxError(err)
		return nil
	}
	if root == nil {
		f.Errorf(Start, "the file is empty")
	}
	return root
}

// likelyFixes are tried in order on the line that YAML stumbled over.
var likelyFixes = []struct {
	line *regexp.Regexp
	fix  string
}{
	{regexp.MustCompile("^```"), "remove the Markdown fence"},
	{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`(^|:|-)\s*[\[{]([^"']|"[^"]*"|'[^']*')*\$\{`), `inside [...] or {...}, put quotes around a value with a variable: ["${NAME}"]`},
	{regexp.MustCompile(`:\s+[“”‘’]`), "use straight quotes"},
	{regexp.MustCompile(`\w:\s+([.($].*:(\s|$)|[\[{].*[.$|]|".*"\s*[^\s#])`), "if this is jq, put 'single quotes' around all of it"},
	{regexp.MustCompile(`[:\[,-]\s*[*@%` + "`" + `]`), "put quotes around a value that starts with a symbol"},
	{regexp.MustCompile(`^\s*(- )?\w+:\S`), "put a space after the colon"},
}

func (f *File) syntaxError(err error) {
	fault, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		f.Errorf(Start, "not valid YAML")
		return
	}
	at := At{Line: max(fault.Mark.Line, 1), Column: max(fault.Mark.Column, 1)}
	switch {
	case fault.Stage == yaml.ReaderStage:
		f.Errorf(f.firstUnreadable(), "this character is not text; save the file as UTF-8")
	// The library's words would quote the value.
	case strings.HasPrefix(fault.Message, "unknown anchor"):
		f.Errorf(at, "no anchor of this name comes before; put quotes around a value that starts with *")
	default:
		f.Errorf(at, "not valid YAML: %s; %s", fault.Message, f.likelyFix(at.Line, fault.ContextMark.Line))
	}
}

func (f *File) likelyFix(line, context int) string {
	// A no-break space after a key joins its line to the next, where YAML then stumbles.
	if slices.Contains(f.line(line), noBreakSpace) || slices.Contains(f.line(line-1), noBreakSpace) {
		return "replace the no-break spaces, as copied from a web page, with plain ones"
	}
	for _, number := range []int{line, context} {
		for _, likely := range likelyFixes {
			if likely.line.MatchString(string(f.line(number))) {
				return likely.fix
			}
		}
	}
	return "check the indentation, quotes and brackets here and just above"
}

func (f *File) firstUnreadable() At {
	for number := 1; f.line(number) != nil; number++ {
		for column, r := range f.line(number) {
			if r == utf8.RuneError || unicode.IsControl(r) && r != '\t' {
				return At{Line: number, Column: column + 1}
			}
		}
	}
	return Start
}

var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// line returns nil for a number that is not in the file.
func (f *File) line(number int) []rune {
	if f.lines == nil {
		for line := range strings.SplitSeq(lineBreaks.Replace(f.text), "\n") {
			f.lines = append(f.lines, []rune(line))
		}
	}
	if number < 1 || number > len(f.lines) {
		return nil
	}
	return f.lines[number-1]
}

// Inside returns the place of the byte at offset in a text's value, wherever
// quoting, folding and indentation have put it. An offset at the end gives the
// last character.
func (f *File) Inside(text Text, offset int) At {
	value := strings.TrimRightFunc(text.Value, unicode.IsSpace)
	if value == "" {
		return text.At
	}
	// YAML adds characters and changes white space, so the value's other
	// characters are found in the file in the same order.
	at := f.contentStart(text)
	for index, want := range value {
		if unicode.IsSpace(want) {
			continue
		}
		for line := f.line(at.Line); at.Column > len(line) || line[at.Column-1] != want; line = f.line(at.Line) {
			if at.Column++; at.Column > len(line) {
				at.Line, at.Column = at.Line+1, 1
			}
			if line == nil || at.Line > text.Line+len(text.Value) {
				return text.At // the character was written as an escape
			}
		}
		if end := index + utf8.RuneLen(want); end > offset || end == len(value) {
			break
		}
		at.Column++
	}
	return at
}

func (f *File) contentStart(text Text) At {
	at := text.At
	if text.node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		at.Line, at.Column = at.Line+1, 1
		return at
	}
	if text.node.Anchor != "" {
		at.Column += len("& ") + utf8.RuneCountInString(text.node.Anchor)
	}
	if text.node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		at.Column++
	}
	return at
}
