package yamlfile

import (
	"reflect"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// At is a value's place in its file. It is zero for a key that the file leaves out.
type At struct {
	Line, Column int
	// Key names the value in messages.
	Key string
}

// Given reports whether the file has the value.
func (at At) Given() bool { return at.Line > 0 }

// Text is a single value as it was written, so 0123 and 1.10 keep their spelling.
type Text struct {
	At
	Value string
	node  *yaml.Node
}

func (t *Text) decode(f *File, node *yaml.Node, key string) {
	*t = Text{At: placeOf(node, key), node: node}
	switch {
	case isNull(node):
		f.refuse(t.At, "%s has no value; give it one, or remove the line", key)
	case node.Kind == yaml.ScalarNode:
		t.Value = node.Value
	case node.Style&yaml.FlowStyle != 0:
		f.refuse(t.At, "%s must be text, but YAML reads this as %s; put 'single quotes' around it", key, kindOf(node))
	default:
		f.refuse(t.At, "%s must be text, not %s; for several lines of text, start with |", key, kindOf(node))
	}
}

// Bool returns the value of an unquoted true or false, or of YAML's older words for them.
func (t Text) Bool() (value, ok bool) {
	if t.node == nil || t.node.Style != 0 {
		return false, false
	}
	switch strings.ToLower(t.Value) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}

// Bool is true or false.
type Bool struct {
	At
	Value bool
}

func (b *Bool) decode(f *File, node *yaml.Node, key string) {
	value, ok := Text{Value: node.Value, node: node}.Bool()
	*b = Bool{placeOf(node, key), value}
	if !ok {
		f.refuse(b.At, "%s must be true or false, without quotes", key)
	}
}

// Int is a whole number in decimal digits.
type Int struct {
	At
	Value int
}

func (i *Int) decode(f *File, node *yaml.Node, key string) {
	value, err := strconv.Atoi(strings.ReplaceAll(node.Value, "_", ""))
	*i = Int{placeOf(node, key), value}
	if err != nil {
		f.refuse(i.At, "%s must be a whole number, in digits alone", key)
	}
}

// List is a list, or one item that stands for a list of one.
type List[T any] struct {
	At
	Items []T
}

func (l *List[T]) decode(f *File, node *yaml.Node, key string) {
	l.At = placeOf(node, key)
	items := node.Content
	if node.Kind != yaml.SequenceNode {
		items = []*yaml.Node{node}
	}
	l.Items = make([]T, len(items))
	for i, item := range items {
		f.decode(item, key, reflect.ValueOf(&l.Items[i]).Elem())
	}
}

// Map has keys of the user's choice, in the file's order.
type Map[T any] struct {
	At
	Entries []Entry[T]
}

// Entry is a key of a [Map] and its value.
type Entry[T any] struct {
	Key   Text
	Value T
}

func (m *Map[T]) decode(f *File, node *yaml.Node, key string) {
	m.At = placeOf(node, key)
	pairs := f.pairs(node, key, 0)
	m.Entries = make([]Entry[T], len(pairs))
	for i, p := range pairs {
		entry := &m.Entries[i]
		entry.Key = Text{placeOf(p.key, key), p.key.Value, p.key}
		f.decode(p.value, "the entry"+quotedWord(p.key.Value)+" of "+key, reflect.ValueOf(&entry.Value).Elem())
	}
}

// Either is a single word, or a map with the keys of T.
type Either[T any] struct {
	At
	// Word is given only if the file has no map here.
	Word Text
	Map  T
}

func (e *Either[T]) decode(f *File, node *yaml.Node, key string) {
	e.At = placeOf(node, key)
	if node.Kind == yaml.ScalarNode {
		e.Word.decode(f, node, key)
		return
	}
	f.decodeStruct(node, key, reflect.ValueOf(&e.Map).Elem())
}
