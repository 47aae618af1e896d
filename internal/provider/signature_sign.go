package provider

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"strings"
)

func (s *signer) sign(r *request, k key) error {
	if s.When != nil && !s.When(r.req, r.payload) {
		return absentError(s.Place.String())
	}
	if s.algorithm.asymmetric() && (r.identity.Key == nil || !s.algorithm.acceptsKey(r.identity.Key.Public())) {
		return ErrPrivateKey
	}
	errs := []error{s.writeBodyTimestamp(r)}
	if s.Nonce.given() {
		errs = append(errs, s.Nonce.write(r, rand.Text()))
	}
	if s.certificates != nil && r.identity.CertificateURL != "" {
		errs = append(errs, s.certificates.url.write(r, r.identity.CertificateURL))
	}
	errs = append(errs, s.writeBodyHash(r))
	for _, part := range s.template {
		if part.name == "header" && r.id != "" && r.header(part.argument) == "" {
			r.req.Header[part.argument] = []string{r.id}
		}
	}
	return cmp.Or(append(errs, s.writeSignature(r, k))...)
}

// writeBodyTimestamp writes the time into the body. Unix time is a JSON number, unless the signature is in the body too.
func (s *signer) writeBodyTimestamp(r *request) error {
	t := s.Timestamp
	if t == nil || t.Field == "" {
		return nil
	}
	stamp := t.format(r.req.ReceivedAt, t.read(r))
	if _, format, _ := parseTime(stamp); s.Field != "" || format == RFC3339 {
		return r.setField(t.Field, stamp)
	}
	return r.setField(t.Field, json.Number(stamp))
}

// writeSignature signs r as of its ReceivedAt. It also writes the timestamp, unless that is in the body.
func (s *signer) writeSignature(r *request, k key) error {
	stamp, lead := s.timestampText(r), ""
	if t := s.Timestamp; t != nil && t.Field == "" {
		if stamp = t.format(r.req.ReceivedAt, stamp); !t.given() {
			lead = t.Prefix + stamp + s.separator(r)
		} else if err := t.write(r, t.Prefix+stamp); err != nil {
			return err
		}
	}
	pieces, err := s.pieces(r, k, stamp)
	if err != nil {
		return err
	}
	signature := s.algorithm.sum(k, pieces...)
	if s.algorithm.asymmetric() {
		if signature, err = s.algorithm.signWithPrivateKey(r.identity.Key, signature); err != nil {
			return err
		}
	}
	return s.write(r, lead+s.Prefix+s.Encoding.encode(signature))
}

// separator returns what goes between timestamp and signature. Unless the scheme says, it is what the sender used.
func (s *signer) separator(r *request) string {
	if s.Separator == "" && strings.Contains(s.read(r), ";") {
		return ";"
	}
	return cmp.Or(s.Separator, ",")
}
