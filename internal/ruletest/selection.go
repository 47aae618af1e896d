package ruletest

import (
	"iter"

	"relay/internal/rules"
)

// selection has the names of the rules whose deliveries a case judges. Nil stands for all rules.
type selection map[string]bool

func (s selection) has(rule string) bool { return s == nil || s[rule] }

// selection refuses an item that selects nothing, under which a case that expects no delivery could never fail.
func (f *File) selection(only texts, set *rules.Set) selection {
	if !only.Given() {
		return nil
	}
	if len(only.Items) == 0 {
		f.yaml.Errorf(only.At, "only is an empty list; add a rule, or remove the line")
	}
	selected := selection{}
	for _, selector := range only.Items {
		found := false
		for _, rule := range set.Rules {
			if rule.Selected(selector.Value) {
				selected[rule.Name], found = true, true
			}
		}
		if !found {
			f.yaml.Errorf(selector.At, "no rule or file of rules matches %q%s", selector.Value, f.yaml.Suggest(selector.Value, ruleNames(set)))
		}
	}
	return selected
}

func ruleNames(set *rules.Set) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, rule := range set.Rules {
			if !yield(rule.Name) {
				return
			}
		}
	}
}
