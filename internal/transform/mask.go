package transform

import (
	"cmp"
	"encoding/json"
	"html"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"relay/internal/payload"
	"relay/internal/webhook"
)

const (
	// shortestPart is the length from which a value is hidden even inside a longer word.
	shortestPart = 4
	// longestPart is the size of the pieces in which a long value is looked for, to keep the search linear.
	longestPart = 1024
	// maxScalars is how many strings and numbers a mask looks for. With more, it hides everything.
	maxScalars = 100_000
)

var words = regexp.MustCompile(`[\pL\pN]+(\.\pN+)?`)

// Mask hides the redacted values of one request wherever they appear: in its
// body, in what rules made of it, in a reason or in an answer. It cannot know a
// value that a rule has changed, as by encoding it. A nil Mask hides nothing.
type Mask struct {
	// byKey holds each redacted value as JSON, under the key that it was found at. Under "" it holds them all, for a value that has no key.
	byKey map[string]map[string]bool
	// scalars holds the text of each string and number in them.
	scalars map[string]bool
	// spellings has each scalar as plain text, in JSON, in a URL and in XML, sorted.
	spellings []string
	replacer  *strings.Replacer

	// all hides the whole payload. Then names, which may be nil, is the only other field that is set.
	all   bool
	names *Mask
}

// HideAll is the mask for a payload whose redacted values could not be found.
var HideAll = &Mask{all: true}

// ForNames returns the mask for a request's IDs, types, headers and reasons. A mask that hides
// the whole payload leaves these readable, but for the texts that [Mask.Also] has added.
func (m *Mask) ForNames() *Mask {
	if m != nil && m.all {
		return m.names
	}
	return m
}

func newMask() *Mask {
	return &Mask{byKey: map[string]map[string]bool{"": {}}, scalars: map[string]bool{}}
}

func (m *Mask) add(key string, value any) {
	if m.byKey[key] == nil {
		m.byKey[key] = map[string]bool{}
	}
	text := string(Marshal(value))
	m.byKey[key][text], m.byKey[""][text] = true, true
	m.addScalars(value)
}

func (m *Mask) addScalars(value any) {
	switch value := value.(type) {
	case bool:
	case []any:
		for _, element := range value {
			m.addScalars(element)
		}
	case map[string]any:
		for _, field := range value {
			m.addScalars(field)
		}
	default:
		if text, _ := Scalar(value); text != "" {
			m.scalars[text] = true
		}
	}
}

func (m *Mask) finish() *Mask {
	if len(m.byKey[""]) == 0 {
		return nil
	} else if len(m.scalars) > maxScalars {
		return HideAll
	}
	for secret := range m.scalars {
		for _, spelling := range spellings(secret) {
			for ; len(spelling) >= shortestPart; spelling = spelling[min(len(spelling), longestPart):] {
				m.spellings = append(m.spellings, spelling[:min(len(spelling), longestPart)])
			}
		}
	}
	slices.Sort(m.spellings)
	m.spellings = slices.Compact(m.spellings)

	var pairs []string
	longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
	for _, spelling := range slices.SortedFunc(slices.Values(m.spellings), longestFirst) {
		pairs = append(pairs, spelling, webhook.Hidden)
	}
	m.replacer = strings.NewReplacer(pairs...)
	return m
}

func spellings(text string) []string {
	inJQ := Marshal(text)
	inGo, _ := json.Marshal(text) // A string always has a spelling.
	return []string{
		text, string(inJQ[1 : len(inJQ)-1]), string(inGo[1 : len(inGo)-1]),
		strings.ReplaceAll(text, "/", `\/`), url.QueryEscape(text), url.PathEscape(text), html.EscapeString(text),
	}
}

// Value returns a payload, or an item of one, with the redacted values hidden.
func (m *Mask) Value(value any) any { return m.hide("", value, shortestPart) }

// hide copies value, hiding what was redacted under key and any redacted scalar of at least shortest bytes.
func (m *Mask) hide(key string, value any, shortest int) any {
	if m == nil {
		return value
	}
	if byKey := m.byKey[key]; m.all || byKey != nil && byKey[string(Marshal(value))] {
		return webhook.Hidden
	}
	switch value := value.(type) {
	case []any:
		list := make([]any, len(value))
		for i, element := range value {
			list[i] = m.hide(key, element, shortest)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			object[m.replacer.Replace(key)] = m.hide(key, value[key], shortest)
		}
		return object
	}
	if text, _ := Scalar(value); len(text) >= shortest && m.scalars[text] {
		return webhook.Hidden
	}
	if text, ok := value.(string); ok {
		return m.hideWithin(text, shortest)
	}
	return value
}

// hideWithin hides long values anywhere in text, and short ones where they are a word of their own.
func (m *Mask) hideWithin(text string, shortest int) string {
	if text = m.replacer.Replace(text); shortest >= shortestPart {
		return text
	}
	return words.ReplaceAllStringFunc(text, func(word string) string {
		if m.scalars[word] {
			return webhook.Hidden
		}
		return word
	})
}

// Input returns in with the redacted values hidden, so that a filter cannot probe for them.
func (m *Mask) Input(in *Input) *Input {
	if m == nil {
		return in
	}
	masked := Input{Event: in.Event, Now: in.Now, Budget: in.Budget}
	value, _ := in.Payload.Select(whole) // What cannot be decoded has the mask HideAll.
	masked.Payload = payload.Decoded(m.Value(value))
	if names := m.ForNames(); names != nil {
		masked.Event = func(part *payload.Selection) any { return names.Value(in.event(part)) }
	}
	return &masked
}

// Body returns a request's body for showing. With nothing to hide it is the
// decompressed body, and otherwise the payload as JSON, even that of a form.
func (m *Mask) Body(p *payload.Payload) []byte {
	if m == nil {
		return p.Bytes()
	}
	value, _ := p.Value() // What cannot be decoded has the mask HideAll.
	return Marshal(m.Value(value))
}

// Bytes hides the redacted values in an item, a transformed body or an answer, JSON or not.
func (m *Mask) Bytes(text []byte) []byte {
	if m == nil || len(text) == 0 {
		return text
	}
	if value, err := payload.FromJSON(text).Select(whole); err == nil {
		return Marshal(m.hide("", value, 1))
	}
	return []byte(m.Text(string(text)))
}

// Text hides the redacted values in free text such as a reason, even where one was cut short.
func (m *Mask) Text(text string) string {
	if m == nil || text == "" {
		return text
	} else if m.all {
		return webhook.Hidden
	}
	pieces := strings.Split(m.hideWithin(text, 1), cutMark)
	for i, piece := range pieces {
		pieces[i] = m.hideCut(piece)
	}
	return strings.Join(pieces, cutMark)
}

// hideCut hides the start of a secret at the end of text.
func (m *Mask) hideCut(text string) string {
	for start := max(len(text)-longestPart, 0); start <= len(text)-shortestPart; start++ {
		next, _ := slices.BinarySearch(m.spellings, text[start:])
		if next < len(m.spellings) && strings.HasPrefix(m.spellings[next], text[start:]) {
			return text[:start] + webhook.Hidden
		}
	}
	return text
}
