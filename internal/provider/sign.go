package provider

import (
	"crypto"
	"errors"
	"strings"

	"github.com/google/uuid"

	"relay/internal/payload"
	"relay/internal/webhook"
)

// ErrPrivateKey says that signing needs an [Identity].
var ErrPrivateKey = errors.New("only the provider can sign: the source has only its public key")

// Identity is a sender's private key, with what a verifier needs to find the public key.
type Identity struct {
	Key                   crypto.Signer
	KeyID, CertificateURL string
	// Chain has certificates in DER, starting with the one for Key.
	Chain [][]byte
}

// Sign makes req a request as the provider would send it at req.ReceivedAt,
// with the first secret. It sets headers, and changes the query or the body
// where the provider keeps its signature there. A signed header that req lacks gets a random value.
func (p *Provider) Sign(req *webhook.Request, base string) error {
	return p.SignAs(Identity{}, req, base)
}

// SignAs is [Provider.Sign] for whoever has the private key, as in a test.
func (p *Provider) SignAs(identity Identity, req *webhook.Request, base string) error {
	return p.sign(&request{req: req, base: base, identity: identity, id: uuid.NewString()})
}

// SignOutgoing is [Provider.Sign] for a request that the relay sends to target, whose query is
// req.Query. A header that the signature covers and req lacks, such as Webhook-Id, gets id.
// It may replace req.Query and req.Body, but never writes to the bytes of the body.
func (p *Provider) SignOutgoing(req *webhook.Request, target, id string) error {
	req.Origin, _, _ = strings.Cut(target, "?")
	req.Path = ""
	return p.sign(&request{req: req, id: id})
}

func (p *Provider) sign(r *request) (err error) {
	if r.payload, err = payload.Of(r.req); err != nil || len(p.verifiers) == 0 {
		return err
	}
	err = errNoSecret
	for _, v := range p.verifiers {
		var k key
		if len(v.keys) > 0 {
			k = v.keys[0]
		} else if v.needsSecret() {
			continue
		}
		// If this scheme does not apply to the body, the next one is tried.
		err = v.sign(r, k)
		if _, absent := errors.AsType[absentError](err); !absent {
			break
		}
	}
	return err
}

var errNoSecret = errors.New("there is no secret to sign with")

// CanSign says why [Provider.Sign] must fail for every request, or is nil.
func (p *Provider) CanSign() error {
	v := p.firstKeyed()
	switch {
	case v == nil && (p.needs.Secret || len(p.verifiers) == 0):
		return errNoSecret
	case v == nil || v.keys[0].isPublic():
		return ErrPrivateKey
	}
	if token, ok := v.verifier.(*jwtVerifier); ok && token.keys != nil {
		return ErrPrivateKey
	}
	return nil
}
