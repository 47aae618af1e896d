package provider

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

// Token is a scheme in which the sender presents the secret itself.
type Token struct {
	Place
	// Prefix comes before the secret, as "Bearer " does.
	Prefix string
}

// Bearer takes "Authorization: Bearer <secret>". Basic takes HTTP basic
// authentication, with a secret of the form "user:password".
var (
	Bearer = Token{Place{Header: "Authorization"}, "Bearer "}
	Basic  = Token{Place{Header: "Authorization"}, "Basic "}
)

func (t Token) String() string {
	if t.Prefix != "" {
		return fmt.Sprintf("the secret in %s: %s", t.short(), strings.TrimSpace(t.Prefix))
	}
	return "the secret in " + t.short()
}

func (t Token) prepare(p *Provider) (verifier, error) {
	if err := t.Place.prepare(); err != nil {
		return nil, err
	}
	if !t.given() || strings.HasSuffix(t.Header, "*") {
		return nil, errors.New("a secret needs the whole name of its header")
	}
	p.credentials = append(p.credentials, t.Place)
	if t == Basic {
		p.challenges = new(challenges)
	}
	return t, nil
}

func (Token) needsSecret() bool { return true }

// parseKey returns the value that the sender must present.
func (t Token) parseKey(secret string) (key, error) {
	if t == Basic {
		if !strings.Contains(secret, ":") {
			return key{}, errors.New("is not of the form user:password")
		}
		secret = base64.StdEncoding.EncodeToString([]byte(secret))
	}
	return KeyText.parse(strings.TrimSpace(t.Prefix + secret))
}

func (t Token) verify(r *request, keys []key) error {
	offered := r.credential(t.Place)
	if offered.value == "" && !r.proof.has(offered.name) {
		return absentError(t.Place.String())
	}
	for _, k := range keys {
		if r.presents(offered, string(k.bytes)) {
			return nil
		}
	}
	if offered.value != "" && !strings.HasPrefix(strings.ToLower(offered.value), strings.ToLower(t.Prefix)) {
		return fmt.Errorf("malformed %s: it must start with %q", t.Place, t.Prefix)
	}
	return wrongSecret(t.Place.String(), keys)
}

func (t Token) sign(r *request, k key) error { return t.write(r, string(k.bytes)) }

func (t Token) caveat() string {
	switch {
	case t.Header != "":
		return fmt.Sprintf("the %s header is a credential and is never forwarded: if the service checks it, set it in the destination's headers", t.Header)
	case t.Query != "":
		return fmt.Sprintf("the %s is a credential and is never forwarded: if the service checks it, put it in the destination's URL", t.Place)
	}
	return ""
}
