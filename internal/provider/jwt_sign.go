package provider

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// sign writes a token that the scheme accepts. If the body already has a token, that is the payload, and its claims are
// kept.
func (c *jwtVerifier) sign(r *request, k key) error {
	var signingKey any = k.bytes
	family := "HS"
	if c.keys != nil || k.isPublic() {
		if r.identity.Key == nil {
			return ErrPrivateKey
		}
		signingKey, family = r.identity.Key, algorithmPrefix(r.identity)
	}
	i := slices.IndexFunc(c.Algorithms, func(name string) bool { return strings.HasPrefix(name, family) })
	if i < 0 {
		return errors.New("the key suits none of the source's algorithms")
	}
	token := jwt.NewWithClaims(jwt.GetSigningMethod(c.Algorithms[i]), c.claimsFor(r))
	if r.identity.KeyID != "" {
		token.Header["kid"] = r.identity.KeyID
	}
	if r.identity.Chain != nil {
		token.Header["x5c"] = r.identity.Chain // bytes become base64
	}
	text, err := token.SignedString(signingKey)
	if err != nil {
		return err
	}
	if c.bearer {
		text = Bearer.Prefix + text
	}
	return c.write(r, text)
}

// algorithmPrefix returns how the names of the JWT algorithms for a private key start.
func algorithmPrefix(identity Identity) string {
	switch public := identity.Key.Public().(type) {
	case *rsa.PublicKey:
		return "RS"
	case *ecdsa.PublicKey:
		return fmt.Sprint("ES", min(public.Params().BitSize, 512))
	case ed25519.PublicKey:
		return "EdDSA"
	}
	return "none of them"
}

func (c *jwtVerifier) claimsFor(r *request) jwt.MapClaims {
	claims := jwt.MapClaims{}
	if _, _, err := c.parser.ParseUnverified(c.read(r), claims); c.Field != "" && err == nil {
		return claims
	}
	claims = jwt.MapClaims{"iat": r.req.ReceivedAt.Unix(), "exp": r.req.ReceivedAt.Add(time.Hour).Unix()}
	if len(c.Issuers) > 0 {
		claims["iss"] = c.Issuers[0]
	}
	if c.Audience != "" {
		claims["aud"] = c.Audience
	}
	for names, value := range c.Claims {
		name, _, _ := strings.Cut(names, "|")
		if claims[name] = value; value == "true" {
			claims[name] = true
		}
	}
	if c.BodyHash != "" {
		claims[c.BodyHash] = c.Encoding.encode(bodyHash(r))
	}
	return claims
}
