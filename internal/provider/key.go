package provider

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"hash"
	"html"
	"strings"
)

// Algorithm names how a [Signature] is made.
type Algorithm string

// The HMACs, by the names that a rules file gives them.
const (
	SHA1   Algorithm = "sha1"
	SHA256 Algorithm = "sha256"
	SHA384 Algorithm = "sha384"
	SHA512 Algorithm = "sha512"
)

// With these the relay holds only the public key, so it cannot sign.
const (
	publicEd25519 Algorithm = "Ed25519"
	publicECDSA   Algorithm = "ECDSA P-256"
)

var hashes = map[Algorithm]func() hash.Hash{
	SHA1: sha1.New, SHA256: sha256.New, SHA384: sha512.New384, SHA512: sha512.New,
}

func (a Algorithm) public() bool { return a == publicEd25519 || a == publicECDSA }

// Encoding names how bytes are written as text.
type Encoding string

// The encodings. Hex is read in either case, and Base64 in either alphabet, padded or not.
const (
	Hex    Encoding = "hex"
	Base64 Encoding = "base64"
)

func (e Encoding) encode(data []byte) string {
	if e == Base64 {
		return base64.StdEncoding.EncodeToString(data)
	}
	return hex.EncodeToString(data)
}

func (e Encoding) decode(text string) ([]byte, error) {
	if e != Base64 {
		return hex.DecodeString(text)
	}
	alphabet := base64.RawStdEncoding
	if strings.ContainsAny(text, "-_") {
		alphabet = base64.RawURLEncoding
	}
	return alphabet.DecodeString(strings.TrimRight(text, "="))
}

// key is a secret in the form that its scheme uses.
type key struct {
	bytes []byte
	curve *ecdsa.PublicKey
}

// keyFormat reads a secret. Its error completes "the secret ...", and never quotes it.
type keyFormat func(secret string) (key, error)

func plainKey(secret string) (key, error) { return key{bytes: []byte(secret)}, nil }

// unescapedKey undoes HTML escapes, as WooCommerce does before it signs.
func unescapedKey(secret string) (key, error) {
	for _, escape := range []string{"&lt;", "&gt;", "&quot;", "&#039;", "&#39;", "&#x27;", "&amp;"} {
		secret = strings.ReplaceAll(secret, escape, html.UnescapeString(escape))
	}
	return plainKey(secret)
}

func hexKey(secret string) (key, error) {
	decoded, err := hex.DecodeString(secret)
	if err != nil {
		return key{}, errors.New("is not hex: it must be pairs of 0-9 and A-F")
	}
	return key{bytes: decoded}, nil
}

func whsecKey(secret string) (key, error) {
	decoded, err := Base64.decode(strings.TrimPrefix(secret, "whsec_"))
	// A public key must never serve as an HMAC key: anyone could sign with it.
	if err != nil || len(decoded) == 0 || strings.HasPrefix(secret, "whpk_") {
		return key{}, errors.New("is not whsec_ followed by base64, nor whpk_ followed by a public key")
	}
	return key{bytes: decoded}, nil
}

func prefixedWhsecKey(secret string) (key, error) {
	if !strings.HasPrefix(secret, "whsec_") {
		return key{}, errors.New("does not start with whsec_")
	}
	return whsecKey(secret)
}

func whpkKey(secret string) (key, error) {
	text, prefixed := strings.CutPrefix(secret, "whpk_")
	decoded, err := Base64.decode(text)
	if !prefixed || err != nil || len(decoded) != ed25519.PublicKeySize {
		return key{}, errors.New("is not whpk_ followed by an Ed25519 public key in base64")
	}
	return key{bytes: decoded}, nil
}

func hexEd25519Key(secret string) (key, error) {
	k, err := hexKey(secret)
	if err != nil || len(k.bytes) != ed25519.PublicKeySize {
		return key{}, errors.New("is not an Ed25519 public key: it must be 64 hex digits")
	}
	return k, nil
}

func ecdsaKey(secret string) (key, error) {
	der, _ := Base64.decode(secret) // what fails to decode fails to parse
	if block, _ := pem.Decode([]byte(secret)); block != nil {
		der = block.Bytes
	}
	parsed, _ := x509.ParsePKIXPublicKey(der)
	curve, ok := parsed.(*ecdsa.PublicKey)
	if !ok {
		return key{}, errors.New("is not an ECDSA public key in base64 or PEM")
	}
	return key{curve: curve}, nil
}

// mac returns the HMAC of the pieces, joined.
func (a Algorithm) mac(k key, pieces ...[]byte) []byte {
	return digest(hmac.New(hashes[a], k.bytes), pieces)
}

func digest(h hash.Hash, pieces [][]byte) []byte {
	for _, piece := range pieces {
		h.Write(piece)
	}
	return h.Sum(nil)
}
