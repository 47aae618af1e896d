package rules

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"regexp"

	"relay/internal/transform"
	"relay/internal/webhook"
	"relay/internal/yamlfile"
)

const (
	defaultDedupe = 30 * day
	// distinctSecret is the length from which a secret is unlikely to be an ordinary word of a payload.
	distinctSecret = 8
)

func (l *loader) source(name yamlfile.Text, spec sourceSpec) *Source {
	var secrets []string
	p := l.provider(name, spec, func(values ...string) { secrets = append(secrets, values...) })
	preset := p.Preset()
	if !spec.ID.Given() && !spec.Provider.Given() {
		l.Errorf(name.At, "a source with no provider needs id: %s", idChoices)
	}
	s := &Source{
		Name:        name.Value,
		Token:       l.token(spec.Token),
		Provider:    p,
		Methods:     preset.Methods,
		AllowIPs:    l.allowIPs(spec.AllowIPs),
		ExpectEvery: l.duration(spec.ExpectEvery, 0, maxDuration),
		ID:          l.compiled(preset.ID),
		Dedupe:      cmp.Or(preset.Dedupe, defaultDedupe),
		Type:        l.compiled(preset.Type),
		TypeParents: preset.TypeParents,
		Split:       l.compiled(preset.Split),
		SplitWhen:   l.compiled(preset.SplitWhen),
		Unwrap:      preset.Unwrap,
		Redactor:    l.redactor(preset.Redact),
	}
	if s.Methods == nil {
		s.Methods = []string{http.MethodPost}
	}
	for _, text := range preset.Fingerprint {
		s.Fingerprint = append(s.Fingerprint, l.compiled(text))
	}
	for _, text := range spec.ForwardHeaders.Items {
		s.ForwardHeaders = append(s.ForwardHeaders, http.CanonicalHeaderKey(text.Value))
	}
	for _, secret := range append(secrets, string(s.Token)) {
		if len(secret) >= distinctSecret {
			s.Secrets = append(s.Secrets, webhook.Secret(secret))
		}
	}
	l.recover(s, spec)
	return s
}

// compiled returns the program of jq that has been checked, and nil for "".
func (l *loader) compiled(text string) *transform.Program {
	if text != "" && l.programs[text] == nil {
		l.programs[text] = mustCompile(text)
	}
	return l.programs[text]
}

// redactor takes paths that have been checked.
func (l *loader) redactor(paths []string) *transform.Redactor {
	key := fmt.Sprintf("%q", paths)
	if l.redactors[key] == nil {
		var err error
		if l.redactors[key], err = transform.NewRedactor(paths...); err != nil {
			panic(err)
		}
	}
	return l.redactors[key]
}

// A token is one segment of a path, and needs no escaping.
var tokenPattern = regexp.MustCompile(`^[\w~-][\w.~-]{0,199}$`)

func (l *loader) token(text yamlfile.Text) webhook.Secret {
	const recommendedLength = 16
	if !text.Given() {
		return ""
	}
	token := l.expand(text)
	switch other, taken := l.tokens[token.text]; {
	case taken && token.text != "":
		l.Errorf(text.At, "the source on %s has the same token; give each its own", l.lineOf(other))
	case !token.known:
	case !tokenPattern.MatchString(token.text):
		l.Errorf(text.At, "a token is up to 200 of a-z, A-Z, 0-9, '-', '_', '~' and '.'; make one with: openssl rand -hex 16")
	case len(token.text) < recommendedLength:
		l.Warnf(text.At, "a token of fewer than %d characters can be guessed; make one with: openssl rand -hex 16", recommendedLength)
	}
	l.tokens[token.text] = place{l.File, text.At}
	return webhook.Secret(token.text)
}

func (l *loader) allowIPs(list texts) []netip.Prefix {
	var prefixes []netip.Prefix
	for _, text := range l.nonEmpty(list) {
		prefix, err := ParseRange(text.Value)
		if err != nil {
			l.Errorf(text.At, "allow_ips takes a list of addresses or ranges, such as [192.0.2.7, 198.51.100.0/24]")
		}
		prefixes = append(prefixes, prefix)
	}
	return prefixes
}

// ParseRange reads an IP address or a CIDR range. IPv4 inside IPv6 becomes plain IPv4.
func ParseRange(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	if addr, addrErr := netip.ParseAddr(text); addrErr == nil {
		prefix, err = addr.Prefix(addr.BitLen())
	}
	if prefix = prefix.Masked(); prefix.Addr().Is4In6() {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-(128-32))
	}
	return prefix, err
}
