package provider

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"relay/internal/payload"
	"relay/internal/webhook"
)

// Admit verifies a request as of req.ReceivedAt, and then removes its credentials.
//
// An error rejects the request. Its text is the reason for the operator, and req.Proof is set for [Provider.Readmit]. A
// non-nil reply is the answer to a handshake. With neither, the request holds events, although the store still rejects it if
// its req.Nonce came before with another body.
//
// Admit may wait for a key to be fetched, and fails with [ErrUnavailable] if that does not work.
func (p *Provider) Admit(req *webhook.Request, body *payload.Payload, base string) (*Reply, error) {
	reply, err := p.authenticate(&request{req: req, payload: body, base: base})
	removed := p.removeCredentials(req, base)
	if err != nil {
		req.Proof = newProof(removed, req.RemovedQuery)
	} else if reply == nil {
		p.challenges.answered()
	}
	return reply, err
}

// Readmit is [Provider.Admit] for a stored request that was rejected. The hashes in req.Proof take the place of its removed
// credentials, and are not changed.
func (p *Provider) Readmit(req *webhook.Request, body *payload.Payload, base string) (*Reply, error) {
	kept, err := parseProof(req.Proof)
	if err != nil {
		return nil, err
	}
	reply, err := p.authenticate(&request{req: req, payload: body, base: base, proof: kept})
	p.removeCredentials(req, base)
	req.RemovedQuery = kept.RemovedQuery
	return reply, err
}

func (p *Provider) authenticate(r *request) (*Reply, error) {
	rejection := p.verify(r)
	if reply, err := p.answerHandshake(r, rejection == nil); reply != nil || err != nil {
		return reply, err
	}
	return nil, rejection
}

// verify succeeds if any scheme does. Otherwise it returns the error of the first scheme that the sender used, but prefers
// [ErrUnavailable], since a retry may then succeed.
func (p *Provider) verify(r *request) error {
	var failure error
	var absent []string
	for _, v := range p.verifiers {
		err := v.verify(r, v.keys)
		if err == nil {
			return nil
		}
		r.matched = match{}
		switch place, unused := errors.AsType[absentError](err); {
		case unused && !slices.Contains(absent, string(place)):
			absent = append(absent, string(place))
		case !unused && (failure == nil || errors.Is(err, ErrUnavailable)):
			failure = err
		}
	}
	if failure != nil || len(absent) == 0 {
		return failure
	}
	return absentError(strings.Join(absent, " or "))
}

func wrongSecret(what string, keys []key) error {
	if len(keys) == 0 {
		return fmt.Errorf("wrong secret: the source has none that can check %s", what)
	}
	return fmt.Errorf("wrong secret: %s matches none of the source's secrets", what)
}
