package rules

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"relay/internal/provider"
)

// Setting is something that a source must give its preset, from a variable.
type Setting struct {
	// Key is that of a source. Under params it is followed by Param.
	Key, Param, Variable string
}

// Settings returns what a source with that preset must give. It leaves out a secret that the provider sends later, in a handshake.
func Settings(d provider.Description) (settings []Setting) {
	add := func(wanted bool, key, param, suffix string) {
		if wanted {
			settings = append(settings, Setting{key, param, Variable(d.Name, suffix)})
		}
	}
	add(d.Needs.Secret && !d.Needs.Handover, "secret", "", "webhook_secret")
	add(d.Needs.Token, "token", "", "url_token")
	add(d.Needs.VerifyToken, "verify_token", "", "verify_token")
	add(d.Needs.Topics, "topics", "", "topic_arn")
	for _, param := range d.Needs.Params {
		add(true, "params", param, param)
	}
	return settings
}

// Variable suggests a name for the variable that holds one of a source's settings.
func Variable(source, suffix string) string {
	if unicode.IsDigit(rune(source[0])) {
		source = "_" + source
	}
	return strings.ToUpper(strings.ReplaceAll(source+"_"+suffix, "-", "_"))
}

// CopyOfPreset returns a rules file with one source, which spells out all that the preset says.
func CopyOfPreset(d provider.Description) ([]byte, error) {
	_, text, _ := provider.File(d.Name)
	var file struct {
		Source yaml.Node `yaml:"source"`
	}
	if err := yaml.Unmarshal(text, &file); err != nil {
		return nil, fmt.Errorf("read the preset %s: %w", d.Name, err)
	}
	source := &file.Source
	source.Style = 0
	for _, setting := range slices.Backward(Settings(d)) {
		value := &yaml.Node{Kind: yaml.ScalarNode, Value: "${" + setting.Variable + "}"}
		if setting.Param == "" {
			prepend(source, setting.Key, value)
			continue
		}
		var params *yaml.Node
		for pair := range slices.Chunk(source.Content, 2) {
			if pair[0].Value == setting.Key {
				params = pair[1]
			}
		}
		if params == nil {
			params = &yaml.Node{Kind: yaml.MappingNode}
			prepend(source, setting.Key, params)
		}
		params.Style = 0
		prepend(params, setting.Param, value)
	}
	const unwrapped = -1
	return yaml.Dump(map[string]map[string]*yaml.Node{"sources": {d.Name: source}}, yaml.WithIndent(2), yaml.WithLineWidth(unwrapped))
}

func prepend(mapping *yaml.Node, key string, value *yaml.Node) {
	mapping.Content = slices.Insert(mapping.Content, 0, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, value)
}
