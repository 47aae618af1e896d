package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"relay/internal/rules"
	"relay/internal/yamlfile"
)

func (e *examination) checkRules(_ context.Context, found *findings) {
	set, err := rules.Load(e.config.Rules, rules.Options{PublicURL: e.config.PublicURL})
	if problems, ok := errors.AsType[yamlfile.Problems](err); ok {
		next := "Correct the rules at that place."
		if _, err := rules.Load(e.config.Rules, rules.Options{NoSecrets: true}); err == nil {
			next = "The rules themselves are valid. Run this with the variables and files that the relay will have, and correct those."
		}
		found.addProblems(problems, Error, next)
		return
	} else if err != nil {
		found.fail(err.Error(), "Check --rules, and that this user may read what it names.")
		return
	}
	e.rules = set
	found.ok("%s loads with its secrets: %s", e.config.Rules, set.Summary())
	found.addProblems(set.Warnings, Warning, "Change the rules at that place, unless this is what you mean.")

	for _, name := range slices.Sorted(maps.Keys(set.Sources)) {
		source := set.Sources[name]
		if source.Provider != nil && len(source.Provider.Preset().Schemes) == 0 && source.Token == "" && len(source.AllowIPs) == 0 {
			*found = append(*found, Finding{
				Name: name, Status: Warning, Text: "anyone who can reach the relay can post to this source",
				Next: "Give the source a provider, a verify or a token.",
			})
		}
	}
}

func (f *findings) addProblems(problems yamlfile.Problems, status Status, next string) {
	for _, p := range problems {
		*f = append(*f, Finding{Name: fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column), Status: status, Text: p.Message, Next: next})
	}
}
