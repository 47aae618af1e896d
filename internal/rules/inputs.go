package rules

import (
	"bytes"
	"fmt"
	"maps"
	"os"

	"relay/internal/yamlfile"
)

// inputs are the files of one load, by path: files of rules, secret files and TLS files.
type inputs map[string]input

// input is a file's content, or why it could not be read.
type input struct {
	limit int
	data  []byte
	err   error
	// used says that a load asked for the file.
	used bool
}

func readInput(path string, limit int) input {
	data, err := yamlfile.Read(path, limit)
	return input{limit: limit, data: data, err: err}
}

// reread keeps what came from a pipe or a terminal, where a second read would find nothing, or block.
func (file input) reread(path string) input {
	if info, err := os.Stat(path); err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeCharDevice) != 0 {
		file.used = false
		return file
	}
	return readInput(path, file.limit)
}

// read goes to the disk only for a path that it has not seen.
func (in inputs) read(path string, limit int) ([]byte, error) {
	file, seen := in[path]
	if !seen {
		file = readInput(path, limit)
	}
	file.used = true
	in[path] = file
	return file.data, file.err
}

// used drops the files that the rules no longer name.
func (in inputs) used() inputs {
	maps.DeleteFunc(in, func(_ string, file input) bool { return !file.used })
	return in
}

func (in inputs) equal(other inputs) bool {
	return maps.EqualFunc(in, other, func(a, b input) bool { return bytes.Equal(a.data, b.data) && sameError(a.err, b.err) })
}

func sameError(a, b error) bool { return fmt.Sprint(a) == fmt.Sprint(b) }
