package history

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"

	"relay/internal/spelling"
)

// unknownName returns a hint about the first name in f that neither the rules nor any stored row has. It returns "" if there is none.
func (s *snapshot) unknownName(f Filter) (string, error) {
	if f.Source == "" && f.Rule == "" && f.Destination == "" {
		return "", nil
	}
	set := s.share()
	var ruleNames []string
	for _, rule := range set.Rules {
		ruleNames = append(ruleNames, rule.Name)
	}
	for _, field := range []struct {
		column, name string
		inRules      iter.Seq[string]
		stored       func(context.Context, string) (bool, error)
	}{
		{"source", f.Source, maps.Keys(set.Sources), s.rows.HasSource},
		{"rule", f.Rule, slices.Values(ruleNames), s.rows.HasRule},
		{"destination", f.Destination, maps.Keys(set.Destinations), s.rows.HasDestination},
	} {
		if field.name == "" || slices.Contains(slices.Collect(field.inRules), field.name) {
			continue
		}
		// Whether a stored row has the name would tell of other sources.
		if s.access.limited() {
			return fmt.Sprintf("No %s in the rules of your sources is named %q%s", field.column, field.name, spelling.Suggest(field.name, field.inRules)), nil
		}
		stored, err := field.stored(s.ctx, field.name)
		if err != nil {
			return "", err
		}
		if !stored {
			return fmt.Sprintf("No %s in the rules or the history is named %q%s", field.column, field.name, spelling.Suggest(field.name, field.inRules)), nil
		}
	}
	return "", nil
}
