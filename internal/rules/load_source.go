package rules

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"relay/internal/provider"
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
	s := &Source{
		Name:        name.Value,
		Token:       l.token(spec.Token),
		Provider:    p,
		Methods:     l.methods(spec.Methods, preset),
		AllowIPs:    l.allowIPs(spec.AllowIPs),
		Reply:       l.reply(spec.Reply),
		ExpectEvery: l.duration(spec.ExpectEvery, 0, maxDuration),
		ID:          l.eventID(name, spec, preset),
		Dedupe:      l.duration(spec.Dedupe, cmp.Or(preset.Dedupe, defaultDedupe), maxDuration),
		Type:        l.programOr(spec.Type, preset.Type),
		TypeParents: preset.TypeParents && !spec.Type.Given(),
		Unwrap:      preset.Unwrap,
		Redactor:    l.redactor(spec.Redact, preset),
	}
	if split, isBool := spec.Split.Bool(); !isBool {
		s.Split = l.programOr(spec.Split, preset.Split)
	} else if split {
		l.Errorf(spec.Split.At, "split is false, or jq that gives each event, such as '.[]'")
	}
	for _, text := range spec.ForwardHeaders.Items {
		s.ForwardHeaders = append(s.ForwardHeaders, l.forwardHeader(text, p))
	}
	for _, secret := range append(secrets, string(s.Token)) {
		if len(secret) >= distinctSecret {
			s.Secrets = append(s.Secrets, webhook.Secret(secret))
		}
	}
	return s
}

// forwardHeader refuses a name under which nothing could ever be forwarded.
func (l *loader) forwardHeader(text yamlfile.Text, p *provider.Provider) string {
	header := l.headerName(text)
	probe := &webhook.Request{Header: http.Header{header: {""}}}
	switch p.RemoveCredentials(probe); {
	case len(probe.Header) == 0:
		l.Errorf(text.At, "%s is a credential, or is named like one, and is removed on arrival; if the service needs it, set it in the destination's headers", header)
	case strings.Contains(header, "*"):
		l.Errorf(text.At, "forward_headers takes whole names, not patterns; list each header")
	case isRelayHeader(header):
		l.Errorf(text.At, "the relay sets %s itself; remove it, or copy it to another name with a rule's request", header)
	case webhook.IsHopHeader(header):
		l.Errorf(text.At, "%s belongs to the sender's connection, and never travels; remove it", header)
	}
	return header
}

func (l *loader) eventID(name yamlfile.Text, spec sourceSpec, preset provider.Preset) *transform.Program {
	const choices = "jq such as .event_id, or hash if identical bodies are one event, or none if they are two"
	_, isBool := spec.ID.Bool()
	switch word := strings.ToLower(spec.ID.Value); {
	case !spec.ID.Given() && !spec.Provider.Given():
		l.Errorf(name.At, "a source with no provider needs id: %s", choices)
	case word == "hash":
		return l.builtIn("$event.hash")
	case word == "none":
		if spec.Dedupe.Given() {
			l.Warnf(spec.Dedupe.At, "dedupe is unused: with id: none, no event is a duplicate")
		}
	case isBool || json.Valid([]byte(word)):
		l.Errorf(spec.ID.At, "a constant id would make every event a duplicate of the first; use %s", choices)
	default:
		return l.programOr(spec.ID, preset.ID)
	}
	return nil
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
		l.Errorf(text.At, "the source on line %d has the same token; give each its own", other.Line)
	case !token.known:
	case !tokenPattern.MatchString(token.text):
		l.Errorf(text.At, "a token is up to 200 of a-z, A-Z, 0-9, '-', '_', '~' and '.'; make one with: openssl rand -hex 16")
	case len(token.text) < recommendedLength:
		l.Warnf(text.At, "a token of fewer than %d characters can be guessed; make one with: openssl rand -hex 16", recommendedLength)
	}
	l.tokens[token.text] = text.At
	return webhook.Secret(token.text)
}

func (l *loader) methods(list texts, preset provider.Preset) []string {
	var methods []string
	for _, text := range l.filled(list) {
		methods = append(methods, strings.ToUpper(l.choice(text, "post", "put", "patch", "get", "delete", "head", "options")))
	}
	if methods == nil {
		methods = preset.Methods
	}
	if methods == nil {
		return []string{http.MethodPost}
	}
	return methods
}

func (l *loader) allowIPs(list texts) []netip.Prefix {
	var prefixes []netip.Prefix
	for _, text := range l.filled(list) {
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

func (l *loader) reply(spec replySpec) *provider.Reply {
	if !spec.Given() {
		return nil
	}
	reply := &provider.Reply{
		// Any other status would tell the provider that a stored event was not.
		Status: l.number(spec.Status, http.StatusOK, 200, 299),
		Header: l.headers(spec.Headers, func(...string) {}),
		Body:   l.literal(spec.Body),
	}
	switch {
	case reply.Body == "":
	case reply.Status == http.StatusNoContent || reply.Status == http.StatusResetContent:
		l.Errorf(spec.Body.At, "a %d answer has no body; remove it, or use status 200", reply.Status)
	case reply.Header["Content-Type"] == nil && json.Valid([]byte(reply.Body)):
		reply.Header.Set("Content-Type", "application/json")
	}
	return reply
}

// redactor adds to the preset's paths and never replaces them, since those name credentials.
func (l *loader) redactor(list texts, preset provider.Preset) *transform.Redactor {
	paths := slices.Clone(preset.Redact)
	for _, text := range list.Items {
		if _, err := transform.NewRedactor(text.Value); err != nil {
			l.jqError(text, err)
			continue
		}
		paths = append(paths, text.Value)
	}
	key := fmt.Sprintf("%q", paths)
	if l.redactors[key] == nil {
		var err error
		if l.redactors[key], err = transform.NewRedactor(paths...); err != nil {
			panic(err) // a preset's own path
		}
	}
	return l.redactors[key]
}
