package rules

import (
	"github.com/invopop/jsonschema"

	"relay/internal/provider"
	"relay/internal/yamlfile"
)

// The types in this file are the rules file as it is written. The loader reads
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

type sourceSpec struct {
	Provider       yamlfile.Text               `yaml:"provider" doc:"A preset for the signature, event ID, type, handshake and reply. Any other key overrides it."`
	Verify         yamlfile.Either[verifySpec] `yaml:"verify" doc:"How a sender proves who it is: none, bearer, basic, {header: NAME} or an HMAC."`
	Secret         texts                       `yaml:"secret" doc:"What verify checks against, or a list while rotating. Takes ${VAR} and ${file:PATH}."`
	VerifyToken    yamlfile.Text               `yaml:"verify_token" doc:"The token in Meta's subscription handshake."`
	Token          yamlfile.Text               `yaml:"token" doc:"Serves the source at /h/TOKEN instead of /hooks/NAME."`
	Methods        texts                       `yaml:"methods" doc:"The HTTP methods taken. Default: POST."`
	AllowIPs       texts                       `yaml:"allow_ips" doc:"The addresses or ranges that may send. Default: all."`
	ID             yamlfile.Text               `yaml:"id" doc:"jq for the event ID; hash if identical bodies are one event; none if they are two."`
	Type           yamlfile.Text               `yaml:"type" doc:"jq for the event's type."`
	Dedupe         yamlfile.Text               `yaml:"dedupe" doc:"How long an event ID stays claimed. Default: 30d."`
	Split          yamlfile.Text               `yaml:"split" doc:"jq that gives one event per output, or false."`
	Reply          replySpec                   `yaml:"reply" doc:"The answer to a stored event."`
	ForwardHeaders texts                       `yaml:"forward_headers" doc:"Further headers that travel with an unchanged body."`
	ExpectEvery    yamlfile.Text               `yaml:"expect_every" doc:"Raises source.silent after this long without an event."`
	Redact         texts                       `yaml:"redact" doc:"jq paths that are hidden wherever a payload is shown."`
}

type verifySpec struct {
	HMAC      yamlfile.Text                  `yaml:"hmac" doc:"sha1, sha256, sha384 or sha512. Without it, the header holds the secret itself."`
	Header    yamlfile.Text                  `yaml:"header" jsonschema:"required" doc:"The header with the signature or the secret."`
	Prefix    yamlfile.Text                  `yaml:"prefix" doc:"What comes before the signature, such as sha256=."`
	Encoding  yamlfile.Text                  `yaml:"encoding" doc:"hex (the default) or base64."`
	Signed    yamlfile.Text                  `yaml:"signed" doc:"The signed text, with {body}, {timestamp}, {method}, {url} and {header:NAME}."`
	Timestamp yamlfile.Either[timestampSpec] `yaml:"timestamp" doc:"Where the signed time is: a header's name, or a map."`
}

type timestampSpec struct {
	Header    yamlfile.Text `yaml:"header" doc:"The header with the time. Default: the signature's own."`
	Prefix    yamlfile.Text `yaml:"prefix" doc:"What marks the time in its header, such as t=."`
	Format    yamlfile.Text `yaml:"format" doc:"How relay send writes it: seconds (the default), milliseconds or rfc3339."`
	Tolerance yamlfile.Text `yaml:"tolerance" doc:"The most by which it may be off. Default: 5m."`
}

type replySpec struct {
	yamlfile.At `yaml:"-"`
	Status      yamlfile.Int  `yaml:"status" doc:"From 200 (the default) to 299."`
	Headers     textsByName   `yaml:"headers"`
	Body        yamlfile.Text `yaml:"body"`
}

type destinationSpec struct {
	URL         yamlfile.Text `yaml:"url" jsonschema:"required" doc:"An http:// or https:// URL. Takes ${VAR} and ${file:PATH}."`
	Headers     textsByName   `yaml:"headers" doc:"Sent with every attempt. Values take ${VAR} and ${file:PATH}."`
	Secret      texts         `yaml:"secret" doc:"whsec_ and base64, or a list: signs each attempt as Standard Webhooks."`
	Timeout     yamlfile.Text `yaml:"timeout" doc:"The limit for one attempt. Default: 30s."`
	Concurrency yamlfile.Int  `yaml:"concurrency" jsonschema:"minimum=1,maximum=10000" doc:"Attempts at once, across all nodes. Default: 64."`
	Rate        yamlfile.Text `yaml:"rate" doc:"Attempts per period, such as 50/s or 100/m. Default: no limit."`
	Success     texts         `yaml:"success" doc:"The statuses that mean delivered. Default: 2xx."`
	NoRetry     texts         `yaml:"no_retry" doc:"The statuses that fail a delivery at once. Default: 410."`
	TLS         tlsSpec       `yaml:"tls" doc:"A private CA or a client certificate."`
	OAuth2      oauth2Spec    `yaml:"oauth2" doc:"Client credentials for a bearer token."`
	Outage      yamlfile.Bool `yaml:"outage" doc:"false retries every delivery on schedule even while the service is down."`
}

type tlsSpec struct {
	yamlfile.At `yaml:"-"`
	CA          yamlfile.Text `yaml:"ca" doc:"Path of the PEM certificates to trust instead of the system's."`
	Cert        yamlfile.Text `yaml:"cert" doc:"Path of a PEM client certificate."`
	Key         yamlfile.Text `yaml:"key" doc:"Path of its PEM key."`
}

type oauth2Spec struct {
	yamlfile.At  `yaml:"-"`
	TokenURL     yamlfile.Text `yaml:"token_url" jsonschema:"required"`
	ClientID     yamlfile.Text `yaml:"client_id" jsonschema:"required"`
	ClientSecret yamlfile.Text `yaml:"client_secret" jsonschema:"required"`
	Scopes       texts         `yaml:"scopes"`
	Params       textsByName   `yaml:"params" doc:"Further fields of the token request, such as audience."`
}

type ruleSpec struct {
	yamlfile.At `yaml:"-"`
	Name        yamlfile.Text `yaml:"name" jsonschema:"required" doc:"Unique among the rules."`
	Source      texts         `yaml:"source" jsonschema:"required" doc:"A source or a list. The source relay has the relay's own alerts."`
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

// JSONSchemaExtend lets editors complete the presets' names.
func (sourceSpec) JSONSchemaExtend(schema *jsonschema.Schema) {
	property := schema.Properties.Value("provider")
	for _, name := range provider.Names() {
		property.Enum = append(property.Enum, name)
	}
}

// Schema returns the JSON Schema of a rules file, for editors. [Load] checks more than it does.
func Schema() *jsonschema.Schema {
	schema := yamlfile.Schema[fileSpec]()
	schema.Title = "relay rules"
	return schema
}
