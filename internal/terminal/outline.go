package terminal

import (
	"fmt"
	"strings"
)

// Outline builds indented text that is safe to print. Its zero value is empty.
type Outline struct{ text strings.Builder }

// Line adds one line at the given depth. Line breaks in its arguments are escaped.
func (o *Outline) Line(depth int, format string, args ...any) {
	o.add(depth, Line(fmt.Sprintf(format, args...)))
}

// Block adds each line of text at the given depth.
func (o *Outline) Block(depth int, text string) {
	for line := range strings.Lines(Block(text)) {
		o.add(depth, line)
	}
}

func (o *Outline) add(depth int, line string) {
	o.text.WriteString(strings.TrimRight(strings.Repeat("  ", depth)+line, " \r\n") + "\n")
}

func (o *Outline) String() string { return o.text.String() }
