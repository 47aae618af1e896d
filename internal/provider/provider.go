package provider

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"relay/internal/payload"
	"relay/internal/webhook"
)

// Scheme is one way in which a sender proves who it is: a [Signature], a
// [Token], or one that a single preset needs.
type Scheme interface {
	// String describes the scheme in a few words.
	String() string
	// prepare checks the scheme's settings and returns it ready for use.
	prepare() (method, error)
}

// method is a prepared Scheme.
type method interface {
	parseKey(secret string) (key, error)
	// verify returns an absentError if the sender did not use this method at all.
	verify(m *message, keys []key) error
	sign(m *message, k key) error
	// caveat says why a service behind the relay cannot repeat the check, or "".
	caveat() string
}

// absentError names what a request lacks for a scheme to be tried.
type absentError string

func (e absentError) Error() string { return "missing " + string(e) }

// check is a method with the secrets that fit it.
type check struct {
	method
	keys []key
}

// Provider is a preset with its secrets. It is safe for concurrent use.
//
// Its methods take base, the source's own path: "/hooks/NAME" or "/h/TOKEN".
// The URL that a provider signs is req.Origin + base + req.Path + "?" + req.Query.
type Provider struct {
	preset Preset
	checks []check
	// signedHeaders are those that a signature is in or covers, and
	// tokenHeaders those that hold the secret itself.
	signedHeaders, tokenHeaders []string
}

// SecretError says that one of the secrets given to [New] is unusable. It never quotes it.
type SecretError struct {
	// Index is the secret's place in the list, from 0.
	Index int
	Err   error
}

func (e *SecretError) Error() string { return "the secret " + e.Err.Error() }

// New returns a provider that accepts any of secrets, and signs with the first.
// Without secrets it verifies nothing successfully, unless preset has no schemes.
// An error is a [*SecretError], or else a fault in one of the schemes.
func New(preset Preset, secrets []webhook.Secret) (*Provider, error) {
	p := &Provider{preset: preset}
	for _, scheme := range preset.Schemes {
		prepared, err := scheme.prepare()
		if err != nil {
			return nil, err
		}
		p.checks = append(p.checks, check{method: prepared})
		switch prepared := prepared.(type) {
		case *signer:
			p.signedHeaders = append(p.signedHeaders, prepared.headers()...)
		case Token:
			p.tokenHeaders = append(p.tokenHeaders, prepared.Header)
		}
	}
	for i, secret := range secrets {
		if err := p.addSecret(string(secret)); err != nil {
			return nil, &SecretError{Index: i, Err: err}
		}
	}
	return p, nil
}

// addSecret gives secret to each check that it fits, and fails if there is none.
func (p *Provider) addSecret(secret string) error {
	if secret == "" {
		return errors.New("is empty")
	}
	var misfits []error
	for i := range p.checks {
		k, err := p.checks[i].parseKey(secret)
		if err != nil {
			misfits = append(misfits, err)
			continue
		}
		p.checks[i].keys = append(p.checks[i].keys, k)
	}
	if len(misfits) > 0 && len(misfits) == len(p.checks) {
		return misfits[0]
	}
	return nil
}

// Preset returns what p was made from.
func (p *Provider) Preset() Preset { return p.preset }

// Admit judges a request on arrival, as of req.ReceivedAt, and then removes its
// credentials. An error's text is the reason for the operator, and req.Proof is
// then set for [Provider.Readmit]. A non-nil reply says that the request is a
// handshake, and answers it. With neither, the request holds events, unless
// the store finds that another body has its req.Nonce.
func (p *Provider) Admit(req *webhook.Request, body *payload.Payload, base string) (*Reply, error) {
	reply, err := p.judge(&message{req: req, payload: body, base: base})
	removed := p.removeCredentials(req)
	if err != nil {
		req.Proof = newProof(removed)
	}
	return reply, err
}

// Readmit is Admit for a stored request that was rejected, with req.Proof
// standing in for its credentials. It leaves req.Proof as it is.
func (p *Provider) Readmit(req *webhook.Request, body *payload.Payload, base string) (*Reply, error) {
	kept, err := parseProof(req.Proof)
	if err != nil {
		return nil, err
	}
	reply, err := p.judge(&message{req: req, payload: body, base: base, proof: kept})
	p.removeCredentials(req)
	return reply, err
}

func (p *Provider) judge(m *message) (*Reply, error) {
	handshake := p.preset.Handshake
	if handshake != nil && !handshake.signed {
		if reply, err := handshake.answer(m, p); reply != nil || err != nil {
			return reply, err
		}
	}
	if err := p.verify(m); err != nil {
		return nil, err
	}
	if handshake != nil && handshake.signed {
		return handshake.answer(m, p)
	}
	return nil, nil
}

// verify tries each check, and reports the first that the sender attempted.
func (p *Provider) verify(m *message) error {
	var failure error
	var absent []string
	for _, c := range p.checks {
		err := c.verify(m, c.keys)
		if err == nil {
			return nil
		}
		if lack, ok := errors.AsType[absentError](err); !ok && failure == nil {
			failure = err
		} else if ok && !slices.Contains(absent, string(lack)) {
			absent = append(absent, string(lack))
		}
	}
	if failure != nil || len(absent) == 0 {
		return failure
	}
	return absentError(strings.Join(absent, " or "))
}

// Reply returns the answer to a request whose events are stored, or nil for the relay's own.
func (p *Provider) Reply(req *webhook.Request, body *payload.Payload) *Reply {
	reply := p.preset.Reply
	if reply != nil && reply.instead != nil {
		if other := reply.instead(&message{req: req, payload: body}); other != nil {
			return other
		}
	}
	return reply
}

// Caveat says why a service behind the relay could not check the provider's
// signature or token on an unchanged body. It is "" if the service can. A split
// or a transform, which always loses the signature, is for the caller to report.
func (p *Provider) Caveat() string {
	for _, c := range p.checks {
		// Later schemes are variants that matter only if the first has no key.
		if len(c.keys) > 0 {
			return c.caveat()
		}
	}
	if len(p.checks) > 0 {
		return p.checks[0].caveat()
	}
	return ""
}

// SignsURL reports whether verifying needs the URL at which the provider reaches the relay.
func (p *Provider) SignsURL() bool {
	return slices.ContainsFunc(p.checks, func(c check) bool {
		s, ok := c.method.(*signer)
		return ok && s.text.coversURL()
	})
}

func wrongSecret(what string, keys []key) error {
	if len(keys) == 0 {
		return fmt.Errorf("wrong secret: the source has none that can check %s", what)
	}
	return fmt.Errorf("wrong secret: %s matches none of the source's secrets", what)
}
