package rules

import (
	"github.com/invopop/jsonschema"

	"relay/internal/yamlfile"
)

// The types named …Spec are the rules file as it is written. The loader reads
// it into them, and its JSON Schema is made from them.

type fileSpec struct {
	Sources      yamlfile.Map[sourceSpec]      `yaml:"sources" doc:"The URLs that providers post to, by name."`
	Destinations yamlfile.Map[destinationSpec] `yaml:"destinations" doc:"The services that deliveries go to, by name."`
	Rules        []ruleSpec                    `yaml:"rules" doc:"Which events go where, in what shape. Every rule that matches applies."`
}

type (
	texts       = yamlfile.List[yamlfile.Text]
	textsByName = yamlfile.Map[yamlfile.Text]
)

type ruleSpec struct {
	yamlfile.At `yaml:"-"`
	Name        yamlfile.Text `yaml:"name" jsonschema:"required" doc:"Unique among the rules."`
	Source      texts         `yaml:"source" jsonschema:"required" doc:"A source or a list. A quoted * is every source but relay. The source relay has the relay's own alerts."`
	Events      texts         `yaml:"events" doc:"The types that match, where * is any characters. Default: all."`
	When        yamlfile.Text `yaml:"when" doc:"jq that must give neither false nor null."`
	Transform   yamlfile.Text `yaml:"transform" doc:"jq for the body. Each output is one delivery. Default: the bytes that arrived."`
	IDField     yamlfile.Text `yaml:"id_field" doc:"The key under which a transform's object gets the event ID, or false. Default: event_id."`
	ContentType yamlfile.Text `yaml:"content_type" doc:"Sends a transform's string as it is, or its object as a form."`
	Request     yamlfile.Text `yaml:"request" doc:"jq for an object with any of method, path, query and headers."`
	Order       orderSpec     `yaml:"order" doc:"Delivers one at a time, in arrival order."`
	To          texts         `yaml:"to" jsonschema:"required" doc:"A destination, a list of them, or one URL."`
	Retries     yamlfile.Int  `yaml:"retries" jsonschema:"minimum=0,maximum=10000" doc:"Attempts after the first. Default: 40, about three days."`
	Backoff     texts         `yaml:"backoff" doc:"The waits between attempts; the last repeats. Default: 1m, 5m, 25m, 2h."`
}

type orderSpec struct {
	yamlfile.At `yaml:"-"`
	Key         yamlfile.Text `yaml:"key" doc:"jq. Only deliveries with the same key wait for each other. Default: one key."`
	Version     yamlfile.Text `yaml:"version" doc:"jq for a number or a time. Older versions of a key are skipped."`
	Debounce    yamlfile.Text `yaml:"debounce" doc:"Sends only a key's newest event, once it has been quiet this long."`
}

// Schema returns the JSON Schema of a rules file, for editors. [Load] checks more than it does.
func Schema() *jsonschema.Schema {
	schema := yamlfile.Schema[fileSpec]()
	schema.Title = "relay rules"
	return schema
}
