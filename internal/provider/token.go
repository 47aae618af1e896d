package provider

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// Token is a scheme in which the sender presents the secret itself, as the whole value of Header.
type Token struct {
	Header string

	// kind is the word before the secret in an Authorization header.
	kind string
}

// Bearer takes "Authorization: Bearer <secret>". Basic takes HTTP basic
// authentication, with a secret of the form "user:password".
var (
	Bearer = Token{Header: "Authorization", kind: "Bearer"}
	Basic  = Token{Header: "Authorization", kind: "Basic"}
)

func (t Token) String() string {
	if t.kind != "" {
		return fmt.Sprintf("the secret in %s: %s", t.Header, t.kind)
	}
	return fmt.Sprintf("the secret in %s", t.Header)
}

func (t Token) prepare() (method, error) {
	t.Header = http.CanonicalHeaderKey(t.Header)
	return t, checkHeaderName(t.Header)
}

// parseKey returns the header value that the sender must present.
func (t Token) parseKey(secret string) (key, error) {
	if t.kind == Basic.kind {
		if !strings.Contains(secret, ":") {
			return key{}, errors.New("is not of the form user:password")
		}
		secret = base64.StdEncoding.EncodeToString([]byte(secret))
	}
	return plainKey(strings.TrimSpace(t.kind + " " + secret))
}

func (t Token) verify(m *message, keys []key) error {
	offered := credential{name: t.Header, value: m.header(t.Header)}
	if offered.value == "" && !m.proof.has(t.Header) {
		return absentError("header " + t.Header)
	}
	for _, k := range keys {
		if m.presents(offered, string(k.bytes)) {
			return nil
		}
	}
	if kind, _, _ := strings.Cut(offered.value, " "); t.kind != "" && kind != "" && !strings.EqualFold(kind, t.kind) {
		return fmt.Errorf("malformed header %s: it must start with %q", t.Header, t.kind+" ")
	}
	return wrongSecret("header "+t.Header, keys)
}

func (t Token) sign(m *message, k key) error {
	m.req.Header[t.Header] = []string{string(k.bytes)}
	return nil
}

func (t Token) caveat() string {
	return fmt.Sprintf("the %s header is a credential and is never forwarded: if the service checks it, set it in the destination's headers", t.Header)
}
