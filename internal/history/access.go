package history

import (
	"slices"

	"relay/internal/rules"
	"relay/internal/store/query"
)

// Access says what a [Reader] may show. The zero Access shows every source, and hides only the redacted values themselves.
type Access struct {
	// Sources, if there are any, are the only ones whose rows exist for the reader.
	Sources []string `json:"sources,omitempty"`
	// Guarded also hides whatever could confirm a guess at a redacted value, such as a hash of the body. It is set for everyone but admins.
	Guarded bool `json:"guarded,omitempty"`
	// NoCatchTokens keeps the tokens of catch URLs out of the playground.
	NoCatchTokens bool `json:"no_catch_tokens,omitempty"`
}

// For returns a reader that keeps to access.
func (r *Reader) For(access Access) *Reader {
	limited := *r
	limited.access = access
	return &limited
}

func (a Access) limited() bool { return len(a.Sources) > 0 }

func (a Access) sees(source string) bool { return !a.limited() || slices.Contains(a.Sources, source) }

// visible drops the records of other sources.
func (a Access) visible(records []*query.Record) []*query.Record {
	return slices.DeleteFunc(records, func(r *query.Record) bool { return !a.sees(r.Request.Source) })
}

// narrow adds the limit to a filter. A single source is given as such, so that its index serves.
func (a Access) narrow(f query.Filter) query.Filter {
	if f.Source == "" && len(a.Sources) == 1 {
		f.Source = a.Sources[0]
	} else if f.Source == "" || !a.sees(f.Source) {
		f.Sources = a.Sources
	}
	return f
}

// Share is the part of the rules that an [Access] reaches.
type Share struct {
	// Set has the sources, the rules that take from them, and those rules' destinations. A rule names no other source.
	*rules.Set
	// SharedRules and SharedDestinations are those among them that other sources use too.
	SharedRules, SharedDestinations map[string]bool
}

// ShareOf returns the part of set that the access reaches.
func (a Access) ShareOf(set *rules.Set) Share {
	if !a.limited() {
		return Share{Set: set}
	}
	share := Share{SharedRules: map[string]bool{}, SharedDestinations: map[string]bool{}}
	var sources []*rules.Source
	for _, name := range a.Sources {
		if source := set.Sources[name]; source != nil {
			sources = append(sources, source)
		}
	}
	var own []*rules.Rule
	var destinations []*rules.Destination
	for _, rule := range set.Rules {
		narrowed := *rule
		narrowed.Sources = slices.DeleteFunc(slices.Clone(rule.Sources), func(name string) bool { return !a.sees(name) })
		reached, shared := len(narrowed.Sources) > 0, len(narrowed.Sources) < len(rule.Sources)
		if reached {
			own, share.SharedRules[rule.Name] = append(own, &narrowed), shared
		}
		for _, to := range rule.To {
			if share.SharedDestinations[to] = share.SharedDestinations[to] || shared; reached {
				destinations = append(destinations, set.Destinations[to])
			}
		}
	}
	share.Set = rules.NewSet(sources, destinations, own)
	share.Hash = set.Hash
	delete(share.Sources, rules.AlertSource)
	return share
}

// OwnsDestination reports whether only the access's sources send to a destination, by today's rules.
func (s Share) OwnsDestination(name string) bool {
	return s.Destinations[name] != nil && !s.SharedDestinations[name]
}

// Redacts reports whether any of the sources has values to hide.
func (s Share) Redacts() bool {
	for _, source := range s.Sources {
		if source.Redactor != nil {
			return true
		}
	}
	return false
}

// share returns the rules, sources and destinations that the reader may be told of. Redaction must use the whole set instead.
func (s *snapshot) share() Share { return s.access.ShareOf(s.set) }
