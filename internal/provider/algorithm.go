package provider

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/rsa"
	_ "crypto/sha1" // for crypto.SHA1
	_ "crypto/sha256"
	_ "crypto/sha512"
	"hash"
	"math/big"
	"strings"
)

// Algorithm names how a [Signature] is made. A hash's name alone, such as "sha256", means an HMAC. It may also follow
// "hash-", "ecdsa-", "rsa-" or "rsa-pss-". "ed25519" names no hash.
type Algorithm string

// The algorithms that Go code refers to. Presets name the others.
const (
	SHA256  Algorithm = "sha256"
	SHA512  Algorithm = "sha512"
	Ed25519 Algorithm = "ed25519"
)

// family is an algorithm without its hash.
type family string

const (
	familyHMAC    family = ""
	familyHash    family = "hash"
	familyEd25519 family = "ed25519"
	familyECDSA   family = "ecdsa"
	familyRSA     family = "rsa"
	familyPSS     family = "rsa-pss"
)

var hashes = map[string]crypto.Hash{"sha1": crypto.SHA1, "sha256": crypto.SHA256, "sha384": crypto.SHA384, "sha512": crypto.SHA512}

// algorithm is a parsed Algorithm. Ed25519 has no hash.
type algorithm struct {
	family family
	hash   crypto.Hash
}

func (a Algorithm) parse() (algorithm, bool) {
	if a == Ed25519 {
		return algorithm{family: familyEd25519}, true
	}
	dash := strings.LastIndex(string(a), "-")
	parsed := algorithm{family(a[:max(dash, 0)]), hashes[string(a[dash+1:])]}
	switch parsed.family {
	case familyHMAC, familyHash, familyECDSA, familyRSA, familyPSS:
		return parsed, parsed.hash != 0
	}
	return parsed, false
}

func (a Algorithm) title() string {
	switch parsed, _ := a.parse(); parsed.family {
	case familyHMAC:
		return "HMAC-" + strings.ToUpper(string(a))
	case familyHash:
		return "a hash with the secret, by " + parsed.hash.String() + ","
	case familyEd25519:
		return "Ed25519"
	}
	return strings.ToUpper(string(a))
}

// asymmetric reports whether the algorithm uses a key pair. The relay has only the public key, and so cannot sign.
func (a algorithm) asymmetric() bool { return a.family != familyHMAC && a.family != familyHash }

// acceptsKey reports whether a public key is of the algorithm's kind.
func (a algorithm) acceptsKey(public crypto.PublicKey) bool {
	switch public.(type) {
	case ed25519.PublicKey:
		return a.family == familyEd25519
	case *ecdsa.PublicKey:
		return a.family == familyECDSA
	case *rsa.PublicKey:
		return a.family == familyRSA || a.family == familyPSS
	}
	return false
}

// sum returns the HMAC or the hash of the pieces. Ed25519 hashes by itself, so for it the pieces are only joined.
func (a algorithm) sum(k key, pieces ...[]byte) []byte {
	var h hash.Hash
	switch a.family {
	case familyEd25519:
		return bytes.Join(pieces, nil)
	case familyHMAC:
		h = hmac.New(a.hash.New, k.bytes)
	default:
		h = a.hash.New()
	}
	for _, piece := range pieces {
		h.Write(piece)
	}
	return h.Sum(nil)
}

// verifies reports whether signature is valid for sum and k.
func (a algorithm) verifies(k key, sum, signature []byte) bool {
	switch public := k.public.(type) {
	case ed25519.PublicKey:
		return ed25519.Verify(public, sum, signature)
	case *ecdsa.PublicKey:
		// Senders write r and s in ASN.1, or concatenate them.
		if half := (public.Params().BitSize + 7) / 8; len(signature) == 2*half &&
			ecdsa.Verify(public, sum, new(big.Int).SetBytes(signature[:half]), new(big.Int).SetBytes(signature[half:])) {
			return true
		}
		return ecdsa.VerifyASN1(public, sum, signature)
	case *rsa.PublicKey:
		if a.family == familyPSS {
			return rsa.VerifyPSS(public, a.hash, sum, signature, nil) == nil
		}
		return rsa.VerifyPKCS1v15(public, a.hash, sum, signature) == nil
	}
	return !a.asymmetric() && hmac.Equal(signature, sum)
}

// signWithPrivateKey signs sum with an asymmetric algorithm.
func (a algorithm) signWithPrivateKey(private crypto.Signer, sum []byte) ([]byte, error) {
	if a.family == familyPSS {
		return private.Sign(rand.Reader, sum, &rsa.PSSOptions{Hash: a.hash, SaltLength: rsa.PSSSaltLengthEqualsHash})
	}
	return private.Sign(rand.Reader, sum, a.hash)
}

var hmacSHA256 = algorithm{familyHMAC, crypto.SHA256}
