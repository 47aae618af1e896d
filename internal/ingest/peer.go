package ingest

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// unixPeer stands for a caller on a Unix socket, who has no address, and is as local as one on loopback.
var unixPeer = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// peer returns the sender's address, and the origin under which it reached the
// relay. X-Forwarded-* headers count only when a trusted proxy made the call.
// The address is invalid if a trusted proxy gave one that cannot be read.
func (c *Config) peer(r *http.Request) (sender netip.Addr, origin string) {
	if sender = parseAddress(r.RemoteAddr); !sender.IsValid() {
		sender = unixPeer
	}
	proxied := within(c.TrustedProxies, sender)
	if proxied {
		// Each proxy appends its caller. Reading from the right, the first untrusted address is the sender, who may have forged the rest.
		for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header["X-Forwarded-For"], ","), ",")) {
			if hop = strings.TrimSpace(hop); hop != "" && within(c.TrustedProxies, sender) {
				sender = parseAddress(hop)
			}
		}
	}
	if c.PublicURL != "" {
		return sender, strings.TrimSuffix(c.PublicURL, "/")
	}

	scheme, host := "http", r.Host
	if r.TLS != nil {
		scheme = "https"
	}
	if proxied {
		if given := strings.ToLower(firstValue(r.Header, "X-Forwarded-Proto")); given == "http" || given == "https" {
			scheme = given
		}
		if given := firstValue(r.Header, "X-Forwarded-Host"); given != "" {
			host = given
		}
	}
	return sender, scheme + "://" + host
}

// parseAddress reads an address with or without a port, as proxies write both.
func parseAddress(text string) netip.Addr {
	withPort, err := netip.ParseAddrPort(text)
	address := withPort.Addr()
	if err != nil {
		address, _ = netip.ParseAddr(strings.Trim(text, "[]"))
	}
	return address.Unmap().WithZone("")
}

func within(ranges []netip.Prefix, address netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return r.Contains(address) })
}

func firstValue(header http.Header, name string) string {
	first, _, _ := strings.Cut(header.Get(name), ",")
	return strings.TrimSpace(first)
}
