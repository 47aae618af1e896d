package payload

import (
	"fmt"
	"io"
	"strings"
)

// Lines reads text that has a JSON value on each line.
type Lines struct {
	rest   string
	number int
}

// NewLines starts at the first line.
func NewLines(text string) *Lines { return &Lines{rest: text} }

// Next returns the value of the next line that is not blank, and [io.EOF] after the last.
func (l *Lines) Next() (any, error) {
	for l.rest != "" {
		var line string
		line, l.rest, _ = strings.Cut(l.rest, "\n")
		if l.number++; strings.Trim(line, " \t\r") == "" {
			continue
		}
		document := parseJSON([]byte(line))
		if document == nil {
			return nil, fmt.Errorf("the JSON is broken at %s", locateFault([]byte(line), l.number))
		}
		return document.Select(Everything)
	}
	return nil, io.EOF
}
