package terminal

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// Table lines up rows under headings. It may be flushed many times, as rows
// arrive: columns then only widen, and the headings are printed once.
type Table struct {
	out      io.Writer
	headings []string
	widths   []int
	rows     [][]string
}

// NewTable returns a table that prints nothing unless it gets a row.
func NewTable(out io.Writer, headings ...string) *Table {
	return &Table{out: out, headings: headings, widths: make([]int, len(headings))}
}

// Row adds a cell for each heading, made safe by [Line]. An empty cell shows a dash.
func (t *Table) Row(cells ...string) {
	if headings := t.headings; headings != nil {
		t.headings = nil
		t.Row(headings...)
	}
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = cmp.Or(Line(cell), "-")
		t.widths[i] = max(t.widths[i], utf8.RuneCountInString(row[i]))
	}
	t.rows = append(t.rows, row)
}

// Flush prints the rows added since the last call.
func (t *Table) Flush() error {
	var text strings.Builder
	for _, row := range t.rows {
		last := len(row) - 1
		for i, cell := range row[:last] {
			fmt.Fprintf(&text, "%-*s  ", t.widths[i], cell)
		}
		text.WriteString(row[last] + "\n")
	}
	t.rows = nil
	_, err := io.WriteString(t.out, text.String())
	return err
}
