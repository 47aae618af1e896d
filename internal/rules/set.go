// Package rules reads the rules, and holds the one pure function of the
// relay: an event goes in, and planned deliveries come out.
package rules

import (
	"crypto/sha256"
	"iter"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"relay/internal/transform"
	"relay/internal/webhook"
	"relay/internal/yamlfile"
)

// Set is the rules of a file or a folder. Once loaded it never changes, and is safe for concurrent use.
type Set struct {
	// Sources includes [AlertSource].
	Sources      map[string]*Source
	Destinations map[string]*Destination
	// Rules are in the order of Files, and then of each file.
	Rules []*Rule
	// Files has the paths of the files that make the set.
	Files []string
	// Hash names what the files say, apart from their layout and from anything
	// that could be a secret. So it stays the same when only a secret changes.
	Hash string
	// Warnings are what the files may say, but are unlikely to mean.
	Warnings yamlfile.Problems
	// Ruleset names what [Set.Conditions] returns.
	Ruleset int64

	byName map[string]*Rule
	// byToken is keyed by a hash, so that the time of a look-up says nothing about a token.
	byToken map[[sha256.Size]byte]*Source
	// bySource has the rules that name a source, and those that take all under [AllSources].
	bySource   map[string]ruleIndex
	conditions []byte
	// secrets has each source's mask of its own secrets, and allSecrets that of everyone's.
	secrets    map[string]*transform.Mask
	allSecrets *transform.Mask
}

// NewSet indexes the parts of a rules file, and adds [AlertSource] to them. The
// caller has checked that names are unique, and that each one mentioned exists.
func NewSet(sources []*Source, destinations []*Destination, rules []*Rule) *Set {
	s := &Set{
		Sources:      map[string]*Source{},
		Destinations: map[string]*Destination{},
		Rules:        rules,
		byName:       map[string]*Rule{},
		byToken:      map[[sha256.Size]byte]*Source{},
		bySource:     map[string]ruleIndex{AllSources: {}},
		secrets:      map[string]*transform.Mask{},
	}
	for _, source := range append([]*Source{alertSource}, sources...) {
		s.Sources[source.Name] = source
		s.bySource[source.Name] = ruleIndex{}
		if source.Token != "" {
			s.byToken[sha256.Sum256([]byte(source.Token))] = source
		}
	}
	var secrets []webhook.Secret
	for _, source := range sources {
		s.secrets[source.Name] = transform.SecretMask(source.Secrets)
		secrets = append(secrets, source.Secrets...)
	}
	s.allSecrets = transform.SecretMask(secrets)
	for _, destination := range destinations {
		s.Destinations[destination.Name] = destination
	}
	for position, rule := range rules {
		s.byName[rule.Name] = rule
		for _, name := range rule.sourcesAsWritten() {
			if index := s.bySource[name]; index != nil {
				index.add(position, rule.Events)
			}
		}
	}
	s.conditions, s.Ruleset = takeSnapshot(s)
	return s
}

// alertSource takes its type from a body such as {"type": "delivery.failed"}.
var alertSource = &Source{Name: AlertSource, Type: mustCompile(".type")}

func mustCompile(text string) *transform.Program {
	program, err := transform.Compile(text)
	if err != nil {
		panic(err)
	}
	return program
}

// Summary counts what the set holds, as in "1 source, 2 destinations, 3 rules".
func (s *Set) Summary() string {
	summary := english.Plural(len(s.Sources)-1, "source", "") + ", " + // without the built-in one
		english.Plural(len(s.Destinations), "destination", "") + ", " + english.Plural(len(s.Rules), "rule", "")
	if len(s.Files) > 1 {
		summary += ", in " + english.Plural(len(s.Files), "file", "")
	}
	return summary
}

// Rule returns the rule of that name, or nil.
func (s *Set) Rule(name string) *Rule { return s.byName[name] }

// SourceByToken returns the source that is served at /h/TOKEN, or nil.
func (s *Set) SourceByToken(token string) *Source { return s.byToken[sha256.Sum256([]byte(token))] }

// ruleIndex holds the positions of one source's rules, under each type that
// they name. "charge.*" is under "charge", and any wider pattern under "*".
type ruleIndex map[string][]int

func (x ruleIndex) add(position int, patterns []string) {
	if len(patterns) == 0 {
		patterns = []string{"*"}
	}
	for _, key := range patterns {
		if strings.Contains(parentType(key), "*") {
			key = "*"
		} else if strings.Contains(key, "*") {
			key = parentType(key)
		}
		if known := x[key]; len(known) == 0 || known[len(known)-1] != position {
			x[key] = append(known, position)
		}
	}
}

// positions returns, in order, those of the rules that may take a type. The caller must not change them.
func (x ruleIndex) positions(eventType string) []int {
	return mergePositions(x["*"], mergePositions(x[eventType], x[parentType(eventType)]))
}

func mergePositions(a, b []int) []int {
	if len(a) == 0 {
		return b
	} else if len(b) == 0 {
		return a
	}
	both := slices.Concat(a, b)
	slices.Sort(both)
	return slices.Compact(both)
}

// candidates returns the rules that take a type from source, in order.
func (s *Set) candidates(source *Source, eventType string) iter.Seq[*Rule] {
	index, declared := s.bySource[source.Name]
	positions := index.positions(eventType)
	if all := s.bySource[AllSources]; len(all) > 0 && declared && source.Name != AlertSource {
		positions = mergePositions(positions, all.positions(eventType))
	}
	return func(yield func(*Rule) bool) {
		for _, position := range positions {
			if rule := s.Rules[position]; takes(rule.Events, eventType, source.TypeParents) && !yield(rule) {
				return
			}
		}
	}
}
