package provider

import (
	"crypto/hmac"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strings"
)

// maxProofs limits how many credentials of one request are hashed and kept.
const maxProofs = 32

// proof holds salted hashes of a rejected request's credentials. A replay can compare them with a corrected secret, but a
// reader of the database cannot present them.
type proof struct {
	Salt   string            `json:"salt"`
	Hashes map[string][]byte `json:"hashes,omitempty"`
	// RemovedQuery keeps req.RemovedQuery, which is not stored anywhere else.
	RemovedQuery []byte `json:"removed_query,omitempty"`
}

func newProof(removed []credential, removedQuery []byte) []byte {
	p := proof{Salt: rand.Text(), Hashes: map[string][]byte{}, RemovedQuery: removedQuery}
	for _, c := range removed {
		if !p.has(c.name) && len(p.Hashes) < maxProofs {
			p.Hashes[c.name] = p.hash(c)
		}
	}
	encoded, _ := json.Marshal(p) // strings and bytes always encode
	return encoded
}

func parseProof(encoded []byte) (*proof, error) {
	var p proof
	if err := json.Unmarshal(encoded, &p); err != nil {
		return nil, errors.New("the request was not rejected for its signature or token")
	}
	return &p, nil
}

func (p *proof) has(name string) bool { return p != nil && p.Hashes[name] != nil }

func (p *proof) hash(c credential) []byte {
	// In an Authorization header, the first word's case and the spacing mean nothing.
	if kind, rest, ok := strings.Cut(c.value, " "); ok && c.name == "Authorization" {
		c.value = strings.ToLower(kind) + " " + strings.TrimSpace(rest)
	}
	return hmacSHA256.sum(key{bytes: []byte(p.Salt)}, []byte(c.value))
}

// presents reports whether the offered credential is want, or was before it was removed. Comparing hashes keeps the timing
// from revealing even the length of want.
func (r *request) presents(offered credential, want string) bool {
	wanted := credential{offered.name, want}
	if r.proof.has(offered.name) {
		return hmac.Equal(r.proof.Hashes[offered.name], r.proof.hash(wanted))
	}
	var unsalted proof
	return hmac.Equal(unsalted.hash(offered), unsalted.hash(wanted))
}
