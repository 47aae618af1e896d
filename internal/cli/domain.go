package cli

import (
	"cmp"
	"net/netip"
	"net/url"
	"strings"

	"golang.org/x/net/idna"

	"relay/internal/certificate"
)

// httpsListen is the default of --listen when there is a --domain.
const httpsListen = ":443"

// applyDomain checks --domain, spells it as a certificate does, and fills in the settings that follow from it.
func (s *settings) applyDomain() error {
	if s.Domain == "" {
		if s.ACMEDirectory != "" {
			return misuse("--acme-directory needs a --domain")
		}
		return nil
	}
	domain, err := idna.New(idna.MapForLookup(), idna.VerifyDNSLength(true)).ToASCII(strings.TrimSuffix(strings.TrimSpace(s.Domain), "."))
	if _, notAddress := netip.ParseAddr(domain); err != nil || notAddress == nil || !strings.Contains(domain, ".") {
		return misuse("--domain %q: give one DNS name, such as hooks.example.com, with no https://, port or wildcard", s.Domain)
	}
	if s.TLSCert != "" || s.TLSKey != "" {
		return misuse("--domain gets a certificate by itself, so leave out --tls-cert and --tls-key. To use those files, give --public-url in its place")
	}
	s.Domain, s.PublicURL = domain, cmp.Or(s.PublicURL, "https://"+domain)
	s.ACMEDirectory = cmp.Or(s.ACMEDirectory, certificate.DefaultDirectory)
	if u, err := url.Parse(s.ACMEDirectory); err != nil || u.Scheme != "https" || u.Host == "" || u.User != nil {
		return misuse("--acme-directory: give the https:// URL of the authority's directory, without a user")
	}
	return nil
}
