package store

import (
	"encoding/base64"
	"encoding/hex"
	"strings"

	"relay/internal/encryption"
)

// Sealed text starts with textMark and its key's ID in hex, and goes on in base64. Memory always has the plain text.
const (
	textMark       = "\x01"
	textPrefixSize = len(textMark) + 2*len(encryption.ID{})
	// maxSealedReason is what still fits an index entry on PostgreSQL, once it is sealed.
	maxSealedReason = 1750
)

var textEncoding = base64.RawURLEncoding

func spellSealed(id encryption.ID, sealed []byte) string {
	text := append(make([]byte, 0, 128), textMark...)
	return string(textEncoding.AppendEncode(hex.AppendEncode(text, id[:]), sealed))
}

// parseSealed undoes spellSealed. The bytes that it returns start with the ID.
func parseSealed(stored string) (id encryption.ID, sealed []byte, ok bool) {
	if len(stored) <= textPrefixSize || !strings.HasPrefix(stored, textMark) {
		return id, nil, false
	}
	sealed, err := hex.AppendDecode(make([]byte, 0, len(stored)), []byte(stored[len(textMark):textPrefixSize]))
	if err == nil {
		sealed, err = textEncoding.AppendDecode(sealed, []byte(stored[textPrefixSize:]))
	}
	if err != nil {
		return id, nil, false
	}
	return encryption.ID(sealed), sealed, true
}

// sealText returns text as it is to be stored. Call it within the transaction that stores it.
func (c *Codec) sealText(text string) string {
	key := c.keyFor(text)
	if key == nil {
		return text
	}
	return spellSealed(key.ID(), key.Seal(make([]byte, 0, len(text)+encryption.Overhead), []byte(text))[len(encryption.ID{}):])
}

// sealReason is sealText for the reason of a delivery, by which failures are grouped and indexed.
func (c *Codec) sealReason(reason string) string {
	key := c.keyFor(reason)
	if key == nil {
		return reason
	}
	if len(reason) > maxSealedReason+len("…") {
		reason = cleanText(reason, maxSealedReason)
	}
	return spellSealed(key.ID(), key.SealRepeatably(make([]byte, 0, len(reason)+encryption.Overhead), []byte(reason))[len(encryption.ID{}):])
}

// keyFor returns nil for text that is stored as it is, which includes text that was read without its key.
func (c *Codec) keyFor(text string) *encryption.Key {
	if text == "" || c == nil {
		return nil
	}
	if id, _, sealed := parseSealed(text); sealed && c.keys.Find(id) == nil {
		return nil
	}
	return c.writingKey()
}

// openText returns stored as it is if it cannot be read, so that writing its row again loses nothing.
func (c *Codec) openText(stored string) string {
	if _, sealed, ok := parseSealed(stored); ok {
		if text, err := c.open(sealed); err == nil {
			return string(text)
		}
	}
	return stored
}

// TextInto returns a destination for Scan that reads a text column which may be sealed.
func (c *Codec) TextInto(text *string) any {
	if c == nil {
		return text
	}
	return textColumn{c, text, (*Codec).openText}
}

type textColumn struct {
	codec *Codec
	into  *string
	open  func(*Codec, string) string
}

func (c textColumn) Scan(value any) error {
	stored, _ := value.(string)
	*c.into = c.open(c.codec, stored)
	return nil
}
