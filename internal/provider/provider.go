package provider

import (
	"errors"
	"regexp"
	"slices"

	"relay/internal/payload"
	"relay/internal/webhook"
)

// Scheme is one way in which a sender proves who it is: a [Signature], a [Token], a [JWT], or [EachItem] with one of those.
type Scheme interface {
	// String describes the scheme in a few words.
	String() string
	// prepare validates the scheme's settings, records in p what it needs from the source, and returns it ready for use.
	prepare(p *Provider) (verifier, error)
}

// verifier is a prepared Scheme. It can also sign, as the provider would.
type verifier interface {
	parseKey(secret string) (key, error)
	// verify returns an absentError if the sender did not use this scheme at all.
	verify(r *request, keys []key) error
	// sign uses k, or r.identity if signing takes a private key.
	sign(r *request, k key) error
	// caveat says why a service behind the relay cannot verify the request again, or is "".
	caveat() string
	// needsSecret is false if the key is fetched. A public key in the rules counts as a secret.
	needsSecret() bool
}

// absentError names the header or field whose absence shows that a request does not use a scheme.
type absentError string

func (e absentError) Error() string { return "missing " + string(e) }

// ErrUnavailable is wrapped in the error for a request that cannot be verified or answered now, because a call to the
// provider failed. The sender should try again.
var ErrUnavailable = errors.New("cannot reach the provider")

// keyedVerifier is a verifier with those of the source's secrets that it can use.
type keyedVerifier struct {
	verifier
	keys []key
}

// Provider is a preset with its secrets. It is safe for concurrent use.
//
// Its methods take base, the source's own path: "/hooks/NAME" or "/h/TOKEN".
// The URL that a provider signs is req.Origin + base + req.Path + "?" + req.Query.
type Provider struct {
	preset    Preset
	secrets   []webhook.Secret
	verifiers []keyedVerifier
	needs     Needs
	// signedHeaders are the headers that carry a signature, or that one covers.
	signedHeaders []string
	// credentials are the places that hold the secret itself, or a token that could be used again.
	credentials []Place
	signsURL    bool

	challenges *challenges
	handovers  handovers
}

// Needs says what a source has to give its preset.
type Needs struct {
	Secret bool `json:"secret"`
	// Handover says that the provider sends the secret in a handshake, so that a source starts without one.
	Handover bool `json:"handover,omitempty"`
	// Token says that the URL must hold a token, because the provider does not sign, or its signature is not enough.
	Token       bool `json:"token,omitempty"`
	VerifyToken bool `json:"verify_token,omitempty"`
	Topics      bool `json:"topics,omitempty"`
	// Params names the parameters that the schemes use.
	Params []string `json:"params,omitempty"`
	// Timed says that a timestamp is signed, so that the source may set a tolerance.
	Timed bool `json:"-"`
}

// SecretError says that one of the secrets given to [New] is unusable. It never quotes the secret.
type SecretError struct {
	// Index is the secret's place in the list, from 0.
	Index int
	Err   error
}

func (e *SecretError) Error() string { return "the secret " + e.Err.Error() }

// New returns a provider that accepts any of secrets, and signs with the first. A scheme that lacks what it [Needs] rejects
// every request. An error is a [*SecretError], or else a mistake in one of the schemes.
func New(preset Preset, secrets []webhook.Secret) (*Provider, error) {
	p := &Provider{preset: preset, secrets: secrets}
	for _, scheme := range preset.Schemes {
		prepared, err := scheme.prepare(p)
		if err != nil {
			return nil, err
		}
		p.verifiers = append(p.verifiers, keyedVerifier{verifier: prepared})
		p.needs.Secret = p.needs.Secret || prepared.needsSecret()
	}
	p.needs.Token = preset.NeedsToken || len(preset.Schemes) == 0
	for _, handshake := range preset.Handshakes {
		p.needs.Handover = p.needs.Handover || handshake.Secret != nil
		if handshake.Token.given() {
			p.needs.VerifyToken, p.credentials = true, append(p.credentials, handshake.Token)
		}
	}
	for i, secret := range secrets {
		if err := p.addSecret(string(secret)); err != nil {
			return nil, &SecretError{Index: i, Err: err}
		}
	}
	return p, nil
}

// addSecret gives secret to each verifier that can use it, and fails if none can.
func (p *Provider) addSecret(secret string) error {
	if secret == "" {
		return errors.New("is empty")
	}
	fits := map[int]key{}
	var firstErr error
	var public bool
	for i, v := range p.verifiers {
		if k, err := v.parseKey(secret); err == nil {
			fits[i], public = k, public || k.isPublic()
		} else if firstErr == nil {
			firstErr = err
		}
	}
	if len(fits) == 0 {
		return firstErr
	}
	for i, k := range fits {
		// A public key must never serve as a shared secret: anyone could sign with it.
		if k.isPublic() == public {
			k.secret = secret
			p.verifiers[i].keys = append(p.verifiers[i].keys, k)
		}
	}
	return nil
}

var paramReference = regexp.MustCompile(`\{param:([\w-]+)\}`)

// expandParams replaces each {param:NAME} that has a value, and adds every NAME to the provider's needs.
func (p *Provider) expandParams(text string) string {
	return paramReference.ReplaceAllStringFunc(text, func(reference string) string {
		name := paramReference.FindStringSubmatch(reference)[1]
		if !slices.Contains(p.needs.Params, name) {
			p.needs.Params = append(p.needs.Params, name)
		}
		if value, ok := p.preset.Params[name]; ok {
			return value
		}
		return reference
	})
}

// Preset returns what p was made from.
func (p *Provider) Preset() Preset { return p.preset }

// Needs returns what the schemes and handshakes of p take from its source.
func (p *Provider) Needs() Needs { return p.needs }

// TokenHeaders names the headers in which a sender presents the secret itself.
func (p *Provider) TokenHeaders() (names []string) {
	for _, place := range p.credentials {
		if place.Header != "" {
			names = append(names, place.Header)
		}
	}
	return names
}

// Reply returns the answer to a request whose events are stored, or nil if the relay's default will do.
func (p *Provider) Reply(req *webhook.Request, body *payload.Payload) *Reply {
	for i := range p.preset.Replies {
		if reply := &p.preset.Replies[i]; reply.When == nil || reply.When(req, body) {
			return reply
		}
	}
	return nil
}

// WantsNoBody reports whether all of the preset's replies are empty. Refusals must then be empty too, as Xero demands.
func (p *Provider) WantsNoBody() bool {
	return len(p.preset.Replies) > 0 && !slices.ContainsFunc(p.preset.Replies, func(reply Reply) bool { return reply.Body != "" })
}

// Caveat says why a service behind the relay could not verify the provider's signature or token on an unchanged body. It is
// "" if the service can. The caller reports a split or a transform, which always loses the signature.
func (p *Provider) Caveat() string {
	// The first scheme that has a key is the one in use.
	if v := p.firstKeyed(); v != nil {
		return v.caveat()
	}
	if len(p.verifiers) > 0 {
		return p.verifiers[0].caveat()
	}
	return ""
}

func (p *Provider) firstKeyed() *keyedVerifier {
	for i := range p.verifiers {
		if len(p.verifiers[i].keys) > 0 {
			return &p.verifiers[i]
		}
	}
	return nil
}

// SignsURL reports whether verifying needs the URL at which the provider reaches the relay.
func (p *Provider) SignsURL() bool { return p.signsURL }
