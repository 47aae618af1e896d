package rules

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"relay/internal/provider"
	"relay/internal/transform"
	"relay/internal/webhook"
	"relay/internal/yamlfile"
)

// alertTypes are the types of the events of [AlertSource].
var alertTypes = []string{
	webhook.AlertDeliveryFailed, webhook.AlertRulesInvalid, webhook.AlertCertificateFailing,
	webhook.AlertDestinationFailing, webhook.AlertDestinationDegraded, webhook.AlertDestinationBacklog, webhook.AlertDestinationRecovered,
	webhook.AlertSourceSilent, webhook.AlertSourceRejecting, webhook.AlertRecoveryFailing, webhook.AlertRecoveryGap,
}

func (l *loader) warnOfUnknownAlerts(pattern yamlfile.Text) {
	if !slices.ContainsFunc(alertTypes, func(kind string) bool { return matchPattern(pattern.Value, kind) }) {
		l.Warnf(pattern.At, "the source %s has no event of this type%s", AlertSource, l.Suggest(pattern.Value, slices.Values(alertTypes)))
	}
}

func (l *loader) warnOfUnused() {
	for name, source := range l.sources {
		if !source.used && source.value.ExpectEvery == 0 {
			source.warnf("no rule takes events from %s, so they are stored and go nowhere", name)
		}
	}
	for name, destination := range l.destinations {
		if !destination.used {
			destination.warnf("no rule sends to %s", name)
		}
	}
}

var (
	// Some readers of env files, such as Docker's, keep quotes and spaces as part of a value.
	wrappedSecret = regexp.MustCompile(`^[ \t]|[ \t]$|^".*"$|^'.*'$`)
	apiKey        = regexp.MustCompile(`^[srp]k_(live|test)_`)
)

// warnOfSecretTypos finds a source's secret under which every request would likely be rejected.
func (l *loader) warnOfSecretTypos(text yamlfile.Text, secret string, preset provider.Preset) {
	if wrappedSecret.MatchString(secret) {
		l.Warnf(text.At, "the secret has quotes or spaces around it, and they count as part of it")
	} else if preset.Name != "" && apiKey.MatchString(secret) {
		l.Warnf(text.At, "the secret looks like an API key; `relay providers %s` says which secret is needed", preset.Name)
	}
}

// warnOfForwardHeaders finds the sources whose bodies no rule sends unchanged.
func (l *loader) warnOfForwardHeaders(set *Set) {
	unchanged := map[string]bool{}
	for _, rule := range set.Rules {
		for _, name := range rule.sourcesAsWritten() {
			unchanged[name] = unchanged[name] || rule.Transform == nil
		}
	}
	for name, source := range l.sources {
		if len(source.value.ForwardHeaders) == 0 || !source.used {
			continue
		}
		if source.value.Split != nil && source.value.SplitWhen == nil || !unchanged[name] && !unchanged[AllSources] {
			source.warnf("forward_headers travel only with an unchanged body, and those of %s are split or transformed; copy them with a rule's request", name)
		}
	}
}

// warnOfCredentials finds jq that reads what is removed before it runs.
func (l *loader) warnOfCredentials(text yamlfile.Text, program *transform.Program) {
	removed := map[string]func(string) bool{"headers": provider.NamesCredential, "query": provider.NamesQueryCredential}
	for _, field := range []string{"headers", "query"} {
		for _, name := range program.EventNames(field) {
			if removed[field](name) {
				l.Warnf(text.At, "%s: $event.%s[%q] is named like a credential, so it is removed on arrival and reads as null", text.Key, field, name)
			}
		}
	}
}

// warnOfSignatures warns only if a destination has no other way to authenticate the sender.
func (l *loader) warnOfSignatures(set *Set) {
	warned := map[string]bool{AlertSource: true}
	// Of the rules that take all sources, it is enough to judge one that transforms and one that does not.
	judged := map[bool]bool{}
	for _, rule := range set.Rules {
		// A transformed body is for a service that never knew the provider, so any credentials of its own will do.
		exposed := slices.DeleteFunc(slices.Clone(rule.To), func(to string) bool {
			d := set.Destinations[to]
			return len(d.SigningKeys) > 0 || d.Signer != nil || d.Kind() != KindHTTP || rule.Transform != nil && hasCredentials(d)
		})
		if len(exposed) == 0 || rule.AllSources && judged[rule.Transform != nil] {
			continue
		} else if rule.AllSources {
			judged[rule.Transform != nil] = true
		}
		for _, name := range rule.Sources {
			source := set.Sources[name]
			if warned[name] {
				continue
			}
			reason := lostSignature(source, rule)
			if reason != "" && slices.ContainsFunc(exposed, func(to string) bool { return !carriesToken(set.Destinations[to], source) }) {
				warned[name] = true
				l.sources[name].warnf("the rule %s cannot pass on the provider's signature or token: %s. To have the relay sign its deliveries instead, give the destination a secret", rule.Name, reason)
			}
		}
	}
	for name, source := range l.sources {
		if name != AlertSource && l.opts.PublicURL == "" && source.value.Provider.SignsURL() {
			source.warnf("the provider signs the URL that it posts to; set --public-url, or requests through a proxy may be rejected")
		}
	}
}

func lostSignature(source *Source, rule *Rule) string {
	schemes := source.Provider.Preset().Schemes
	switch {
	case !slices.ContainsFunc(schemes, func(scheme provider.Scheme) bool { return !isBasic(scheme) }):
		return "" // A password is made up for the relay, and no service expects it.
	case rule.Transform != nil && slices.ContainsFunc(schemes, isSignature):
		return "a transformed body travels without it, so the service cannot tell who sent it"
	case rule.Transform != nil:
		return ""
	case source.Split != nil && source.SplitWhen == nil:
		return "each item of a split travels without it: split: false keeps the batch whole"
	}
	return source.Provider.Caveat()
}

func isSignature(scheme provider.Scheme) bool {
	_, isToken := scheme.(provider.Token)
	return !isToken
}

// hasCredentials reports whether attempts to d carry a secret or a client certificate.
// A URL may be the secret, as a chat's is, if it ends in a variable or has a part like a token.
func hasCredentials(d *Destination) bool {
	return d.OAuth2 != nil || d.TLS != nil && len(d.TLS.Certificates) > 0 ||
		strings.HasSuffix(d.Address, "}") || strings.Contains(d.Address, webhook.Hidden) ||
		slices.ContainsFunc(slices.Collect(maps.Keys(d.Header)), provider.NamesCredential)
}

// carriesToken reports whether attempts to d carry the header that the source's token came in.
func carriesToken(d *Destination, source *Source) bool {
	return slices.ContainsFunc(source.Provider.TokenHeaders(), func(name string) bool { return d.Header[name] != nil })
}
