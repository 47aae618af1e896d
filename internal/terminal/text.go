// Package terminal formats output for people, and makes untrusted text safe to print. Nothing that passes through it can
// move the cursor, set a title or reorder a line.
package terminal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line makes text safe to print within one line. Control and bidirectional
// codes become escapes such as \n and \u001b, and broken UTF-8 becomes \xNN.
func Line(text string) string { return escape(text, false) }

// Block is [Line] for text that may keep its tabs and line ends. JSON keeps
// its meaning, because the escapes are JSON's own.
func Block(text string) string { return escape(text, true) }

func escape(text string, keepLayout bool) string {
	var safe strings.Builder
	safe.Grow(len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r >= ' ' && r <= '~':
			safe.WriteByte(text[0])
		case keepLayout && (r == '\n' || r == '\t' || strings.HasPrefix(text, "\r\n")):
			safe.WriteRune(r)
		case r == '\n':
			safe.WriteString(`\n`)
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&safe, `\x%02x`, text[0])
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			fmt.Fprintf(&safe, `\u%04x`, r)
		default:
			safe.WriteRune(r)
		}
		text = text[size:]
	}
	return safe.String()
}

// Shorten cuts text to at most width characters, the last being an ellipsis.
func Shorten(text string, width int) string {
	if utf8.RuneCountInString(text) <= width {
		return text
	}
	return fmt.Sprintf("%.*s…", width-1, text)
}

// JSON writes value as one line of JSON that is safe to print.
func JSON(w io.Writer, value any) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := io.WriteString(w, Block(line.String()))
	return err
}
