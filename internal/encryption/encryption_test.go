package encryption

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func testKey(fill byte) *Key { return newKey(bytes.Repeat([]byte{fill}, keySize)) }

// Stored data outlives the code, so this spells the format out a second time.
func TestTheFormatIsAsDocumented(t *testing.T) {
	secret := bytes.Repeat([]byte{1}, keySize)
	sealed := testKey(1).Seal(nil, []byte("content"))
	id, err := hkdf.Key(sha256.New, secret, nil, "relay id", 4)
	require.NoError(t, err)
	require.Equal(t, id, sealed[:4])
	subkey, err := hkdf.Key(sha256.New, secret, nil, "relay values "+string(sealed[4:12]), 32)
	require.NoError(t, err)
	block, err := aes.NewCipher(subkey)
	require.NoError(t, err)
	gcm, err := cipher.NewGCM(block)
	require.NoError(t, err)
	content, err := gcm.Open(nil, sealed[12:24], sealed[24:], nil)
	require.NoError(t, err)
	require.Equal(t, "content", string(content))

	hash := []byte("eighteen bytes: 18")
	testKey(1).HideHash(hash)
	require.Equal(t, "b296931db0f3be077dcbe31aba76a721a369", hex.EncodeToString(hash))
	testKey(1).RevealHash(hash)
	require.Equal(t, "eighteen bytes: 18", string(hash))
}

func TestAnyChangeToASealedValueIsFound(t *testing.T) {
	key := testKey(1)
	for _, sealed := range [][]byte{key.Seal(nil, []byte("content")), key.SealRepeatably(nil, []byte("content"))} {
		content, err := testKey(1).Open(sealed)
		require.NoError(t, err)
		require.Equal(t, "content", string(content))
		for i := range sealed {
			changed := slices.Clone(sealed)
			changed[i] ^= 1
			_, err := key.Open(changed)
			require.ErrorIs(t, err, ErrDamaged, "byte %d", i)
			_, err = key.Open(sealed[:i])
			require.ErrorIs(t, err, ErrDamaged, "%d bytes", i)
		}
		_, err = testKey(2).Open(sealed)
		require.ErrorIs(t, err, ErrDamaged)
	}
}

func TestASubkeySealsOnlySoManyValues(t *testing.T) {
	key := testKey(1)
	saltOf := func(sealed []byte) salt { return salt(sealed[idSize:]) }
	first, second := key.Seal(nil, nil), key.Seal(nil, nil)
	require.Equal(t, saltOf(first), saltOf(second))
	require.NotEqual(t, first, second)
	require.NotEqual(t, saltOf(first), saltOf(testKey(1).Seal(nil, nil)), "another process")
	for range maxSubkeys + 1 {
		key.writing.Load().uses.Store(valuesPerSubkey - 1)
		require.NotEqual(t, saltOf(first), saltOf(key.Seal(nil, nil)))
	}
	require.LessOrEqual(t, len(key.subkeys), maxSubkeys)
	_, err := key.Open(first)
	require.NoError(t, err)
}

func TestOnlyTheSameContentRepeatsANonce(t *testing.T) {
	one := testKey(1).SealRepeatably(nil, []byte("one"))
	require.Equal(t, one, testKey(1).SealRepeatably(nil, []byte("one")))
	require.NotEqual(t, one[:HeaderSize], testKey(1).SealRepeatably(nil, []byte("two"))[:HeaderSize])
}

func TestKeysAreReadAsPeopleWriteThem(t *testing.T) {
	secret := bytes.Repeat([]byte{0xfb}, keySize)
	a, b := base64.StdEncoding.EncodeToString(secret), base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{2}, keySize))
	for _, list := range []string{a + "," + b, " " + a + ", " + b + ",", "\ufeff" + a + "\r\n" + b + "\r\n", base64.RawURLEncoding.EncodeToString(secret) + " " + b} {
		keys, err := ParseKeys(list)
		require.NoError(t, err)
		require.Equal(t, fmt.Sprint(Keys{testKey(0xfb), testKey(2)}), fmt.Sprint(keys))
	}
	for _, wrong := range []string{"a-passphrase", a[:40], hex.EncodeToString(secret), a} {
		_, err := ParseKeys(a + "," + wrong)
		require.ErrorContains(t, err, "key 2 is")
		require.NotContains(t, err.Error(), wrong)
	}
}

func BenchmarkSeal(b *testing.B) {
	key, content, room := testKey(1), make([]byte, 1024), make([]byte, 0, 1024+Overhead)
	b.ReportAllocs()
	b.SetBytes(int64(len(content)))
	for b.Loop() {
		key.Seal(room, content)
	}
}
