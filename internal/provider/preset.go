// Package provider verifies and signs webhooks. A [Scheme] is one way to do so, a [Preset] describes a provider in terms of
// schemes, and a [Provider] is a preset with its secrets. Package rules reads presets from their YAML files.
package provider

import (
	"cmp"
	"embed"
	"net/http"
	"slices"
	"strings"
	"time"

	"relay/internal/payload"
	"relay/internal/webhook"
)

// Preset describes a provider. The zero Preset verifies nothing. A copy may
// have any field replaced, but shares its slices and pointers with the original.
type Preset struct {
	Name string
	About

	// Schemes are alternatives: a request must satisfy one. With none, every request passes.
	Schemes []Scheme

	// ID, Type, Split and SplitWhen are jq programs, or "" for none.
	ID, Type, Split, SplitWhen string
	// Fingerprint has jq programs for what tells two events with one ID apart.
	Fingerprint []string
	// TypeParents says that a type is "kind" or "kind.action", and that a rule
	// for "kind" matches both.
	TypeParents bool
	// Dedupe is how long an ID stays claimed. 0 leaves it to the relay's default.
	Dedupe time.Duration
	// Unwrap names a form field whose JSON is the payload, in place of the whole form.
	Unwrap string
	// Redact has jq paths of credentials inside a body, or inside an item of one.
	Redact []string

	// Methods lists the HTTP methods that are accepted, including those of handshakes. Nil means POST.
	Methods []string
	// Replies are the answers to a stored event. The first that applies is used, or else the relay's default.
	Replies    []Reply
	Handshakes []Handshake
	// Headers names the provider's own headers, besides those of Schemes, in
	// canonical form. A final * matches any ending.
	Headers []string
	// Spellings has header names and patterns in the letter case in which they were written.
	Spellings []string
	// NeedsToken says that the signature is not enough, as when the provider signs for all its customers with one key.
	NeedsToken bool

	// VerifyToken is what a handshake with a [Handshake.Token] must present.
	VerifyToken webhook.Secret
	// Topics are the topics from which a scheme with a [Signature.Topic] accepts requests.
	Topics []string
	// Params has the values of {param:NAME} in the schemes.
	Params map[string]string
	// Tolerance, unless it is 0, replaces the tolerance of every signed timestamp.
	Tolerance time.Duration
}

// About documents a preset.
type About struct {
	Title string
	// Setup says what to enter on the provider's side, and where the secret is.
	Setup string
	// Facts has the addresses of the pages and code that the preset follows.
	Facts []string
	// Checked says what the preset was tested against: "sdk", "vector" or "docs".
	Checked string
}

// Reply is an answer to a provider.
type Reply struct {
	Status int
	Header http.Header
	Body   string
	// When limits one of [Preset.Replies] to some requests. Nil means all.
	When Condition
}

// Condition tests a request. Package rules builds it from a jq program.
type Condition func(*webhook.Request, *payload.Payload) bool

// Formula computes a text from a request. Package rules builds it from a jq program, which gets signature as
// $event.signature.
type Formula func(req *webhook.Request, body *payload.Payload, signature string) (Output, error)

// Output is the result of a [Formula]: a string as it is, "" for null, or any other value as JSON.
type Output struct {
	Text   string
	IsJSON bool
}

// WithSchemes returns the preset with other schemes, or none. The headers of its old signatures are still forwarded, so that
// a service can verify them.
func (p Preset) WithSchemes(schemes []Scheme) Preset {
	if old, err := New(p, nil); err == nil {
		p.Headers = slices.Concat(p.Headers, old.signedHeaders)
	}
	p.Schemes = schemes
	return p
}

//go:embed presets/*.yaml
var files embed.FS

// aliases are other names that people give to presets.
var aliases = map[string]string{
	"graph": "microsoft-graph", "msgraph": "microsoft-graph", "microsoftgraph": "microsoft-graph",
	"lemon-squeezy": "lemonsqueezy", "standardwebhooks": "standard-webhooks", "whatsapp": "meta",
	"aws-sns": "sns", "google-pubsub": "pubsub", "microsoft-teams": "teams", "apple": "app-store",
}

// File returns the canonical name and the YAML of a preset. name may be an alias, and in any letter case.
func File(name string) (canonical string, text []byte, ok bool) {
	name = strings.ToLower(name)
	name = cmp.Or(aliases[name], name)
	text, err := files.ReadFile("presets/" + name + ".yaml")
	return name, text, err == nil
}

// Names returns the names of all presets, sorted.
func Names() []string {
	entries, _ := files.ReadDir("presets") // the folder is embedded
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = strings.TrimSuffix(entry.Name(), ".yaml")
	}
	slices.Sort(names)
	return names
}
