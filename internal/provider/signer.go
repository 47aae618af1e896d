package provider

import (
	"bytes"
	"cmp"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxSignatures bounds the work that one header can ask for.
const maxSignatures = 16

// dividers part the items of a signature header.
const dividers = ",; \t"

// signer is a prepared Signature.
type signer struct {
	Signature
	text text
}

func (s *signer) parseKey(secret string) (key, error) { return s.key(secret) }

// headers names those that hold or are covered by the signature.
func (s *signer) headers() []string {
	var names []string
	if s.Header != "" {
		names = append(names, s.Header)
	}
	if s.Timestamp != nil && s.Timestamp.Header != "" {
		names = append(names, s.Timestamp.Header)
	}
	for _, part := range s.text {
		if part.name == "header" {
			names = append(names, part.argument)
		}
	}
	return names
}

// place names where the signature is, for a reason.
func (s *signer) place() string {
	if s.field != "" {
		return "field ." + s.field
	}
	return "header " + s.Header
}

// offered returns all that the request holds in the signature's place.
func (s *signer) offered(m *message) string {
	if s.field != "" {
		return m.field(s.field)
	}
	return strings.Join(m.req.Header[s.Header], ",")
}

// items returns what follows prefix in the items of list that have it. The
// prefix may itself hold a divider, as "v1," and "HMAC " do.
func items(list, prefix string) []string {
	var found []string
	for len(found) < maxSignatures {
		if list = strings.TrimLeft(list, dividers); list == "" {
			break
		}
		rest, wanted := strings.CutPrefix(list, prefix)
		end := strings.IndexAny(rest, dividers)
		if end < 0 {
			end = len(rest)
		}
		if wanted && end > 0 {
			found = append(found, rest[:end])
		}
		list = rest[end:]
	}
	return found
}

func (s *signer) signatures(offered string) [][]byte {
	var decoded [][]byte
	for _, item := range items(offered, s.Prefix) {
		if signature, err := s.Encoding.decode(item); err == nil {
			decoded = append(decoded, signature)
		}
	}
	return decoded
}

// stamp returns the request's timestamp as it was written, or "" and where it should be.
func (s *signer) stamp(m *message) (stamp, place string) {
	switch t := s.Timestamp; {
	case t == nil:
		return "", ""
	case t.field != "":
		return m.field(t.field), "field ." + t.field
	case t.Header != "":
		return strings.TrimPrefix(m.header(t.Header), t.Prefix), "header " + t.Header
	}
	if found := items(s.offered(m), s.Timestamp.Prefix); len(found) > 0 {
		return found[0], ""
	}
	return "", fmt.Sprintf("timestamp %q in %s", s.Timestamp.Prefix, s.place())
}

func (s *signer) verify(m *message, keys []key) error {
	stamp, err := s.match(m, keys)
	if err != nil {
		return err
	}
	if err := s.Timestamp.checkAge(stamp, m.req.ReceivedAt); err != nil {
		return err
	}
	if s.binding != nil {
		return s.binding.check(m)
	}
	return nil
}

// match finds the key and the reading under which the signature holds, leaves
// them in m, and returns the signed timestamp.
func (s *signer) match(m *message, keys []key) (string, error) {
	offered := s.offered(m)
	if offered == "" {
		return "", absentError(s.place())
	}
	signatures := s.signatures(offered)
	if len(signatures) == 0 {
		return "", fmt.Errorf("malformed %s: want %s<%s>", s.place(), s.Prefix, s.Encoding)
	}
	stamp, place := s.stamp(m)
	if stamp == "" && s.Timestamp != nil {
		return "", errors.New("missing " + place)
	}
	for m.reading = 0; m.reading <= allReadings; m.reading++ {
		if m.reading&inflated != 0 && !m.compressed() || m.reading&otherPort != 0 && !s.text.coversURL() {
			continue
		}
		pieces := s.text.pieces(m, stamp)
		for _, k := range keys {
			if slices.ContainsFunc(signatures, s.verifier(k, pieces)) {
				m.matched = k
				return stamp, nil
			}
		}
	}
	m.reading = 0
	return "", s.mismatch(m, keys)
}

func (s *signer) verifier(k key, pieces [][]byte) func(signature []byte) bool {
	switch s.Algorithm {
	case publicEd25519:
		signed := bytes.Join(pieces, nil)
		return func(signature []byte) bool { return ed25519.Verify(k.bytes, signed, signature) }
	case publicECDSA:
		sum := digest(sha256.New(), pieces)
		return func(signature []byte) bool { return ecdsa.VerifyASN1(k.curve, sum, signature) }
	default:
		want := s.Algorithm.mac(k, pieces...)
		return func(signature []byte) bool { return hmac.Equal(signature, want) }
	}
}

func (s *signer) mismatch(m *message, keys []key) error {
	for _, name := range s.headers() {
		if m.header(name) == "" {
			return errors.New("missing header " + name)
		}
	}
	err := wrongSecret("the signature in "+s.place(), keys)
	if s.text.coversURL() {
		// The origin alone, since the path may hold the source's token.
		return fmt.Errorf("%w, or it covers a URL that is not under %.200s (see --public-url)", err, m.req.Origin)
	}
	return err
}

func (s *signer) sign(m *message, k key) error {
	if s.Algorithm.public() {
		return errors.New("only the provider can sign: the source holds its public key")
	}
	if s.binding != nil {
		if err := s.binding.bind(m); err != nil {
			return err
		}
	}
	if t := s.Timestamp; t != nil && t.field != "" {
		if err := s.stampBody(m); err != nil {
			return err
		}
	}
	if s.field != "" {
		return m.setField(s.field, s.compute(m, k, m.field(s.Timestamp.field)))
	}
	s.signHeaders(m, k)
	return nil
}

// stampBody writes the time into the body: as a number, except beside a signature.
func (s *signer) stampBody(m *message) error {
	stamp := s.Timestamp.spell(m.req.ReceivedAt, "")
	if s.field != "" {
		return m.setField(s.Timestamp.field, stamp)
	}
	return m.setField(s.Timestamp.field, json.Number(stamp))
}

// signHeaders signs m as of its ReceivedAt, and changes only headers.
func (s *signer) signHeaders(m *message, k key) {
	var stamp, lead string
	if t := s.Timestamp; t != nil && t.field == "" {
		old, _ := s.stamp(m)
		stamp = t.spell(m.req.ReceivedAt, old)
		if t.Header != "" {
			m.req.Header[t.Header] = []string{t.Prefix + stamp}
		} else {
			lead = t.Prefix + stamp + s.divider(m)
		}
	}
	m.req.Header[s.Header] = []string{lead + s.compute(m, k, stamp)}
}

// divider returns what goes between timestamp and signature: what the sender used, if it is known.
func (s *signer) divider(m *message) string {
	if strings.Contains(s.offered(m), ";") {
		return ";"
	}
	return cmp.Or(s.separator, ",")
}

func (s *signer) compute(m *message, k key, stamp string) string {
	return s.Prefix + s.Encoding.encode(s.Algorithm.mac(k, s.text.pieces(m, stamp)...))
}

// perishable reports whether the signature fails later or elsewhere, and the relay can renew it.
func (s *signer) perishable() bool {
	timed := s.Timestamp != nil && s.Timestamp.field == ""
	return !s.Algorithm.public() && s.field == "" && (timed || s.text.coversURL() || s.text.has("method"))
}

func (s *signer) caveat() string {
	switch {
	case s.Algorithm.public():
		return "only the provider can sign, so the signature keeps its first timestamp: a service that limits its age will refuse a late attempt"
	case s.Timestamp != nil && s.Timestamp.field != "":
		return "the signed timestamp is inside the body, so it cannot be renewed: a service that limits its age will refuse a late attempt"
	}
	return ""
}
