package provider

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"relay/internal/payload"
	"relay/internal/webhook"
)

// Forward returns the provider's own headers for an attempt that sends req's body unchanged, with that method, to the URL
// target, at the time now. An HMAC that covers a timestamp, the method or the URL is computed again, with the secret that
// matched or else the first. The header values are shared with req, which is not changed.
func (p *Provider) Forward(req *webhook.Request, base, method, target string, now time.Time) http.Header {
	own := make(http.Header, len(req.Header))
	for name, values := range req.Header {
		if p.owns(name) {
			own[name] = values
		}
	}
	for _, r := range p.renewals(req, base) {
		s := r.matched.signer
		for _, part := range s.template {
			if part.name == "listed-headers" && r.verified {
				for _, name := range slices.DeleteFunc(listedHeaders(req.Header, part.argument), isReserved) {
					own[name] = req.Header[name]
				}
			}
		}
		r.target = target
		r.req = &webhook.Request{Method: method, Query: req.Query, Header: own, Body: req.Body, ReceivedAt: now}
		_ = s.writeSignature(&r.request, r.matched.key) // if this fails, the old signature is forwarded
	}
	return own
}

// renewal is a signature to compute again, with the scheme and the key in matched.
type renewal struct {
	request
	// verified says that the old signature was checked, and is valid for that scheme and key.
	verified bool
}

// renewals returns a renewal for each header of req whose signature would not be valid later or at another URL.
func (p *Provider) renewals(req *webhook.Request, base string) (all []*renewal) {
	for _, v := range p.verifiers {
		s, ok := v.verifier.(*signer)
		if !ok || !s.renewable() || len(v.keys) == 0 || s.read(&request{req: req}) == "" {
			continue
		}
		r := &renewal{request: request{req: req, base: base, matched: match{s, v.keys[0]}}}
		if r.compressed() || s.template.readsFields() || s.Formula != nil || s.Timestamp != nil && s.Timestamp.Field != "" {
			var err error
			if r.payload, err = payload.Of(req); err != nil {
				continue
			}
		}
		// If several schemes share a header, the one that verifies is renewed, or else the first.
		sameHeader := slices.IndexFunc(all, func(other *renewal) bool { return other.matched.signer.Header == s.Header })
		if sameHeader >= 0 || len(v.keys) > 1 || r.compressed() || s.template.has("listed-headers") {
			_, err := s.match(&r.request, v.keys) // without a match, the first key stays
			r.verified = err == nil
		}
		if sameHeader < 0 {
			all = append(all, r)
		} else if r.verified {
			all[sameHeader] = r
		}
	}
	return all
}

// Spell returns a canonical header name in the letter case of the preset or the rules, for services that are case-sensitive.
func (p *Provider) Spell(canonical string) string {
	spelled := canonical
	for _, written := range slices.Backward(p.preset.Spellings) {
		if strings.EqualFold(written, canonical) {
			return written
		}
		start, open := strings.CutSuffix(written, "*")
		if open && spelled == canonical && len(start) <= len(canonical) && strings.EqualFold(start, canonical[:len(start)]) {
			spelled = start + canonical[len(start):]
		}
	}
	return spelled
}

func (p *Provider) owns(header string) bool {
	return (anyMatchesHeader(p.signedHeaders, header) || anyMatchesHeader(p.preset.Headers, header)) && !isReserved(header)
}

// isReserved reports whether only the relay or the connection may set a header. It is never forwarded, even if a pattern
// matches it.
func isReserved(header string) bool {
	return webhook.IsConnectionHeader(header) || strings.HasPrefix(header, "Relay-")
}
