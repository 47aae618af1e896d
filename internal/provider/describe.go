package provider

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"relay/internal/terminal"
)

// Description is a preset as users read about it. An empty field does not apply.
type Description struct {
	Name    string   `json:"name"`
	Title   string   `json:"title"`
	Setup   string   `json:"setup"`
	Facts   []string `json:"facts"`
	Checked string   `json:"checked"`
	// Needs has only the params that the preset gives no value.
	Needs       Needs    `json:"needs"`
	Verify      []string `json:"verify"`
	SignsURL    bool     `json:"signs_url"`
	Methods     []string `json:"methods"`
	Split       string   `json:"split,omitempty"`
	ID          string   `json:"id"`
	Fingerprint []string `json:"fingerprint,omitempty"`
	Type        string   `json:"type"`
	Dedupe      string   `json:"dedupe,omitempty"`
	Redact      []string `json:"redact,omitempty"`
	Handshake   string   `json:"handshake,omitempty"`
	Reply       string   `json:"reply,omitempty"`
	// Caveat is the result of [Provider.Caveat].
	Caveat string `json:"caveat,omitempty"`
}

// Describe returns the description of a built-in preset.
func Describe(preset Preset) (Description, error) {
	p, err := New(preset, nil)
	if err != nil {
		return Description{}, fmt.Errorf("preset %s: %w", preset.Name, err)
	}
	d := Description{
		Name: preset.Name, Title: preset.Title, Setup: preset.Setup, Facts: preset.Facts, Checked: preset.Checked,
		Needs: p.needs, SignsURL: p.SignsURL(), Methods: preset.Methods, Split: preset.Split,
		ID: preset.ID, Fingerprint: preset.Fingerprint, Type: preset.Type, Redact: preset.Redact, Caveat: p.Caveat(),
	}
	d.Needs.Params = slices.DeleteFunc(d.Needs.Params, func(name string) bool { return preset.Params[name] != "" })
	for _, scheme := range preset.Schemes {
		d.Verify = append(d.Verify, scheme.String())
	}
	if d.Verify == nil {
		d.Verify = []string{"nothing but the token in the URL"}
	}
	if d.Methods == nil {
		d.Methods = []string{http.MethodPost}
	}
	if preset.Dedupe > 0 {
		d.Dedupe = terminal.Duration(preset.Dedupe)
	}
	var handshakes []string
	for _, handshake := range preset.Handshakes {
		handshakes = append(handshakes, handshake.About)
	}
	d.Handshake = strings.Join(handshakes, "; ")
	if len(preset.Replies) > 0 {
		reply := preset.Replies[len(preset.Replies)-1]
		d.Reply = fmt.Sprintf("%d %s", reply.Status, cmp.Or(reply.Body, "with no body"))
	}
	return d, nil
}

// CheckedAgainst puts Checked into words.
func (d Description) CheckedAgainst() string {
	return map[string]string{"sdk": "its SDK", "vector": "a published vector", "docs": "its docs"}[d.Checked]
}
