package provider

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"relay/internal/payload"
	"relay/internal/webhook"
)

// Forward returns the provider's own headers for an attempt that sends req's
// body unchanged, with that method, to the URL target, at the time now. An HMAC
// that covers a timestamp, the method or the URL is made afresh, with the secret
// that matched, or else the first. The values are shared with req, which is not changed.
func (p *Provider) Forward(req *webhook.Request, base, method, target string, now time.Time) http.Header {
	own := make(http.Header, len(req.Header))
	for name, values := range req.Header {
		if p.owns(name) {
			own[name] = values
		}
	}
	for _, c := range p.checks {
		s, ok := c.method.(*signer)
		if !ok || !s.perishable() || len(c.keys) == 0 || len(req.Header[s.Header]) == 0 {
			continue
		}
		m := &message{req: req, base: base, matched: c.keys[0]}
		if m.compressed() || s.text.has("field") {
			var err error
			if m.payload, err = payload.Of(req); err != nil {
				continue
			}
		}
		if len(c.keys) > 1 || m.compressed() {
			_, _ = s.match(m, c.keys) // without a match, the first key stays
		}
		m.target = target
		m.req = &webhook.Request{Method: method, Query: req.Query, Header: own, Body: req.Body, ReceivedAt: now}
		s.signHeaders(m, m.matched)
	}
	return own
}

func (p *Provider) owns(header string) bool {
	return slices.Contains(p.signedHeaders, header) || slices.ContainsFunc(p.preset.Headers, func(pattern string) bool {
		start, open := strings.CutSuffix(pattern, "*")
		return header == pattern || open && strings.HasPrefix(header, start)
	})
}
