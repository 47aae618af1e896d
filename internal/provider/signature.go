package provider

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"relay/internal/terminal"
)

// Signature is a scheme in which the sender signs the request.
type Signature struct {
	// Algorithm defaults to SHA256.
	Algorithm Algorithm
	// Place holds the signature, or several that are separated by commas, semicolons or spaces.
	Place
	// Prefix comes before each signature, as "sha256=" does.
	Prefix string
	// Encoding defaults to Hex.
	Encoding Encoding
	Key      KeyFormat
	// KeyPrefix starts every secret for this scheme, and is not part of the key.
	KeyPrefix string
	// Signed is a template of the signed text, with the [placeholders]. The
	// default is "{body}", or "{timestamp}.{body}" with a Timestamp outside the body.
	Signed string
	// Formula, if set, gives the signed text instead.
	Formula Formula
	// Timestamp is nil if no time is signed.
	Timestamp *Timestamp
	// Separator joins the timestamp to the signature in one header. The default is a comma.
	Separator string

	// BodyHash, if set, says where the body's SHA-256 is. That hash is signed instead of the body.
	BodyHash *BodyHash
	// Nonce holds a signed random value. A signature with one is accepted for a single body only.
	Nonce Place
	// Certificate, if set, says where the request names its public key.
	Certificate *Certificate
	// Topic holds a signed value that must be one of [Preset.Topics].
	Topic Place
	// When, if set, says whether the request uses this scheme.
	When Condition
}

// StandardWebhooks returns the schemes of that standard, with Webhook-* headers and with Svix-* headers. The relay signs
// with the first scheme, so svixFirst decides which headers it writes.
func StandardWebhooks(svixFirst bool) []Scheme {
	prefixes := []string{"Webhook", "Svix"}
	if svixFirst {
		slices.Reverse(prefixes)
	}
	var shared, public []Scheme
	for _, prefix := range prefixes {
		s := Signature{
			Place: Place{Header: prefix + "-Signature"}, Prefix: "v1,", Encoding: Base64, Key: KeyWhsec,
			Signed:    "{header:" + prefix + "-Id}.{timestamp}.{body}",
			Timestamp: &Timestamp{Place: Place{Header: prefix + "-Timestamp"}, Tolerance: DefaultTolerance},
		}
		shared = append(shared, s)
		s.Algorithm, s.Prefix, s.Key, s.KeyPrefix = Ed25519, "v1a,", "", "whpk_"
		public = append(public, s)
	}
	return append(shared, public...)
}

func (s Signature) String() string {
	description := fmt.Sprintf("%s in %s", cmp.Or(s.Algorithm, SHA256).title(), s.short())
	if s.Certificate != nil {
		description += ", by a fetched certificate"
	}
	if s.Timestamp != nil && s.Timestamp.Tolerance > 0 {
		description += ", at most " + terminal.Duration(s.Timestamp.Tolerance) + " old"
	}
	return description
}

func (s Signature) prepare(p *Provider) (verifier, error) {
	s.Algorithm = cmp.Or(s.Algorithm, SHA256)
	s.Encoding = cmp.Or(s.Encoding, Hex)
	errs := []error{s.Place.prepare(), s.Nonce.prepare(), s.Topic.prepare()}
	if s.Timestamp != nil {
		s.Timestamp = p.timestamp(*s.Timestamp)
		errs = append(errs, s.Timestamp.prepare())
		if s.Timestamp.Place == s.Place {
			s.Timestamp.Place = Place{}
		}
		if s.Timestamp.Field == "" {
			s.Signed = cmp.Or(s.Signed, "{timestamp}.{body}")
		}
	}
	if s.BodyHash != nil {
		s.BodyHash = new(*s.BodyHash)
		errs = append(errs, s.BodyHash.prepare())
	}
	prepared := &signer{Signature: s, topics: p.preset.Topics}
	var err error
	if s.Formula == nil {
		prepared.template, err = parseTemplate(cmp.Or(s.Signed, "{body}"), p.expandParams)
		errs = append(errs, err)
	}
	if s.Certificate != nil {
		prepared.certificates, err = s.Certificate.prepare(p)
		errs = append(errs, err)
	}
	if err := cmp.Or(append(errs, prepared.validate())...); err != nil {
		return nil, err
	}
	p.signedHeaders = append(p.signedHeaders, prepared.headers()...)
	p.signsURL = p.signsURL || prepared.template.coversURL()
	p.needs.Topics = p.needs.Topics || s.Topic.given()
	return prepared, nil
}

func (s *signer) validate() error {
	var known bool
	switch s.algorithm, known = s.Algorithm.parse(); {
	case !known:
		return fmt.Errorf("unknown HMAC %q: use sha1, sha256, sha384 or sha512", s.Algorithm)
	case !slices.Contains([]Encoding{Hex, Base64, Base64URL}, s.Encoding):
		return fmt.Errorf("unknown encoding %q: use hex, base64 or base64url", s.Encoding)
	case !s.given():
		return errors.New("a signature needs the name of its header")
	case strings.IndexAny(s.Prefix, separators) == 0:
		return errors.New("a prefix cannot start with a space, a comma or a semicolon")
	case s.Certificate != nil && !s.algorithm.asymmetric():
		return errors.New("a certificate needs public_key, such as rsa-sha256")
	case s.algorithm.family == familyHash && !s.template.has("secret"):
		return errors.New("the signed text of a hash needs {secret}, or anyone could make it")
	}
	for _, name := range s.headers() {
		if err := (&Place{Header: name}).prepare(); err != nil {
			return err
		}
	}
	return cmp.Or(s.validateText(), s.validateTimestamp())
}

// validateText refuses a signed text that omits something the scheme relies on, which anyone could then change.
func (s *signer) validateText() error {
	switch {
	case s.Formula != nil:
		return nil
	case s.Query == "" && s.template.covers(s.Place):
		return errors.New("the signed text cannot hold the signature's own " + s.Place.String())
	case s.BodyHash == nil && !s.Nonce.given() && !s.template.readsBody():
		return errors.New("the signed text needs {body}, or anyone could change the body")
	case s.BodyHash != nil && !s.template.covers(s.BodyHash.Place):
		return fmt.Errorf("the signed text must hold the body's hash, which is in %s", s.BodyHash.Place)
	case s.Topic.given() && !s.template.covers(s.Topic):
		return fmt.Errorf("the signed text must hold the topic, which is in %s", s.Topic)
	}
	return nil
}

func (s *signer) validateTimestamp() error {
	stamp := s.Timestamp
	switch {
	case stamp == nil && s.template.has("timestamp"):
		return errors.New("the signed text has {timestamp}, but no timestamp header is named")
	case stamp == nil:
		return nil
	case !stamp.given() && stamp.Prefix == "" && !stamp.First:
		return errors.New(`a timestamp needs a header of its own, or a prefix such as "t=" in the signature's header`)
	case s.Formula == nil && !s.template.has("timestamp", "listed-headers") && !s.template.covers(stamp.Place):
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
