// Package encryption seals stored values with AES-256-GCM.
//
// A sealed value is the key's ID, a salt, a nonce, and the ciphertext with its tag. The key that the operator gives
// seals nothing itself: HKDF derives a subkey from it for each salt. A process draws a new salt after about a million
// values, so random nonces stay far from a collision however many rows there are, and few subkeys are ever set up.
package encryption

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"sync"
	"sync/atomic"
)

const (
	keySize   = 32
	idSize    = 4
	saltSize  = 8
	nonceSize = 12
	tagSize   = 16

	// HeaderSize is how many bytes come before the ciphertext, and Overhead how much sealing adds in all.
	HeaderSize = idSize + saltSize + nonceSize
	Overhead   = HeaderSize + tagSize

	valuesPerSubkey = 1 << 20
	// maxSubkeys bounds those that are kept ready, at about a kilobyte each.
	maxSubkeys = 512
)

// ID names a key, and tells nothing about it.
type ID [idSize]byte

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// IDOf returns the ID of the key that sealed a value, or false if the value is too short to be a sealed one.
func IDOf(sealed []byte) (ID, bool) {
	if len(sealed) < Overhead {
		return ID{}, false
	}
	return ID(sealed), true
}

// ErrDamaged means that a value has changed since it was sealed.
var ErrDamaged = errors.New("it does not decrypt")

type salt [saltSize]byte

// Key is safe for concurrent use.
type Key struct {
	id        ID
	secret    []byte
	repeatKey []byte
	hashes    cipher.Block

	writing atomic.Pointer[writingSubkey]
	mu      sync.Mutex
	subkeys map[salt]cipher.AEAD
}

type writingSubkey struct {
	salt salt
	aead cipher.AEAD
	uses atomic.Int64
}

func newKey(secret []byte) *Key {
	k := &Key{secret: secret, subkeys: map[salt]cipher.AEAD{}}
	k.id, k.repeatKey, k.hashes = ID(k.derive("id")), k.derive("repeatable"), k.block("hashes")
	return k
}

// ID returns the name under which values refer to k.
func (k *Key) ID() ID { return k.id }

// String gives the ID, so that printing a key never shows its secret.
func (k *Key) String() string { return k.id.String() }

// The sizes are fixed, so none of the calls that derive a key can fail.
func (k *Key) derive(purpose string) []byte {
	derived, _ := hkdf.Key(sha256.New, k.secret, nil, "relay "+purpose, keySize)
	return derived
}

func (k *Key) block(purpose string) cipher.Block {
	block, _ := aes.NewCipher(k.derive(purpose))
	return block
}

func (k *Key) subkey(s salt) cipher.AEAD {
	k.mu.Lock()
	defer k.mu.Unlock()
	aead := k.subkeys[s]
	if aead == nil {
		if len(k.subkeys) == maxSubkeys {
			clear(k.subkeys)
		}
		aead, _ = cipher.NewGCM(k.block("values " + string(s[:])))
		k.subkeys[s] = aead
	}
	return aead
}

// Seal appends the sealed content to dst. To seal in place, have content start [HeaderSize] bytes past the end of dst.
func (k *Key) Seal(dst, content []byte) []byte {
	sub := k.writing.Load()
	if sub == nil || sub.uses.Add(1) >= valuesPerSubkey {
		sub = new(writingSubkey)
		rand.Read(sub.salt[:])
		sub.aead = k.subkey(sub.salt)
		k.writing.Store(sub)
	}
	var room [nonceSize]byte
	dst = append(append(append(dst, k.id[:]...), sub.salt[:]...), room[:]...)
	nonce := dst[len(dst)-nonceSize:]
	rand.Read(nonce)
	return sub.aead.Seal(dst, nonce, content, nil)
}

// SealRepeatably is [Key.Seal] with the same result for the same content, so that SQL can group by it.
// The nonce, and the choice among 256 subkeys, come from a keyed hash of the content.
func (k *Key) SealRepeatably(dst, content []byte) []byte {
	mac := hmac.New(sha256.New, k.repeatKey)
	mac.Write(content)
	sum := mac.Sum(nil)
	s, nonce := salt{sum[nonceSize]}, sum[:nonceSize]
	return k.subkey(s).Seal(append(append(append(dst, k.id[:]...), s[:]...), nonce...), nonce, content, nil)
}

// Open returns the content of a value that k has sealed, in memory of its own.
func (k *Key) Open(sealed []byte) ([]byte, error) {
	if len(sealed) < Overhead || !bytes.HasPrefix(sealed, k.id[:]) {
		return nil, ErrDamaged
	}
	content, err := k.subkey(salt(sealed[idSize:])).Open(nil, sealed[idSize+saltSize:HeaderSize], sealed[HeaderSize:], nil)
	if err != nil {
		return nil, ErrDamaged
	}
	return content, nil
}

// HideHash turns a hash of 16 to 32 bytes into a keyed hash of the same length, in place. It enciphers the
// first block and then the last, which may overlap. That is sound only because no two hashes share a block.
func (k *Key) HideHash(hash []byte) {
	last := hash[len(hash)-aes.BlockSize:]
	k.hashes.Encrypt(hash, hash)
	k.hashes.Encrypt(last, last)
}

// RevealHash undoes [Key.HideHash].
func (k *Key) RevealHash(hash []byte) {
	last := hash[len(hash)-aes.BlockSize:]
	k.hashes.Decrypt(last, last)
	k.hashes.Decrypt(hash, hash)
}
