package yamlfile

import (
	"reflect"
	"slices"

	"go.yaml.in/yaml/v4"

	"relay/internal/terminal"
)

// Group is files that are read together. They share the limits of one file, so that
// cutting a file into many gains no time or memory. The zero value is ready to use.
type Group struct {
	// spent is the part of expansionBudget that is gone.
	spent  int
	faults int
}

// Parse reads a file's syntax. [File.Err] then says whether it is YAML.
func (g *Group) Parse(name string, data []byte) *File {
	f := &File{group: g, name: name, refused: map[At]bool{}, standIns: map[*yaml.Node]string{}}
	f.root = f.parse(data)
	return f
}

// Exhausted reports whether the file's group has nothing left to decode another file with.
func (f *File) Exhausted() bool { return f.group.spent > expansionBudget }

// Name returns the file's name as it may be printed.
func (f *File) Name() string { return terminal.Line(f.name) }

// Has reports whether the file's top level has a key, and whether its value is a list.
func (f *File) Has(key string) (found, isList bool) {
	if f.root == nil || f.root.Kind != yaml.MappingNode {
		return false, false
	}
	for entry := range slices.Chunk(f.root.Content, 2) {
		if entry[0].Value == key {
			return true, entry[1].Kind == yaml.SequenceNode || entry[1].Alias != nil && entry[1].Alias.Kind == yaml.SequenceNode
		}
	}
	return false, false
}

// Decode is the function [Decode] for a file that has been parsed.
func (f *File) Decode(into any) bool {
	if f.root == nil {
		return false
	}
	f.decode(f.root, "", reflect.ValueOf(into).Elem())
	if f.Exhausted() {
		f.faults = nil
		f.Errorf(Start, "the file is too large or too deep once its aliases are expanded; look for an anchor that refers to itself")
		return false
	}
	return true
}
