package transform

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"

	"relay/internal/payload"
	"relay/internal/webhook"
)

const (
	// shortestPart is the length from which a value is hidden even inside a longer word.
	shortestPart = 4
	// longestCut is how much of a value's start is looked for before a cut in the text.
	longestCut = 1024
)

// Mask hides the redacted values of one request wherever they appear: in its
// body, in what rules made of it, in a reason or in an answer. It cannot know a
// value that a rule has changed, as by encoding it. A nil Mask hides nothing.
type Mask struct {
	secrets secrets
	// spellings has each secret as plain text, in JSON and in a URL, sorted.
	spellings []string
	replacer  *strings.Replacer
}

// HideAll is the mask for a payload whose redacted values could not be found.
var HideAll = &Mask{}

func newMask(secrets secrets) *Mask {
	if len(secrets) == 0 {
		return nil
	}
	m := &Mask{secrets: secrets}
	for secret := range secrets {
		inJQ := Marshal(secret)
		inGo, _ := json.Marshal(secret) // A string always has a spelling.
		m.spellings = append(m.spellings, secret, string(inJQ[1:len(inJQ)-1]), string(inGo[1:len(inGo)-1]),
			strings.ReplaceAll(secret, "/", `\/`), url.QueryEscape(secret), url.PathEscape(secret))
	}
	slices.Sort(m.spellings)
	m.spellings = slices.Compact(m.spellings)

	var pairs []string
	longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
	for _, spelling := range slices.SortedFunc(slices.Values(m.spellings), longestFirst) {
		if len(spelling) >= shortestPart {
			pairs = append(pairs, spelling, webhook.Hidden)
		}
	}
	m.replacer = strings.NewReplacer(pairs...)
	return m
}

// Value returns a copy of a jq value with the redacted values hidden.
func (m *Mask) Value(value any) any {
	if m == nil {
		return value
	} else if m == HideAll {
		return webhook.Hidden
	}
	switch value := value.(type) {
	case []any:
		list := make([]any, len(value))
		for i, element := range value {
			list[i] = m.Value(element)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			object[m.replacer.Replace(key)] = m.Value(value[key])
		}
		return object
	}
	if text, ok := Scalar(value); ok && m.secrets[text] {
		return webhook.Hidden
	}
	if text, ok := value.(string); ok {
		return m.replacer.Replace(text)
	}
	return value
}

// Bytes hides the redacted values in a transformed body or an answer, JSON or not.
func (m *Mask) Bytes(text []byte) []byte {
	if m == nil || len(text) == 0 {
		return text
	}
	if value, err := payload.FromJSON(text).Select(whole); err == nil {
		return Marshal(m.Value(value))
	}
	return []byte(m.Text(string(text)))
}

// Text hides the redacted values in free text such as a reason, even where one was cut short.
func (m *Mask) Text(text string) string {
	if m == nil || text == "" {
		return text
	} else if m == HideAll {
		return webhook.Hidden
	}
	pieces := strings.Split(m.replacer.Replace(text), cutMark)
	for i, piece := range pieces {
		pieces[i] = m.hideCut(piece)
	}
	return strings.Join(pieces, cutMark)
}

// hideCut hides the start of a secret at the end of text.
func (m *Mask) hideCut(text string) string {
	for start := max(len(text)-longestCut, 0); start <= len(text)-shortestPart; start++ {
		next, _ := slices.BinarySearch(m.spellings, text[start:])
		if next < len(m.spellings) && strings.HasPrefix(m.spellings[next], text[start:]) {
			return text[:start] + webhook.Hidden
		}
	}
	return text
}
