package provider

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Signature is a scheme in which the sender signs the request.
type Signature struct {
	// Algorithm defaults to SHA256.
	Algorithm Algorithm
	// Header holds the signature, or several that commas, semicolons or spaces divide.
	Header string
	// Prefix comes before each signature, as "sha256=" does.
	Prefix string
	// Encoding defaults to Hex.
	Encoding Encoding
	// Signed is a template of the signed text, with {body}, {timestamp},
	// {method}, {url} and {header:NAME}. The default is "{body}", or
	// "{timestamp}.{body}" with a Timestamp.
	Signed string
	// Timestamp is nil if no time is signed.
	Timestamp *Timestamp

	// field is the path of a signature inside the body, in place of Header.
	field string
	// separator joins the timestamp to the signature in one header. The default is a comma.
	separator string
	// key defaults to the secret's own bytes.
	key keyFormat
	// binding ties the body to a signature that does not cover it.
	binding binding
}

// binding protects a body that is outside the signed text.
type binding interface {
	// check runs once the signature holds.
	check(m *message) error
	// bind runs before signing a new request.
	bind(m *message) error
}

func (s Signature) String() string {
	algorithm := string(s.Algorithm)
	if !s.Algorithm.public() {
		algorithm = "HMAC-" + strings.ToUpper(string(cmp.Or(s.Algorithm, SHA256)))
	}
	description := fmt.Sprintf("%s in %s", algorithm, cmp.Or(s.Header, "."+s.field))
	if s.Timestamp != nil && s.Timestamp.Tolerance > 0 {
		description += ", at most " + shortDuration(s.Timestamp.Tolerance) + " old"
	}
	return description
}

func (s Signature) prepare() (method, error) {
	s.Algorithm = cmp.Or(s.Algorithm, SHA256)
	s.Encoding = cmp.Or(s.Encoding, Hex)
	s.Header = http.CanonicalHeaderKey(s.Header)
	if s.key == nil {
		s.key = plainKey
	}
	if s.Timestamp != nil {
		stamp := *s.Timestamp
		if stamp.Header = http.CanonicalHeaderKey(stamp.Header); stamp.Header == s.Header {
			stamp.Header = ""
		}
		s.Timestamp = &stamp
		s.Signed = cmp.Or(s.Signed, "{timestamp}.{body}")
	}
	signed, err := parseText(cmp.Or(s.Signed, "{body}"))
	if err != nil {
		return nil, err
	}
	prepared := &signer{Signature: s, text: signed}
	return prepared, prepared.validate()
}

func (s *signer) validate() error {
	switch {
	case hashes[s.Algorithm] == nil && !s.Algorithm.public():
		return fmt.Errorf("unknown HMAC %q: use sha1, sha256, sha384 or sha512", s.Algorithm)
	case s.Encoding != Hex && s.Encoding != Base64:
		return fmt.Errorf("unknown encoding %q: use hex or base64", s.Encoding)
	case s.Header == "" && s.field == "":
		return errors.New("a signature needs the name of its header")
	case strings.IndexAny(s.Prefix, dividers) == 0:
		return errors.New("a prefix cannot start with a space, a comma or a semicolon")
	case slices.Contains(s.text, textPart{"header", s.Header}):
		return errors.New("the signed text cannot hold the signature's own header")
	case s.binding == nil && !s.text.has("body", "body-or-payload"):
		return errors.New("the signed text needs {body}, or anyone could change the body")
	}
	for _, name := range s.headers() {
		if err := checkHeaderName(name); err != nil {
			return err
		}
	}
	return s.validateTimestamp()
}

func (s *signer) validateTimestamp() error {
	stamp := s.Timestamp
	switch {
	case stamp == nil && s.text.has("timestamp"):
		return errors.New("the signed text has {timestamp}, but no timestamp header is named")
	case stamp == nil || stamp.field != "":
		return nil
	case stamp.Header == "" && stamp.Prefix == "":
		return errors.New(`a timestamp needs a header of its own, or a prefix such as "t=" in the signature's header`)
	case !s.text.has("timestamp"):
		return errors.New("the signed text needs {timestamp}, or anyone could change the timestamp")
	case stamp.Tolerance < 0:
		return errors.New("a timestamp's tolerance cannot be negative")
	}
	switch stamp.Format {
	case "", Seconds, Milliseconds, RFC3339:
		return nil
	}
	return fmt.Errorf("unknown timestamp format %q: use seconds, milliseconds or rfc3339", stamp.Format)
}

func checkHeaderName(name string) error {
	if !httpguts.ValidHeaderFieldName(name) {
		return fmt.Errorf("%q is not a header name", name)
	}
	return nil
}
