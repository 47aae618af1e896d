package store

import (
	"fmt"
	"slices"
	"strings"

	"relay/internal/encryption"
)

// In memory, and towards brokers, an order key is its plain hash, which no change of the encryption key can move.
// It is stored as a keyed hash that can be undone. Until a rekey has ended, the rows of
// one order key may so have several spellings, and a query must ask for each.

const orderHashSize = 18

func spellOrderKey(key *encryption.Key, name string) string {
	if key == nil {
		return name
	}
	hash, err := textEncoding.DecodeString(name)
	if err != nil || len(hash) != orderHashSize {
		return name // there is none, or it was read without its key
	}
	key.HideHash(hash)
	return spellSealed(key.ID(), hash)
}

// sealOrderKey returns the spelling that is written.
func (c *Codec) sealOrderKey(name string) string {
	if name == "" {
		return ""
	}
	return spellOrderKey(c.writingKey(), name)
}

func (c *Codec) openOrderKey(stored string) string {
	id, sealed, ok := parseSealed(stored)
	if !ok || c == nil || c.keys.Find(id) == nil || len(sealed) != len(id)+orderHashSize {
		return stored
	}
	c.keys.Find(id).RevealHash(sealed[len(id):])
	return textEncoding.EncodeToString(sealed[len(id):])
}

func (c *Codec) orderKeyInto(name *string) any {
	if c == nil {
		return name
	}
	return textColumn{c, name, (*Codec).openOrderKey}
}

// OrderKeySpellings returns all that order keys may be stored as.
func (c *Codec) OrderKeySpellings(names ...string) []string {
	if c == nil {
		return names
	}
	var spellings []string
	for _, key := range c.state.Load().readable {
		for _, name := range names {
			spellings = append(spellings, spellOrderKey(key, name))
		}
	}
	return spellings
}

// respellOrderKey returns the spelling to write a row of order_keys under, and adds to outdated those that its old row may have.
func (c *Codec) respellOrderKey(name string, outdated *[]string) string {
	written := c.sealOrderKey(name)
	if c != nil && len(c.state.Load().readable) > 1 {
		*outdated = append(*outdated, slices.DeleteFunc(c.OrderKeySpellings(name), func(spelling string) bool { return spelling == written })...)
	}
	return written
}

// selectBlocked returns the query, and its arguments, for the first blocked deliveries of an order key from an event on.
func (c *Codec) selectBlocked(name string, from int64, limit int) (string, []any) {
	const first = `WHERE p.order_key = $%d AND p.stage = 3 AND p.event >= $1 ORDER BY p.event, p.id LIMIT $2`
	args := []any{from, int64(limit)}
	for _, spelling := range c.OrderKeySpellings(name) {
		args = append(args, spelling)
	}
	if len(args) == 3 {
		return selectPending + strings.Replace(first, "%d", "3", 1), args
	}
	// One query for each spelling follows the index, where one for all would sort the whole line.
	var parts []string
	for n := 3; n <= len(args); n++ {
		parts = append(parts, fmt.Sprintf(`SELECT id FROM (SELECT p.id FROM pending p `+first+`) AS spelled`, n))
	}
	return selectDeliveries + `WHERE d.id IN (` + strings.Join(parts, ` UNION ALL `) + `) ORDER BY d.event, d.id + 0 LIMIT $2`, args
}

// noVersionSpelledOtherwise is a condition on a row of order_keys: no delivery with a version
// may be of the same order key under another spelling. Sealed spellings sort first, by their key.
var noVersionSpelledOtherwise = fmt.Sprintf(`(substr(key, 1, 1) <> '%[1]s' OR
	coalesce(substr((SELECT min(order_key) FROM deliveries WHERE version <> ''), 1, %[2]d) = substr(key, 1, %[2]d)
	AND substr((SELECT max(order_key) FROM deliveries WHERE version <> ''), 1, %[2]d) = substr(key, 1, %[2]d), true))`, textMark, textPrefixSize)
