package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"relay/internal/redact"
	"relay/internal/rules"
	"relay/internal/ruletest"
	"relay/internal/webhook"
)

// exampleURL is where a new rule sends if its source has no destination to share.
const exampleURL = "http://localhost:3000/webhooks"

// export adds the YAML of a tried rule, and of a test of it.
func (s *snapshot) export(result *TrialResult, rule *rules.Rule, on sample) (err error) {
	if result.Rule, err = rule.YAML(s.urlOf(rule)); err != nil {
		return err
	}
	if s.share().SharedRules[rule.Name] {
		result.Rule = "  # This rule takes other sources too. Keep them in its source when you paste this.\n" + result.Rule
	}
	test, err := s.testOf(rule, on, cmp.Or(result.Type, "an event"))
	if result.Test = string(test); err != nil {
		result.Untested = redact.Reason(on.request.Mask, err.Error())
	}
	return nil
}

// urlOf returns what to write as the URL of a rule that sends to one, and "" for any other rule.
func (s *snapshot) urlOf(rule *rules.Rule) string {
	switch to := s.set.Destinations[rule.Name]; {
	case !rule.ToURL:
		return ""
	case to == nil:
		return exampleURL
	case strings.Contains(to.Address, webhook.Hidden):
		// Unlike [hidden], this stops the file from loading until it is filled in.
		return "${PUT_BACK_THE_URL}"
	default:
		return to.Address
	}
}

// testOf exports a request under today's rules for its source, with tried among them.
func (s *snapshot) testOf(tried *rules.Rule, on sample, subject string) ([]byte, error) {
	if on.source.Provider == nil {
		return nil, fmt.Errorf("a test needs a source of the rules file, and %s is not one", on.source.Name)
	}
	var all []*rules.Rule
	for _, rule := range s.set.Rules {
		if rule.Name == tried.Name {
			all = append(all, tried)
		} else if slices.Contains(rule.Sources, on.source.Name) {
			all = append(all, rule)
		}
	}
	destinations := slices.Collect(maps.Values(s.set.Destinations))
	if s.set.Rule(tried.Name) == nil {
		all = append(all, tried)
		if tried.ToURL {
			destinations = append(destinations, &rules.Destination{Name: tried.Name})
		}
	}
	set := rules.NewSet([]*rules.Source{on.source}, destinations, all)
	// The export masks by the rules alone, which hide less than a guarded reader's mask does.
	request := *on.request.Stored
	if head := on.request.Head(); s.access.Guarded && on.request.Mask != nil {
		request.Header, request.Query = head.Header, head.Query
	}
	return ruletest.Export(s.ctx, set, tried.Name+" on "+strings.ToValidUTF8(subject, webhook.Hidden), &request, on.request.Payload)
}
