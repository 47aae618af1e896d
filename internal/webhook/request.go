package webhook

import (
	"crypto/sha256"
	"net/http"
	"time"
)

// RequestStatus says what became of a request.
type RequestStatus string

// The statuses of a request.
const (
	Accepted  RequestStatus = "accepted"
	Duplicate RequestStatus = "duplicate"
	Rejected  RequestStatus = "rejected"
	Handshake RequestStatus = "handshake"
	Captured  RequestStatus = "captured"
)

// Request is one HTTP call to a source or a catch URL.
type Request struct {
	ID         ID
	Source     string
	Status     RequestStatus
	Reason     string
	ReceivedAt time.Time

	// Origin is the scheme, host and any path prefix under which the sender
	// reached the relay, as in "https://hooks.example.com".
	Origin   string
	RemoteIP string
	Method   string
	// Path is what follows the source's own URL, still escaped: "", "/" or "/a%20b/c".
	Path string
	// Query is the raw query, without "?" and without credentials.
	Query string
	// Header has canonical names and no credentials.
	Header http.Header
	// Body is the bytes as they arrived, so compressed if they came that way.
	Body []byte
	// Size is the length of the body, known even where Body was not loaded or kept.
	Size int64

	// Proof is set only on a capture, and on a request that was rejected for its signature or
	// token, so that it can be verified later. It holds a salted hash of each
	// credential that was removed, in a form that only package provider reads.
	Proof []byte
	// Erased says that the query, headers and body were removed for good.
	Erased bool
	// Nonce is set by verifying a signature that does not cover the body. It is not stored with the request.
	Nonce *Nonce
	// RemovedQuery is a keyed hash of the query values that were removed as credentials, other
	// than the source's own, or nil. They may be all that tells two events apart. It is not stored.
	RemovedQuery []byte
}

// Nonce ties a signature that does not cover the body to the first body that it came with, on any source.
// The same signature with another body is rejected. Both fields are hashes.
type Nonce struct{ Value, Body [sha256.Size]byte }
