// Package yamlfile reads the YAML files that people write by hand. It is strict
// about keys, remembers where each value stands, and gathers every problem
// instead of stopping at the first. No message of its own quotes a value,
// since any value may be a secret.
package yamlfile

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v4"

	"relay/internal/spelling"
	"relay/internal/terminal"
)

// MaxSize is the largest file that [Decode] takes, in bytes.
const MaxSize = 16 << 20

// Problem is a fault or a warning at one place in a file.
type Problem struct {
	File string `json:"file"`
	// Line and Column count from 1. Columns count characters.
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
}

// String spells the problem as file:line:column: message.
func (p Problem) String() string {
	return fmt.Sprintf("%s:%d:%d: %s", p.File, p.Line, p.Column, p.Message)
}

// Problems is an error that lists every fault of some files, one a line.
type Problems []Problem

func (p Problems) Error() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}

// File gathers the problems of one file: those that [Decode] finds, and those
// that its caller finds in the values.
type File struct {
	group            *Group
	name             string
	root             *yaml.Node
	text             string
	lines            [][]rune
	faults, warnings Problems
	// refused has the values that could not be decoded. More faults there would only be echoes.
	refused map[At]bool
	// read has every node that was decoded, and standIns what [File.Digest] takes for some of them.
	read     []*yaml.Node
	standIns map[*yaml.Node]string
}

// Read returns the content of the file at path, or an error if it has more than limit bytes.
func Read(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if err == nil && len(data) > limit {
		return nil, fmt.Errorf("%s is larger than %s", path, humanize.IBytes(uint64(limit)))
	}
	return data, err
}

// Decode fills the struct that into points at. Its fields carry `yaml` tags, and
// are this package's value types, further such structs, or slices of those.
// A struct that embeds [At] learns its place. Top-level keys that start with
// "x-" are passed over, as a home for anchors.
//
// It reports false if the file is not YAML, or too large, so that its values mean nothing.
func Decode(name string, data []byte, into any) (*File, bool) {
	f := new(Group).Parse(name, data)
	return f, f.Decode(into)
}

// Errorf records a fault.
func (f *File) Errorf(at At, format string, args ...any) {
	f.group.faults++
	f.record(&f.faults, at, format, args)
}

// Warnf records something that is allowed, but unlikely to be meant.
func (f *File) Warnf(at At, format string, args ...any) { f.record(&f.warnings, at, format, args) }

func (f *File) record(list *Problems, at At, format string, args []any) {
	if !f.refused[at] {
		*list = append(*list, Problem{f.Name(), at.Line, at.Column, terminal.Line(fmt.Sprintf(format, args...))})
	}
}

func (f *File) refuse(at At, format string, args ...any) {
	f.Errorf(at, format, args...)
	f.refused[at] = true
}

// Err returns the faults as [Problems] in the file's order, or nil if there are none.
func (f *File) Err() error {
	if len(f.faults) == 0 {
		return nil
	}
	return f.Faults()
}

// Faults returns the faults in the file's order.
func (f *File) Faults() Problems { return ordered(f.faults) }

// Warnings returns the warnings in the file's order.
func (f *File) Warnings() Problems { return ordered(f.warnings) }

// ordered also drops repeats, which come from an anchor that is used twice.
func ordered(problems Problems) Problems {
	slices.SortFunc(problems, func(a, b Problem) int {
		return cmp.Or(a.Line-b.Line, a.Column-b.Column, strings.Compare(a.Message, b.Message))
	})
	return slices.Compact(slices.Clone(problems))
}

// Suggest is [spelling.Suggest], until the file's group has a great many faults.
func (f *File) Suggest(word string, known iter.Seq[string]) string {
	// Each hint reads every name, so a file of nothing but faults would take quadratic time.
	const maxHints = 200
	if f.group.faults >= maxHints {
		return ""
	}
	return spelling.Suggest(word, known)
}
