package store

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"relay/internal/encryption"
)

// Codec encrypts and decrypts stored content. A nil Codec has no keys. The columns that it covers are listed in sealedTables.
//
// The key that is written with can change between the encoding of a value and its transaction. So each value goes through
// [Codec.seal] within the transaction, which costs nothing if it was sealed with the right key before.
type Codec struct {
	keys  encryption.Keys
	state atomic.Pointer[keyState]
}

// Codec returns the codec of the stored content.
func (s *Store) Codec() *Codec { return s.codec }

// ErrKeyMissing marks a stored value that this node has no key for. It is whole, and so must fail no delivery.
var ErrKeyMissing = errors.New("the stored payload is encrypted with a key that this node lacks")

// sealedMark starts a value whose content is sealed.
const sealedMark = versionMark + "\x03"

// writingKey returns nil while content is stored in the clear.
func (c *Codec) writingKey() *encryption.Key {
	if c == nil {
		return nil
	}
	return c.state.Load().writing
}

// sealedBy returns the ID of the key that a stored value needs, or false if it needs none.
func sealedBy(stored []byte) (encryption.ID, bool) {
	if sealed, marked := bytes.CutPrefix(stored, []byte(sealedMark)); marked {
		return encryption.IDOf(sealed)
	}
	return encryption.ID{}, false
}

// sealNew encrypts a value that was just encoded, in its own memory if that has room.
func (c *Codec) sealNew(value []byte) []byte {
	key := c.writingKey()
	if key == nil || len(value) == 0 {
		return value
	}
	const mark, start = len(sealedMark), len(sealedMark) + encryption.HeaderSize
	size := len(value) - mark
	value = slices.Grow(value, encryption.Overhead)[:start+size]
	copy(value[start:], value[mark:])
	return key.Seal(append(value[:0], sealedMark...), value[start:])
}

// seal returns a stored value under the key that is written with. It leaves alone one that it cannot read.
func (c *Codec) seal(stored []byte) []byte {
	key := c.writingKey()
	if key == nil || len(stored) == 0 {
		return stored
	}
	id, sealed := sealedBy(stored)
	if sealed && id == key.ID() {
		return stored
	}
	content, err := c.contentOf(stored)
	if err != nil && sealed {
		return stored
	} else if err != nil {
		content = stored // see contentOrStored
	}
	return key.Seal(append(make([]byte, 0, len(sealedMark)+len(content)+encryption.Overhead), sealedMark...), content)
}

// open decrypts what [encryption.Key.Seal] gave.
func (c *Codec) open(sealed []byte) ([]byte, error) {
	id, _ := encryption.IDOf(sealed)
	if c == nil || c.keys.Find(id) == nil {
		return nil, fmt.Errorf("%w (%s)", ErrKeyMissing, id)
	}
	content, err := c.keys.Find(id).Open(sealed)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return content, nil
}

// Encode returns any bytes as they are to be stored. Call it within the transaction that stores them.
func (c *Codec) Encode(content []byte) []byte {
	if len(content) == 0 {
		return content
	}
	return c.sealNew(append(newValue(len(content)+encryption.Overhead), content...))
}

// BytesInto returns a destination for Scan that undoes [Codec.Encode].
func (c *Codec) BytesInto(content *[]byte) any { return bytesColumn{c, content} }

type bytesColumn struct {
	codec *Codec
	into  *[]byte
}

func (c bytesColumn) Scan(value any) error {
	stored, _ := value.([]byte)
	content, err := c.codec.contentOf(stored)
	*c.into = bytes.Clone(content)
	return err
}
