package yamlfile

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"relay/internal/spelling"
)

const (
	// Aliases let a small file stand for a huge one. Each value read costs its
	// length and nodeCost, out of expansionBudget.
	expansionBudget = 8 * MaxSize
	nodeCost        = 64
	maxDepth        = 200
)

// value is a type of this package that decodes itself from a node that is not an alias.
type value interface {
	decode(f *File, node *yaml.Node, key string)
}

// visit follows an alias and pays for the node. It returns nil once the budget is spent.
func (f *File) visit(node *yaml.Node, depth int) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if f.group.spent += nodeCost + len(node.Value); f.Exhausted() || depth > maxDepth {
		f.group.spent = expansionBudget + 1
		return nil
	}
	f.read = append(f.read, node)
	return node
}

func (f *File) decode(node *yaml.Node, key string, into reflect.Value) {
	if node = f.visit(node, 0); node == nil {
		return
	}
	if !strings.HasPrefix(node.ShortTag(), "!!") {
		f.refuse(placeOf(node, key), "YAML reads a leading ! as a tag; put quotes around the value")
	}
	if v, ok := into.Addr().Interface().(value); ok {
		v.decode(f, node, key)
		return
	}
	if into.Kind() == reflect.Struct {
		f.decodeStruct(node, key, into)
		return
	}
	if node.Kind != yaml.SequenceNode && !isNull(node) {
		f.refuse(placeOf(node, key), "%s must be a list: start each item with \"- \"", key)
		return
	}
	into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		f.decode(item, "an item of "+key, into.Index(i))
	}
}

func (f *File) decodeStruct(node *yaml.Node, key string, into reflect.Value) {
	fields := map[string]reflect.Value{}
	for i := range into.NumField() {
		if field := into.Type().Field(i); field.Anonymous {
			into.Field(i).Set(reflect.ValueOf(placeOf(node, key)))
		} else {
			fields[field.Tag.Get("yaml")] = into.Field(i)
		}
	}
	pairs := f.pairs(node, key, 0)
	var unknown []pair
	unused := maps.Clone(fields)
	for _, p := range pairs {
		if field, ok := fields[p.key.Value]; ok {
			f.decode(p.value, p.key.Value, field)
			delete(unused, p.key.Value)
		} else if key != "" || !strings.HasPrefix(p.key.Value, "x-") {
			unknown = append(unknown, p)
		}
	}
	for _, p := range unknown {
		f.Errorf(placeOf(p.key, ""), "unknown key%s%s", quotedWord(p.key.Value), f.Suggest(p.key.Value, maps.Keys(fields)))
		// Reading a slip as the key it resembles avoids a second fault about that key's absence.
		if meant := spelling.Nearest(p.key.Value, slices.Sorted(maps.Keys(fields))); unused[meant].IsValid() {
			f.decode(p.value, meant, unused[meant])
			delete(unused, meant)
		}
	}
}

var word = regexp.MustCompile(`^\pL[\pL_ -]{0,22}\d?$`)

// quotedWord gives "" for what may be a stray piece of a secret.
func quotedWord(key string) string {
	if !word.MatchString(key) {
		return ""
	}
	return ` "` + key + `"`
}

type pair struct{ key, value *yaml.Node }

// pairs returns a map's own entries, then those that its merge keys add.
func (f *File) pairs(node *yaml.Node, key string, depth int) []pair {
	if node.Kind != yaml.MappingNode {
		if key == "" {
			key = "the file"
		}
		if !isNull(node) {
			f.refuse(placeOf(node, key), "%s must be a map of \"key: value\" lines, not %s", key, kindOf(node))
		}
		return nil
	}
	var own, merged []pair
	lines := make(map[string]int, len(node.Content)/2)
	for entry := range slices.Chunk(node.Content, 2) {
		name := f.visit(entry[0], depth)
		switch {
		case name == nil:
			return nil
		case name.Kind != yaml.ScalarNode:
			f.Errorf(placeOf(name, ""), "a key must be text, not %s", kindOf(name))
		case name.ShortTag() == "!!merge":
			merged = append(merged, f.merge(entry[1], depth+1)...)
		case lines[name.Value] > 0:
			f.Errorf(placeOf(entry[0], ""), "the key%s is on line %d already; remove or rename one", quotedWord(name.Value), lines[name.Value])
		default:
			lines[name.Value] = entry[0].Line
			own = append(own, pair{name, entry[1]})
		}
	}
	for _, p := range merged {
		if lines[p.key.Value] == 0 {
			lines[p.key.Value] = p.key.Line
			own = append(own, p)
		}
	}
	return own
}

func (f *File) merge(node *yaml.Node, depth int) []pair {
	if node = f.visit(node, depth); node == nil {
		return nil
	}
	if node.Kind != yaml.SequenceNode {
		return f.pairs(node, "what << merges", depth)
	}
	var all []pair
	for _, item := range node.Content {
		all = append(all, f.merge(item, depth+1)...)
	}
	return all
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func placeOf(node *yaml.Node, key string) At { return At{node.Line, node.Column, key} }

func kindOf(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "a map"
	case yaml.SequenceNode:
		return "a list"
	default:
		return "a single value"
	}
}
