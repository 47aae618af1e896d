package provider

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"strings"
)

// Encoding names how bytes are written as text.
type Encoding string

// The encodings. Hex is read in either case, and both kinds of base64 in either alphabet, padded or not.
const (
	Hex       Encoding = "hex"
	Base64    Encoding = "base64"
	Base64URL Encoding = "base64url"
)

func (e Encoding) encode(data []byte) string {
	switch e {
	case Base64:
		return base64.StdEncoding.EncodeToString(data)
	case Base64URL:
		return base64.RawURLEncoding.EncodeToString(data)
	}
	return hex.EncodeToString(data)
}

func (e Encoding) decode(text string) ([]byte, error) {
	if e != Base64 && e != Base64URL {
		return hex.DecodeString(text)
	}
	alphabet := base64.RawStdEncoding
	if strings.ContainsAny(text, "-_") {
		alphabet = base64.RawURLEncoding
	}
	return alphabet.DecodeString(strings.TrimRight(text, "="))
}

// encodesSum reports whether text is sum in hex or in base64.
func encodesSum(text string, sum []byte) bool {
	for _, encoding := range []Encoding{Hex, Base64} {
		if decoded, err := encoding.decode(text); err == nil && bytes.Equal(decoded, sum) {
			return true
		}
	}
	return false
}
