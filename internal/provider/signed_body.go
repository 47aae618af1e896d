package provider

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"relay/internal/webhook"
)

// BodyHash says where a request has its body's SHA-256, which may be in hex or base64.
type BodyHash struct {
	Place
	Prefix string
	// Encoding is for a hash that the relay writes, and defaults to Hex.
	Encoding Encoding
}

func bodyHash(r *request) []byte {
	sum := sha256.Sum256(r.body())
	return sum[:]
}

// hasBodyHash reports whether the request carries a hash that is signed instead of its body.
func (s *signer) hasBodyHash(r *request) bool { return s.BodyHash != nil && s.BodyHash.read(r) != "" }

// checkBody runs after the signature has been verified. If the signed text does not hold the body itself, it makes sure that
// the body cannot have been replaced.
func (s *signer) checkBody(r *request, stamp string) error {
	if err := s.template.checkLines(r); err != nil {
		return err
	}
	switch {
	case s.hasBodyHash(r):
		if !encodesSum(strings.TrimPrefix(s.BodyHash.read(r), s.BodyHash.Prefix), bodyHash(r)) {
			return fmt.Errorf("the body does not match its signed hash in %s", s.BodyHash.Place)
		}
	case len(r.body()) == 0 && !s.Nonce.given():
		// An empty body needs no hash.
	case s.template.has("sorted-form"):
		if _, err := url.ParseQuery(string(r.body())); err != nil || !r.isForm() {
			return errors.New("the body is not signed: it is no form, and comes with no signed hash")
		}
	case s.BodyHash != nil:
		return fmt.Errorf("the body is not signed: missing %s", s.BodyHash.Place)
	}
	if s.Nonce.given() {
		return s.setNonce(r, stamp)
	}
	return nil
}

// writeBodyHash writes the body's hash, unless the body is a form whose fields are signed directly.
func (s *signer) writeBodyHash(r *request) error {
	if s.BodyHash == nil || s.template.has("sorted-form") && (r.isForm() || len(r.body()) == 0) {
		return nil
	}
	return s.BodyHash.write(r, s.BodyHash.Prefix+s.BodyHash.Encoding.encode(bodyHash(r)))
}

// setNonce makes the store accept this signed text with one body only. Mailgun signs just a timestamp and a token, and
// PayPal just a checksum, so anyone who saw one request could otherwise forge any event.
func (s *signer) setNonce(r *request, stamp string) error {
	body := r.body()
	if !s.template.has(wholeBody...) {
		// The decoded value is hashed and not the bytes, since a retry may have a new multipart boundary.
		value, err := r.payload.Value()
		if err != nil {
			return err
		}
		if body, err = json.Marshal(value); err != nil {
			return err
		}
	}
	// The nonce is a hash of the whole signed text, so moving a digit from one field to the next gives the same nonce. The key
	// is left out, because the hash is stored.
	pieces, err := s.pieces(r, key{}, stamp)
	r.req.Nonce = &webhook.Nonce{Value: sha256.Sum256(bytes.Join(pieces, nil)), Body: sha256.Sum256(body)}
	return err
}
