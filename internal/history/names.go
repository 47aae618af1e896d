package history

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"relay/internal/db"
	"relay/internal/spelling"
)

// unknownName words the first name in f that neither the rules nor any stored row has. It returns "" if there is none.
func (q *inquiry) unknownName(f Filter) (string, error) {
	var ruleNames []string
	for _, rule := range q.set.Rules {
		ruleNames = append(ruleNames, rule.Name)
	}
	for _, field := range []struct {
		column, name string
		inRules      iter.Seq[string]
		stored       string
	}{
		{"source", f.Source, maps.Keys(q.set.Sources), `SELECT 1 FROM requests WHERE source = $1 UNION ALL SELECT 1 FROM catches WHERE name = $1`},
		{"rule", f.Rule, slices.Values(ruleNames), `SELECT 1 FROM deliveries WHERE rule = $1`},
		{"destination", f.Destination, maps.Keys(q.set.Destinations), `SELECT 1 FROM deliveries WHERE destination = $1`},
	} {
		if field.name == "" || slices.Contains(slices.Collect(field.inRules), field.name) {
			continue
		}
		var stored int64
		if err := db.Each(q.ctx, q.db, db.Into(&stored), field.stored+` LIMIT 1`, field.name); err != nil {
			return "", err
		}
		if stored == 0 {
			return fmt.Sprintf("No %s in the rules or the history is named %q%s", field.column, field.name, spelling.Suggest(field.name, field.inRules)), nil
		}
	}
	return "", nil
}
