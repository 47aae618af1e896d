package provider

import (
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"html"
	"strings"
)

// key is a secret in the form that its scheme uses.
type key struct {
	// secret is the text that it was read from.
	secret string
	bytes  []byte
	public crypto.PublicKey
	// roots are the root certificates that a token's certificate chain must end in.
	roots *x509.CertPool
}

func (k key) isPublic() bool { return k.public != nil || k.roots != nil }

// KeyFormat names how a shared secret becomes a key.
type KeyFormat string

// The formats of a key. The default is the secret's own bytes.
const (
	KeyText   KeyFormat = "text"
	KeyBase64 KeyFormat = "base64"
	KeyHex    KeyFormat = "hex"
	// KeyWhsec is base64 after an optional whsec_, as in Standard Webhooks.
	KeyWhsec KeyFormat = "whsec"
	// KeyHTML undoes HTML's escapes, as WooCommerce does before it signs.
	KeyHTML KeyFormat = "html"
)

// parse turns a secret into a key. Its error is worded to follow "the secret", and never quotes the secret.
func (f KeyFormat) parse(secret string) (key, error) {
	decoded, err, problem := []byte(secret), error(nil), "is empty"
	switch f {
	case KeyBase64:
		decoded, err = Base64.decode(secret)
		problem = "is not base64"
	case KeyHex:
		decoded, err = Hex.decode(secret)
		problem = "is not hex: it must be pairs of 0-9 and A-F"
	case KeyWhsec:
		if decoded, err = Base64.decode(strings.TrimPrefix(secret, "whsec_")); strings.HasPrefix(secret, "whpk_") {
			decoded = nil // a public key must never be used as a shared secret, even if it is malformed
		}
		problem = "is not whsec_ followed by base64, nor whpk_ followed by a public key"
	case KeyHTML:
		for _, escape := range []string{"&lt;", "&gt;", "&quot;", "&#039;", "&#39;", "&#x27;", "&amp;"} {
			secret = strings.ReplaceAll(secret, escape, html.UnescapeString(escape))
		}
		decoded = []byte(secret)
	}
	if err != nil || len(decoded) == 0 {
		return key{}, errors.New(problem)
	}
	return key{bytes: decoded}, nil
}

// parsePublicKey reads a key for the algorithm.
func (a algorithm) parsePublicKey(secret string) (key, error) {
	if public := parsePKIX(secret); a.acceptsKey(public) {
		return key{public: public}, nil
	}
	if a.family != familyEd25519 {
		kind, _, _ := strings.Cut(strings.ToUpper(string(a.family)), "-")
		return key{}, fmt.Errorf("is not an %s public key in base64 or PEM", kind)
	}
	if public := parseRawEd25519(secret); public != nil {
		return key{public: public}, nil
	}
	return key{}, errors.New("is not an Ed25519 public key: it must be 64 hex digits, base64 or PEM")
}

// parseRawEd25519 reads the 32 bytes of a key in hex or base64, and returns nil for anything else.
func parseRawEd25519(secret string) ed25519.PublicKey {
	for _, encoding := range []Encoding{Hex, Base64} {
		if raw, err := encoding.decode(secret); err == nil && len(raw) == ed25519.PublicKeySize {
			return raw
		}
	}
	return nil
}

// parsePKIX reads a public key or a certificate in PEM or base64, and returns nil if secret is neither.
func parsePKIX(secret string) crypto.PublicKey {
	der := parseDER(secret)
	if public, err := x509.ParsePKIXPublicKey(der); err == nil {
		return public
	}
	if public, err := x509.ParsePKCS1PublicKey(der); err == nil {
		return public
	}
	if certificate, err := x509.ParseCertificate(der); err == nil {
		return certificate.PublicKey
	}
	return nil
}

// parseDER decodes PEM or bare base64. It reports no error, since the caller then fails to parse the result.
func parseDER(secret string) []byte {
	// An env file holds the line breaks of PEM as \n.
	if block, _ := pem.Decode([]byte(strings.ReplaceAll(secret, `\n`, "\n"))); block != nil {
		return block.Bytes
	}
	der, _ := Base64.decode(secret)
	return der
}
