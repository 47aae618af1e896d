package webhook

import (
	"net/http"
	"slices"
)

// RemovedHeaders is a header of the relay's own, in which a request keeps the names of those
// that were removed as credentials. It is for display: rules and destinations never see it.
const RemovedHeaders = "Relay-Removed-Headers"

// WithRemoved returns a request's headers as people should see them: each removed one is there, with [Hidden] as its value.
func WithRemoved(header http.Header) http.Header {
	shown := header.Clone()
	for _, name := range header[RemovedHeaders] {
		shown[name] = []string{Hidden}
	}
	delete(shown, RemovedHeaders)
	return shown
}

var (
	// framingHeaders describe one connection or one message on it.
	framingHeaders = []string{"Connection", "Content-Length", "Keep-Alive", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade"}
	// destinationHeaders steer how a request reaches its server.
	destinationHeaders = []string{"Expect", "Host", "Proxy-Authorization"}
)

// IsFramingHeader reports whether a canonical name is one that only net/http may set.
func IsFramingHeader(name string) bool { return slices.Contains(framingHeaders, name) }

// IsDestinationHeader reports whether a canonical name is one that only a destination's settings may set.
func IsDestinationHeader(name string) bool { return slices.Contains(destinationHeaders, name) }

// IsConnectionHeader reports whether a canonical name is of either kind. Neither a sender nor a payload may set such a header.
func IsConnectionHeader(name string) bool { return IsFramingHeader(name) || IsDestinationHeader(name) }
