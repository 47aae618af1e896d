package rules

import (
	"net/http"
	"slices"

	"relay/internal/provider"
	"relay/internal/webhook"
	"relay/internal/yamlfile"
)

// newsTypes are the types of the events of [NewsSource].
var newsTypes = []string{
	webhook.NewsDeliveryFailed, webhook.NewsDestinationFailing, webhook.NewsDestinationRecovered,
	webhook.NewsSourceSilent, webhook.NewsSourceRejecting, webhook.NewsRulesInvalid,
}

func (l *loader) warnOfUnknownNews(pattern yamlfile.Text) {
	if !slices.ContainsFunc(newsTypes, func(kind string) bool { return matchPattern(pattern.Value, kind) }) {
		l.Warnf(pattern.At, "the source %s has no event of this type%s", NewsSource, l.Suggest(pattern.Value, slices.Values(newsTypes)))
	}
}

func (l *loader) warnOfUnused() {
	for name, source := range l.sources {
		if !source.used {
			l.Warnf(source.at, "no rule takes events from %s, so they are stored and go nowhere", name)
		}
	}
	for name, destination := range l.destinations {
		if !destination.used {
			l.Warnf(destination.at, "no rule sends to %s", name)
		}
	}
}

// warnOfSignatures speaks only of rules that look like drop-in forwarding: no
// transform, and a destination that is given no other way to know the sender.
func (l *loader) warnOfSignatures(set *Set) {
	warned := map[string]bool{NewsSource: true}
	for _, rule := range set.Rules {
		for _, name := range rule.Sources {
			source := set.Sources[name]
			if rule.Transform != nil || warned[name] {
				continue
			}
			reason := lostSignature(source)
			if reason != "" && slices.ContainsFunc(rule.To, func(to string) bool { return !authenticates(set.Destinations[to], source) }) {
				warned[name] = true
				l.Warnf(l.sources[name].at, "the provider's signature or token cannot survive the rule %s: %s (or give the destination a secret, and check the relay's signature)", rule.Name, reason)
			}
		}
	}
	for name, source := range l.sources {
		if name != NewsSource && l.opts.PublicURL == "" && source.value.Provider.SignsURL() {
			l.Warnf(source.at, "the provider signs the URL that it posts to; set --public-url, or requests through a proxy may be rejected")
		}
	}
}

func lostSignature(source *Source) string {
	if source.Split != nil && len(source.Provider.Preset().Schemes) > 0 {
		return "each item of a split travels without it: split: false keeps the batch whole"
	}
	return source.Provider.Caveat()
}

// authenticates reports whether attempts to d are signed, or carry the header that the source's token came in.
func authenticates(d *Destination, source *Source) bool {
	return len(d.SigningKeys) > 0 || slices.ContainsFunc(source.Provider.Preset().Schemes, func(scheme provider.Scheme) bool {
		token, ok := scheme.(provider.Token)
		return ok && d.Header[http.CanonicalHeaderKey(token.Header)] != nil
	})
}
