package provider

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"golang.org/x/net/http/httpguts"

	"relay/internal/payload"
)

// MaxHandshakeBody limits the body of an unsigned handshake, which anyone can make the relay read and store.
const MaxHandshakeBody = 64 << 10

// Handshake is a request by which a provider tests the URL. The relay answers it itself, and makes no event.
type Handshake struct {
	// About says how the request looks.
	About string
	When  Condition
	// Unsigned says that it is answered even if it cannot be verified.
	Unsigned bool
	// Token, if given, must hold [Preset.VerifyToken].
	Token Place

	// Status defaults to 200.
	Status int
	// Reply gives the answer's body, and Headers its headers. Both may be nil.
	Reply   Formula
	Headers map[string]Formula
	// Sign, if set, gives a text to sign. Reply and Headers get its HMAC as their signature argument.
	Sign Formula

	// Secret, if set, gives a secret that the provider hands over.
	Secret Formula
	// Visit, if set, gives a URL to call before answering, on a host of the scheme's [Certificate].
	Visit Formula
}

// answerHandshake answers r, or returns nil, nil if it is not a handshake.
func (p *Provider) answerHandshake(r *request, verified bool) (*Reply, error) {
	if len(p.preset.Handshakes) == 0 {
		return nil, nil
	}
	if verified {
		r.payload.Unwrap(p.preset.Unwrap)
	} else if r.compressed() || len(r.req.Body) > MaxHandshakeBody {
		// An unverified body that is large or compressed is not worth reading, so it counts as empty.
		r.payload = payload.Deferred(r.req.Header, func() []byte { return nil })
	}
	for i := range p.preset.Handshakes {
		if h := &p.preset.Handshakes[i]; (verified || h.Unsigned) && h.When(r.req, r.payload) {
			return p.answer(h, r, verified)
		}
	}
	return nil, nil
}

func (p *Provider) answer(h *Handshake, r *request, verified bool) (*Reply, error) {
	if h.Token.given() {
		if p.preset.VerifyToken == "" {
			return nil, errors.New("the handshake needs a verify_token on the source")
		}
		if !r.presents(r.credential(h.Token), string(p.preset.VerifyToken)) {
			return nil, fmt.Errorf("wrong verify token: %s is not the source's verify_token", h.Token)
		}
	}
	reply, err := h.reply(r)
	switch {
	case h.Secret != nil:
		err = cmp.Or(p.takeSecret(h, r, verified), err)
	case h.Visit != nil && err == nil:
		err = h.visit(r)
	}
	if err != nil {
		return nil, err
	}
	return reply, nil
}

func (h *Handshake) reply(r *request) (*Reply, error) {
	signature, err := h.signature(r)
	if err != nil {
		return nil, err
	}
	reply := &Reply{Status: cmp.Or(h.Status, http.StatusOK), Header: http.Header{}}
	if h.Reply != nil {
		output, err := h.Reply(r.req, r.payload, signature)
		if err != nil {
			return nil, fmt.Errorf("handshake: reply: %w", err)
		}
		// The reply may echo the request, so a browser must not treat it as HTML.
		reply.Body, reply.Header = output.Text, http.Header{"Content-Type": {"text/plain; charset=utf-8"}, "X-Content-Type-Options": {"nosniff"}}
		if output.IsJSON {
			reply.Header.Set("Content-Type", "application/json")
		}
	}
	for name, formula := range h.Headers {
		output, err := formula(r.req, r.payload, signature)
		if err == nil && !httpguts.ValidHeaderFieldValue(output.Text) {
			err = errors.New("gave a line break or another control character")
		}
		if err != nil {
			return nil, fmt.Errorf("handshake: header %s: %w", name, err)
		}
		reply.Header.Set(name, output.Text)
	}
	return reply, nil
}

// signature signs only for a request whose own HMAC is valid. Otherwise anyone could have the relay sign a text.
func (h *Handshake) signature(r *request) (string, error) {
	if h.Sign == nil {
		return "", nil
	}
	s := r.matched.signer
	if s == nil || s.algorithm.family != familyHMAC {
		return "", errors.New("the handshake's reply is signed, so it needs the source's secret and a request that is signed with it")
	}
	output, err := h.Sign(r.req, r.payload, "")
	if err != nil {
		return "", fmt.Errorf("handshake: sign: %w", err)
	}
	return s.Encoding.encode(s.algorithm.sum(r.matched.key, []byte(output.Text))), nil
}

func (h *Handshake) visit(r *request) error {
	s := r.matched.signer
	switch {
	case r.proof != nil:
		return nil // a replayed request must not confirm a subscription
	case s == nil || s.certificates == nil:
		return errors.New("the handshake calls a URL, so it needs a request that a fetched certificate has verified")
	}
	output, err := h.Visit(r.req, r.payload, "")
	if err != nil {
		return fmt.Errorf("handshake: visit: %w", err)
	}
	return s.certificates.visit(output.Text)
}
