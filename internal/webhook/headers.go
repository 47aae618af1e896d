package webhook

import "slices"

var (
	// framingHeaders describe one connection or one message on it.
	framingHeaders = []string{"Connection", "Content-Length", "Keep-Alive", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade"}
	hopHeaders     = []string{"Expect", "Host", "Proxy-Authorization"}
)

// IsFramingHeader reports whether a canonical name is one that only net/http may set.
func IsFramingHeader(name string) bool { return slices.Contains(framingHeaders, name) }

// IsHopHeader reports whether a canonical name is one that only a destination may set.
func IsHopHeader(name string) bool { return slices.Contains(hopHeaders, name) }

// IsConnectionHeader reports whether it is either, and so may come from neither a sender nor a payload.
func IsConnectionHeader(name string) bool { return IsFramingHeader(name) || IsHopHeader(name) }
