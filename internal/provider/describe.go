package provider

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// Description is a preset as users read about it. An empty field does not apply.
type Description struct {
	Name      string   `json:"name"`
	Title     string   `json:"title"`
	Setup     string   `json:"setup"`
	Verify    []string `json:"verify"`
	SignsURL  bool     `json:"signs_url"`
	Methods   []string `json:"methods"`
	Split     string   `json:"split,omitempty"`
	ID        string   `json:"id"`
	Type      string   `json:"type"`
	Dedupe    string   `json:"dedupe,omitempty"`
	Redact    []string `json:"redact,omitempty"`
	Handshake string   `json:"handshake,omitempty"`
	Reply     string   `json:"reply,omitempty"`
	// Caveat is that of [Provider.Caveat].
	Caveat string `json:"caveat,omitempty"`
}

// Describe returns the description of one of the presets that [Lookup] gives.
func Describe(preset Preset) (Description, error) {
	p, err := New(preset, nil)
	if err != nil {
		return Description{}, fmt.Errorf("preset %s: %w", preset.Name, err)
	}
	d := Description{
		Name: preset.Name, Title: preset.Title, Setup: preset.Setup, SignsURL: p.SignsURL(), Methods: preset.Methods,
		Split: preset.Split, ID: preset.ID, Type: preset.Type, Redact: preset.Redact, Caveat: p.Caveat(),
	}
	for _, scheme := range preset.Schemes {
		d.Verify = append(d.Verify, scheme.String())
	}
	if d.Methods == nil {
		d.Methods = []string{http.MethodPost}
	}
	if preset.Dedupe > 0 {
		d.Dedupe = shortDuration(preset.Dedupe)
	}
	if preset.Handshake != nil {
		d.Handshake = preset.Handshake.Description
	}
	if reply := preset.Reply; reply != nil {
		d.Reply = fmt.Sprintf("%d %s", reply.Status, cmp.Or(reply.Body, "with no body"))
	}
	return d, nil
}

// Facts lays out all but the names and the set-up, as lines of a label and a value.
func (d Description) Facts() string {
	var url string
	if d.SignsURL {
		url = "is signed, so set --public-url"
	}
	var text strings.Builder
	for _, fact := range [][2]string{
		{"verify", strings.Join(d.Verify, ", or\n")},
		{"URL", url},
		{"methods", strings.Join(d.Methods, ", ")},
		{"handshake", d.Handshake},
		{"reply", d.Reply},
		{"split", d.Split},
		{"id", d.ID},
		{"type", d.Type},
		{"dedupe", d.Dedupe},
		{"redact", strings.Join(d.Redact, ", ")},
		{"forwarding", d.Caveat},
	} {
		label := fact[0]
		for line := range strings.Lines(fact[1]) {
			fmt.Fprintf(&text, "%-11s %s\n", label, strings.TrimSuffix(line, "\n"))
			label = ""
		}
	}
	return text.String()
}

// shortDuration leaves out zero seconds and minutes.
func shortDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
