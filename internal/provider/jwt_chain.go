package provider

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	lru "github.com/hashicorp/golang-lru/v2"

	"relay/internal/webhook"
)

// chainKeys takes the key from a token's x5c certificate chain, which must end in a root that is one of the source's
// secrets.
type chainKeys struct {
	extensions []string
	verified   *lru.Cache[string, fetchedKey]
}

func (*chainKeys) parseKey(secret string) (key, error) {
	root, err := x509.ParseCertificate(parseDER(secret))
	if err != nil {
		return key{}, errors.New("is not a root certificate in base64 or PEM")
	}
	roots := x509.NewCertPool()
	roots.AddCert(root)
	return key{roots: roots}, nil
}

func (c *chainKeys) find(token *jwt.Token, own []key, req *webhook.Request) ([]jwt.VerificationKey, error) {
	const longestChain, longestCertificate = 4, 8 << 10
	list, _ := token.Header["x5c"].([]any)
	texts := make([]string, len(list))
	for i, entry := range list {
		texts[i] = scalarText(entry)
	}
	name := strings.Join(texts, " ")
	if len(texts) == 0 || len(texts) > longestChain || len(name) > longestChain*longestCertificate {
		return nil, fmt.Errorf("malformed token: want 1 to %d certificates in x5c", longestChain)
	}
	k, ok := c.verified.Get(name)
	if !ok || !k.validAt(req.ReceivedAt) {
		var err error
		if k, err = c.verifyChain(texts, own, req.ReceivedAt); err != nil {
			return nil, fmt.Errorf("wrong certificate: %w", err)
		}
		c.verified.Add(name, k)
	}
	return []jwt.VerificationKey{k.public}, nil
}

// verifyChain returns the first certificate's key, which is valid until any certificate of the chain expires.
func (c *chainKeys) verifyChain(texts []string, own []key, at time.Time) (fetchedKey, error) {
	options := x509.VerifyOptions{Intermediates: x509.NewCertPool(), CurrentTime: at, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}
	var leaf *x509.Certificate
	for _, text := range slices.Backward(texts) {
		var err error
		if leaf, err = x509.ParseCertificate(parseDER(text)); err != nil {
			return fetchedKey{}, errors.New("x5c holds something else")
		}
		options.Intermediates.AddCert(leaf)
	}
	for _, k := range own {
		options.Roots = k.roots
		chains, _ := leaf.Verify(options) // without a chain, the next root is tried
		if i := slices.IndexFunc(chains, c.hasExtensions); i >= 0 {
			verified := fetchedKey{public: leaf.PublicKey, notBefore: leaf.NotBefore, notAfter: leaf.NotAfter}
			for _, certificate := range chains[i] {
				if certificate.NotAfter.Before(verified.notAfter) {
					verified.notAfter = certificate.NotAfter
				}
			}
			return verified, nil
		}
	}
	return fetchedKey{}, errors.New("the token's certificates have expired, do not lead to the source's root, or were issued for another purpose")
}

// hasExtensions reports whether each certificate has its required extension. The root alone is not enough: Apple's also
// issues certificates to every developer.
func (c *chainKeys) hasExtensions(chain []*x509.Certificate) bool {
	for i, oid := range c.extensions {
		if i >= len(chain) || !slices.ContainsFunc(chain[i].Extensions, func(e pkix.Extension) bool { return e.Id.String() == oid }) {
			return false
		}
	}
	return true
}
