package rules

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"relay/internal/transform"
)

// snapshot is the part of a Set that is needed to plan and explain the deliveries of an event that has its ID and
// type. It is stored, so it holds no secret: of a destination it has only the name.
type snapshot struct {
	Sources map[string]sourceSnapshot `json:"sources"`
	Rules   []ruleSnapshot            `json:"rules"`
}

type sourceSnapshot struct {
	TypeParents bool     `json:"type_parents,omitempty"`
	Unwrap      string   `json:"unwrap,omitempty"`
	Split       string   `json:"split,omitempty"`
	Redact      []string `json:"redact,omitempty"`
}

type ruleSnapshot struct {
	Name    string   `json:"name"`
	Sources []string `json:"sources"`
	Events  []string `json:"events,omitempty"`
	When    string   `json:"when,omitempty"`

	// Snapshots in format 1 lack the rest. They explain events, and no deferred event names one.
	Transform   string         `json:"transform,omitempty"`
	IDField     string         `json:"id_field,omitempty"`
	ContentType string         `json:"content_type,omitempty"`
	Request     string         `json:"request,omitempty"`
	Order       *orderSnapshot `json:"order,omitempty"`
	To          []string       `json:"to,omitempty"`
}

type orderSnapshot struct {
	Key      string        `json:"key,omitempty"`
	Version  string        `json:"version,omitempty"`
	Debounce time.Duration `json:"debounce,omitempty"`
}

// Conditions returns the snapshot that [Explain] and [Restore] need of these rules, to be stored under [Set.Ruleset].
func (s *Set) Conditions() []byte { return s.conditions }

func takeSnapshot(s *Set) (text []byte, ruleset int64) {
	record := snapshot{Sources: map[string]sourceSnapshot{}}
	for name, source := range s.Sources {
		record.Sources[name] = sourceSnapshot{source.TypeParents, source.Unwrap, source.Split.String(), source.Redactor.Paths()}
	}
	for _, r := range s.Rules {
		rule := ruleSnapshot{
			Name: r.Name, Sources: r.sourcesAsWritten(), Events: r.Events, When: r.When.String(),
			Transform: r.Transform.String(), IDField: r.IDField, ContentType: r.ContentType, Request: r.Request.String(), To: r.To,
		}
		if r.Order != nil {
			rule.Order = &orderSnapshot{r.Order.Key.String(), r.Order.Version.String(), r.Order.Debounce}
		}
		record.Rules = append(record.Rules, rule)
	}
	text, _ = json.Marshal(record) // Strings, numbers and booleans always have a spelling.
	sum := sha256.Sum256(text)
	return text, int64(binary.BigEndian.Uint64(sum[:])>>1 | 1)
}

// restoreSource returns one recorded source, and the recorded rules that take its events.
func restoreSource(recorded []byte, name string) (*Source, []ruleSnapshot, error) {
	var record snapshot
	if err := json.Unmarshal(recorded, &record); err != nil {
		return nil, nil, fmt.Errorf("read the stored rules: %w", err)
	}
	c, declared := record.Sources[name]
	var jq compiler
	source := &Source{Name: name, TypeParents: c.TypeParents, Unwrap: c.Unwrap, Split: jq.compile(c.Split)}
	var err error
	source.Redactor, err = transform.NewRedactor(c.Redact...)
	if err := errors.Join(jq.err, err); err != nil {
		return nil, nil, fmt.Errorf("compile the stored source %s: %w", name, err)
	}
	return source, slices.DeleteFunc(record.Rules, func(rule ruleSnapshot) bool {
		amongAll := declared && name != AlertSource && slices.Contains(rule.Sources, AllSources)
		return !amongAll && !slices.Contains(rule.Sources, name)
	}), nil
}

// Restore returns one source's rules as [Set.Conditions] once recorded them, in a set that is good only for [Set.Expand].
func Restore(recorded []byte, name string) (*Set, error) {
	source, records, err := restoreSource(recorded, name)
	if err != nil {
		return nil, err
	}
	set := &Set{Sources: map[string]*Source{name: source}, bySource: map[string]ruleIndex{name: {}}}
	var jq compiler
	for position, r := range records {
		rule := &Rule{
			Name: r.Name, Sources: []string{name}, Events: r.Events, When: jq.compile(r.When),
			Transform: jq.compile(r.Transform), IDField: r.IDField, ContentType: r.ContentType, Request: jq.compile(r.Request), To: r.To,
		}
		if r.Order != nil {
			rule.Order = &Order{Key: jq.compile(r.Order.Key), Version: jq.compile(r.Order.Version), Debounce: r.Order.Debounce}
		}
		if jq.err != nil {
			return nil, fmt.Errorf("compile the stored rule %s: %w", r.Name, jq.err)
		}
		set.Rules = append(set.Rules, rule)
		set.bySource[name].add(position, rule.Events)
	}
	return set, nil
}

// Recall returns one source as [Set.Conditions] once recorded it, in a set that
// is good for [Set.Subject] and [Set.Mask]. So what a source hid stays hidden
// after it has left the rules.
func (s *Set) Recall(recorded []byte, name string) (*Set, error) {
	source, _, err := restoreSource(recorded, name)
	if err != nil {
		return nil, err
	}
	return &Set{Sources: map[string]*Source{name: source}, allSecrets: s.allSecrets}, nil
}

// compiler keeps the errors of the programs that it compiles.
type compiler struct{ err error }

// compile returns nil for "".
func (c *compiler) compile(text string) *transform.Program {
	if text == "" {
		return nil
	}
	program, err := transform.Compile(text)
	c.err = errors.Join(c.err, err)
	return program
}
