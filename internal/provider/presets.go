package provider

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
)

var presets = func() map[string]Preset {
	all := map[string]Preset{}
	for _, group := range []map[string]Preset{codePresets, commercePresets, messagingPresets, appPresets} {
		maps.Copy(all, group)
	}
	return all
}()

const bodyHashID = "$event.hash"

var postAndGet = []string{http.MethodPost, http.MethodGet}

// header is jq for a header's value.
func header(name string) string { return fmt.Sprintf("$event.headers[%q]", name) }

// firstOf is jq for the first of the programs that gives a value.
func firstOf(programs ...string) string { return strings.Join(programs, " // ") }

// orHash is jq for an ID that falls back to the hash of the body or item.
func orHash(programs ...string) string { return firstOf(append(programs, bodyHashID)...) }

// dotted is jq for "kind.action", or "kind" where there is no action.
func dotted(kind, action string) string {
	return fmt.Sprintf(`(%s | strings) + (("." + (%s? | strings)) // "")`, kind, action)
}

// joinedID is jq for an ID of several parts, or the hash if one is missing.
func joinedID(parts ...string) string {
	return fmt.Sprintf(`[%s] | if all(. != null and . != "") then map(tostring) | join(":") else $event.hash end`, strings.Join(parts, ", "))
}

var hubSignature = Signature{Header: "X-Hub-Signature-256", Prefix: "sha256="}

// standardSchemes are those of Standard Webhooks, under each prefix of its headers.
func standardSchemes(prefixes ...string) []Scheme {
	var shared, public []Scheme
	for _, prefix := range prefixes {
		s := Signature{
			Header: prefix + "-Signature", Prefix: "v1,", Encoding: Base64, key: whsecKey,
			Signed:    "{header:" + prefix + "-Id}.{timestamp}.{body}",
			Timestamp: &Timestamp{Header: prefix + "-Timestamp", Tolerance: DefaultTolerance},
		}
		shared = append(shared, s)
		s.Algorithm, s.Prefix, s.key = publicEd25519, "v1a,", whpkKey
		public = append(public, s)
	}
	return append(shared, public...)
}

// standard is a provider that follows Standard Webhooks, with headers that start with prefix or else other.
func standard(title, prefix, other, setup string) Preset {
	return Preset{
		Title:   title,
		Setup:   setup,
		Schemes: standardSchemes(prefix, other),
		ID:      orHash(header(strings.ToLower(prefix)+"-id"), header(strings.ToLower(other)+"-id")),
		Type:    firstOf(".type", ".event_type"),
	}
}
