package encryption

import (
	"encoding/base64"
	"fmt"
	"strings"
	"unicode"
)

// Keys are the keys that a node was given, newest first.
type Keys []*Key

// ParseKeys reads keys in base64 that are split by commas or white space. Its errors quote no key.
func ParseKeys(list string) (Keys, error) {
	var keys Keys
	isSeparator := func(r rune) bool { return r == ',' || r == '\ufeff' || unicode.IsSpace(r) }
	for i, text := range strings.FieldsFunc(list, isSeparator) {
		secret, err := base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/").Replace(strings.TrimRight(text, "=")))
		if err != nil || len(secret) != keySize {
			return nil, fmt.Errorf("key %d is not %d bytes in base64: make one with `openssl rand -base64 %[2]d`", i+1, keySize)
		}
		key := newKey(secret)
		if keys.Find(key.id) != nil {
			return nil, fmt.Errorf("key %d is in the list twice", i+1)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// Find returns nil for a key that is not among keys.
func (keys Keys) Find(id ID) *Key {
	for _, key := range keys {
		if key.id == id {
			return key
		}
	}
	return nil
}
