package rules

import (
	"net/http"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"relay/internal/backoff"
	"relay/internal/terminal"
	"relay/internal/webhook"
)

// YAML writes the whole rule as an item to paste under "rules:". Keys that have their
// default are left out. With a url, the rule sends there in place of its destinations.
func (r *Rule) YAML(url string) (string, error) {
	type order struct {
		Key      string `yaml:"key,omitempty"`
		Version  string `yaml:"version,omitempty"`
		Debounce string `yaml:"debounce,omitempty"`
	}
	keys := struct {
		Name        string   `yaml:"name"`
		Source      names    `yaml:"source,flow"`
		Events      []string `yaml:"events,omitempty,flow"`
		When        string   `yaml:"when,omitempty"`
		Transform   string   `yaml:"transform,omitempty"`
		IDField     any      `yaml:"id_field,omitempty"` // a name, or false
		ContentType string   `yaml:"content_type,omitempty"`
		Request     string   `yaml:"request,omitempty"`
		Order       *order   `yaml:"order,omitempty"`
		To          names    `yaml:"to,flow"`
		Retries     *int     `yaml:"retries,omitempty"`
		Backoff     []string `yaml:"backoff,omitempty,flow"`
	}{
		Name: r.Name, Source: r.sourcesAsWritten(), Events: r.Events, When: r.When.String(), Transform: r.Transform.String(),
		ContentType: r.ContentType, Request: r.Request.String(), To: r.To,
	}
	if url != "" {
		keys.To = names{url}
	}
	switch {
	case r.Transform == nil || r.IDField == DefaultIDField:
	case r.IDField == "":
		keys.IDField = new(false)
	default:
		keys.IDField = r.IDField
	}
	if o := r.Order; o != nil {
		keys.Order = &order{Key: o.Key.String(), Version: o.Version.String()}
		if o.Debounce > 0 {
			keys.Order.Debounce = terminal.Duration(o.Debounce)
		}
	}
	if r.Retry.Retries != backoff.Default.Retries {
		keys.Retries = &r.Retry.Retries
	}
	if !slices.Equal(r.Retry.Waits, backoff.Default.Waits) {
		for _, wait := range r.Retry.Waits {
			keys.Backoff = append(keys.Backoff, terminal.Duration(wait))
		}
	}
	return section("rules", []any{keys})
}

// TokenSource is a source that is served at /h/TOKEN, and verifies nothing else.
type TokenSource struct {
	Name     string
	Token    webhook.Secret
	Method   string
	ID, Type string
}

// YAML writes the source, with its token, as an entry to paste under "sources:".
func (s TokenSource) YAML() (string, error) {
	keys := struct {
		Token   string   `yaml:"token"`
		Methods []string `yaml:"methods,omitempty,flow"`
		ID      string   `yaml:"id,omitempty"`
		Type    string   `yaml:"type,omitempty"`
	}{Token: string(s.Token), ID: s.ID, Type: s.Type}
	if s.Method != http.MethodPost {
		keys.Methods = []string{s.Method}
	}
	return section("sources", map[string]any{s.Name: keys})
}

// section writes what stands under a top-level key, indented as it is there.
func section(key string, content any) (string, error) {
	text, err := yaml.Dump(map[string]any{key: content}, yaml.WithV4Defaults(), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1))
	return strings.TrimPrefix(string(text), key+":\n"), err
}

// names is a list that is written without brackets when it has one item.
type names []string

func (n names) MarshalYAML() (any, error) {
	if len(n) == 1 {
		return n[0], nil
	}
	return []string(n), nil
}
