package ingest

import (
	"net/http"
	"net/netip"
)

// Sender returns the address that a request comes from, behind any trusted proxies.
func Sender(r *http.Request, trustedProxies []netip.Prefix) netip.Addr {
	sender, _ := (&Config{TrustedProxies: trustedProxies}).peer(r)
	return sender
}
