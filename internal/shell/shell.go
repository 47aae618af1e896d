// Package shell writes commands for a person to paste. They are printable ASCII
// whatever they carry, and mean the same in sh, bash and zsh.
package shell

import (
	"fmt"
	"regexp"
	"strings"
)

// Word is one argument, or a part of one, that is already quoted. Words may be concatenated.
type Word string

// literal reports whether every shell and terminal leaves a character alone between single quotes.
func literal(c rune) bool { return ' ' <= c && c <= '~' && !strings.ContainsRune(`'\!`, c) }

// Quote returns a word that the shell reads as text, which must hold no NUL and not end in a line break. Quoting "" gives an
// empty word, which is no argument by itself.
func Quote(text string) Word {
	if text == "" {
		return ""
	}
	if strings.ContainsFunc(text, func(c rune) bool { return !literal(c) }) {
		return Word(`"$(` + printf(text) + `)"`)
	}
	return Word("'" + text + "'")
}

// Join concatenates words, and drops a closing quote that an opening quote follows at once.
func Join(words ...Word) Word {
	var joined strings.Builder
	for _, word := range words {
		joined.WriteString(string(word))
	}
	// Quoted text is never empty and holds no quote, so two quotes in a row are always the boundary between two words.
	return Word(strings.ReplaceAll(joined.String(), "''", ""))
}

var (
	notInName = regexp.MustCompile(`\W`)
	notInHint = regexp.MustCompile(`[^\w ,.:/?-]`)
)

// Variable returns a word that the reader fills in, by setting a variable.
// Until then the command does not run, and the shell prints the name and the hint.
func Variable(name, hint string) Word {
	return Word(`"${` + notInName.ReplaceAllString(name, "_") + ":?" + notInHint.ReplaceAllString(hint, "_") + `}"`)
}

// Command is a program's name, followed by lines of arguments.
type Command []string

// Add appends an option and its value on a line of their own.
func (c *Command) Add(option string, value Word) {
	*c = append(*c, strings.TrimSpace(option+" "+string(value)))
}

func (c Command) String() string { return strings.Join(c, " \\\n  ") }

// WithInput returns the command with input piped into it. Unlike an argument, a pipe carries any bytes, and any number of
// them.
func (c Command) WithInput(input []byte) string { return printf(string(input)) + " |\n  " + c.String() }

// printf returns a command that prints text exactly.
func printf(text string) string {
	var format strings.Builder
	for i, c := range []byte(text) {
		switch {
		case c == '\n':
			format.WriteString(`\n`)
		case !literal(rune(c)) || c == '%' || c == '-' && i == 0:
			fmt.Fprintf(&format, `\%03o`, c)
		default:
			format.WriteByte(c)
		}
	}
	return "printf '" + format.String() + "'"
}
