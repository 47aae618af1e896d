// Package provider knows how webhook providers prove who they are. A [Preset]
// is data over a few schemes that both verify and sign, and a [Provider] is a
// preset with its secrets.
package provider

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"relay/internal/webhook"
)

// Preset describes a provider. The zero Preset verifies nothing. A copy may
// have any field replaced, but shares its slices and pointers with the original.
type Preset struct {
	Name  string
	Title string
	// Setup says what to enter on the provider's side, and where the secret is.
	Setup string

	// Schemes are alternatives: a request must satisfy one. With none, every request passes.
	Schemes []Scheme

	// ID, Type and Split are jq programs, or "" for none.
	ID, Type, Split string
	// TypeParents says that a type is "kind" or "kind.action", and that a rule
	// for "kind" matches both.
	TypeParents bool
	// Dedupe is how long an ID stays claimed. 0 leaves it to the relay's default.
	Dedupe time.Duration
	// Unwrap names a form field whose JSON stands for the whole form.
	Unwrap string
	// Redact has jq paths of credentials inside a body, or inside an item of one.
	Redact []string

	// Methods lists the methods taken, a handshake's too. Nil means POST.
	Methods []string
	// Reply answers a stored event. Nil means the relay's own answer.
	Reply *Reply
	// Handshake is nil for a provider that has none.
	Handshake *Handshake
	// VerifyToken is what a handshake with [Handshake.NeedsToken] must present.
	VerifyToken webhook.Secret

	// Headers names the provider's own headers, besides those of Schemes, in
	// canonical form. A final * matches any ending.
	Headers []string
}

// Reply is an answer to a provider.
type Reply struct {
	Status int
	Header http.Header
	Body   string

	// instead picks another reply for some payloads, and nil for the rest.
	instead func(*message) *Reply
}

// aliases are other names that people give to presets.
var aliases = map[string]string{
	"graph": "microsoft-graph", "msgraph": "microsoft-graph", "microsoftgraph": "microsoft-graph",
	"lemon-squeezy": "lemonsqueezy", "standardwebhooks": "standard-webhooks", "whatsapp": "meta",
}

// Lookup returns the preset of that name, in any letter case.
func Lookup(name string) (Preset, bool) {
	name = strings.ToLower(name)
	name = cmp.Or(aliases[name], name)
	preset, ok := presets[name]
	preset.Name = name
	return preset, ok
}

// WithSchemes returns the preset with other schemes, or none. The headers of
// its old signatures stay its own, so that a service can still check them.
func (p Preset) WithSchemes(schemes []Scheme) Preset {
	if old, err := New(p, nil); err == nil {
		p.Headers = slices.Concat(p.Headers, old.signedHeaders)
	}
	p.Schemes = schemes
	return p
}

// Names returns the names of all presets, sorted.
func Names() []string { return slices.Sorted(maps.Keys(presets)) }
