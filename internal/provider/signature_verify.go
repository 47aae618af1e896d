package provider

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxSignatures bounds the work that one header can ask for.
const maxSignatures = 16

// separators come between the entries of a signature header.
const separators = ",; \t"

// signer is a prepared Signature.
type signer struct {
	Signature
	algorithm algorithm
	template  template
	topics    []string
	// certificates is nil unless the key is fetched.
	certificates *certificates
}

func (s *signer) needsSecret() bool { return s.certificates == nil }

func (s *signer) parseKey(secret string) (key, error) {
	secret, fits := strings.CutPrefix(secret, s.KeyPrefix)
	switch {
	case s.certificates != nil:
		return key{}, errUnusedSecret
	case !fits:
		return key{}, errors.New("does not start with " + s.KeyPrefix)
	case s.algorithm.asymmetric():
		return s.algorithm.parsePublicKey(secret)
	}
	return s.Key.parse(secret)
}

// headers names the headers that carry the signature, or that it covers.
func (s *signer) headers() []string {
	names := []string{s.Header}
	if s.Timestamp != nil {
		names = append(names, s.Timestamp.Header)
	}
	if s.certificates != nil {
		names = append(names, s.certificates.url.Header)
	}
	for _, part := range s.template {
		if part.name == "header" || part.name == "listed-headers" {
			names = append(names, part.argument)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// entriesAfter returns the entries of list that start with prefix, without it. The prefix may itself hold a separator, as
// "v1," and "HMAC " do.
func entriesAfter(list, prefix string) []string {
	var found []string
	for len(found) < maxSignatures {
		if list = strings.TrimLeft(list, separators); list == "" {
			break
		}
		rest, wanted := strings.CutPrefix(list, prefix)
		end := strings.IndexAny(rest, separators)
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
	for _, entry := range entriesAfter(offered, s.Prefix) {
		if signature, err := s.Encoding.decode(entry); err == nil {
			decoded = append(decoded, signature)
		}
	}
	return decoded
}

// timestampText returns the request's timestamp as it was written, or "".
func (s *signer) timestampText(r *request) string {
	switch t := s.Timestamp; {
	case t == nil:
		return ""
	case t.Header != "":
		return strings.TrimPrefix(r.header(t.Header), t.Prefix)
	case t.given():
		return t.read(r)
	}
	if found := entriesAfter(s.read(r), s.Timestamp.Prefix); len(found) > 0 {
		return found[0]
	}
	return ""
}

func (s *signer) verify(r *request, keys []key) error {
	if s.When != nil && !s.When(r.req, r.payload) {
		return absentError(s.Place.String())
	}
	stamp, err := s.match(r, keys)
	if err != nil {
		return err
	}
	if s.certificates != nil {
		markKnown(s.certificates.url.read(r))
	}
	if err := s.Timestamp.checkAge(stamp, r.req.ReceivedAt); err != nil {
		return err
	}
	return s.checkBody(r, stamp)
}

// match finds the key and the variant that verify the signature, records them in r, and returns the signed timestamp.
func (s *signer) match(r *request, keys []key) (string, error) {
	offered := s.read(r)
	if offered == "" {
		return "", absentError(s.Place.String())
	}
	signatures := s.signatures(offered)
	if len(signatures) == 0 {
		return "", fmt.Errorf("malformed %s: want %s<%s>", s.Place, s.Prefix, s.Encoding)
	}
	stamp := s.timestampText(r)
	if t := s.Timestamp; t != nil && stamp == "" {
		if t.given() {
			return "", fmt.Errorf("missing %s", t.Place)
		}
		return "", fmt.Errorf("missing timestamp %q in %s", t.Prefix, s.Place)
	}
	keys, err := s.keysFor(r, keys)
	if err != nil {
		return "", err
	}
	for r.variant = 0; r.variant <= allVariants; r.variant++ {
		if r.variant&decompressed != 0 && !r.compressed() || r.variant&otherPort != 0 && !s.template.coversURL() {
			continue
		}
		for _, k := range keys {
			pieces, err := s.pieces(r, k, stamp)
			if err != nil {
				return "", err
			}
			sum := s.algorithm.sum(k, pieces...)
			if slices.ContainsFunc(signatures, func(signature []byte) bool { return s.algorithm.verifies(k, sum, signature) }) {
				r.matched = match{s, k}
				return stamp, nil
			}
		}
	}
	r.variant = 0
	return "", s.mismatch(r, keys)
}

// keysFor returns the keys that may have signed r. The topic is checked first, so that an unknown one causes no fetch.
func (s *signer) keysFor(r *request, own []key) ([]key, error) {
	if s.Topic.given() && !slices.Contains(s.topics, s.Topic.read(r)) {
		return nil, fmt.Errorf("wrong topic: %.200q is not in the source's topics", s.Topic.read(r))
	}
	if s.certificates == nil {
		return own, nil
	}
	k, err := s.certificates.key(r, s.algorithm)
	return []key{k}, err
}

// pieces returns the signed text in pieces, so that the body is not copied.
func (s *signer) pieces(r *request, k key, stamp string) ([][]byte, error) {
	if s.Formula != nil {
		output, err := s.Formula(r.req, r.payload, "")
		if err != nil {
			return nil, fmt.Errorf("malformed request: the signed text cannot be made: %w", err)
		}
		return [][]byte{[]byte(output.Text)}, nil
	}
	pieces := make([][]byte, len(s.template))
	for i, part := range s.template {
		pieces[i] = s.render(part, r, k, stamp)
	}
	return pieces, nil
}

// mismatch gives the most likely reason why no key verified the signature.
func (s *signer) mismatch(r *request, keys []key) error {
	for _, name := range s.headers() {
		if (Place{Header: name}).read(r) == "" {
			return errors.New("missing header " + name)
		}
	}
	if s.certificates != nil {
		return fmt.Errorf("wrong signature: %s does not hold under the provider's certificate, so the request was changed, or is meant for another webhook", s.Place)
	}
	err := wrongSecret("the signature in "+s.Place.String(), keys)
	if s.template.coversURL() {
		// Only the origin is named, since the path may hold the source's token.
		return fmt.Errorf("%w, or it covers a URL that is not under %.200s (see --public-url)", err, r.req.Origin)
	}
	return err
}

// renewable reports whether the signature depends on the time or the URL, and the relay can compute it again.
func (s *signer) renewable() bool {
	t := s.Timestamp
	timed := t != nil && t.Field == "" && t.Query == ""
	return !s.algorithm.asymmetric() && s.Header != "" && (t == nil || t.Query == "") && (timed || s.template.coversURL() || s.template.has("method", "path"))
}

func (s *signer) caveat() string {
	switch t := s.Timestamp; {
	case t == nil:
	case s.algorithm.asymmetric():
		return "only the provider can sign, so the signature keeps its first timestamp: a service that limits its age will refuse a late attempt"
	case t.Field != "":
		return "the signed timestamp is inside the body, so it cannot be renewed: a service that limits its age will refuse a late attempt"
	case !s.renewable():
		return "the signed timestamp cannot be renewed: a service that limits its age will refuse a late attempt"
	}
	return ""
}
