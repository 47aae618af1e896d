package yamlfile

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Data is any YAML value, as JSON. Keys keep their order and numbers their
// digits. What JSON could not read as a number, such as 007 or a date, is a string.
type Data struct {
	At
	JSON []byte
}

func (d *Data) decode(f *File, node *yaml.Node, key string) {
	*d = Data{placeOf(node, key), f.appendJSON(nil, node, 0)}
}

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$`)

func (f *File) appendJSON(out []byte, node *yaml.Node, depth int) []byte {
	if node = f.visit(node, depth); node == nil {
		return out
	}
	switch {
	case node.Kind == yaml.MappingNode:
		out = append(out, '{')
		for i, p := range f.pairs(node, "", depth) {
			if i > 0 {
				out = append(out, ',')
			}
			out = f.appendJSON(append(appendString(out, p.key.Value), ':'), p.value, depth+1)
		}
		return append(out, '}')
	case node.Kind == yaml.SequenceNode:
		out = append(out, '[')
		for i, item := range node.Content {
			if i > 0 {
				out = append(out, ',')
			}
			out = f.appendJSON(out, item, depth+1)
		}
		return append(out, ']')
	case isNull(node):
		return append(out, "null"...)
	case node.ShortTag() == "!!bool":
		return strconv.AppendBool(out, strings.EqualFold(node.Value, "true"))
	case node.Style == 0 && jsonNumber.MatchString(node.Value):
		return append(out, node.Value...)
	default:
		return appendString(out, node.Value)
	}
}

func appendString(out []byte, text string) []byte {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return append(out, strings.TrimSuffix(quoted.String(), "\n")...)
}
