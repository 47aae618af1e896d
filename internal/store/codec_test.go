package store

import (
	"bytes"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/stretchr/testify/require"
)

func TestCleanedTextKeepsToItsLimit(t *testing.T) {
	t.Parallel()
	require.LessOrEqual(t, len(cleanText(strings.Repeat("\x00a\xff", maxReason), maxReason)), maxReason+len("…"))
}

func TestStoredContentHasAVersion(t *testing.T) {
	var plain *Codec
	body := bytes.Repeat([]byte("body"), 32) // its length starts with the mark's first byte
	for name, stored := range map[string][]byte{"version 1": s2.Encode(nil, body), "version 2": compress(body)} {
		decoded, err := plain.Decompress(stored)
		require.NoError(t, err, name)
		require.Equal(t, body, decoded, name)
	}
	newer := compress(body)
	newer[len(versionMark)]++
	_, err := plain.Decompress(newer)
	require.ErrorIs(t, err, ErrDamaged)

	for _, answer := range []string{"ok", versionMark, versionMark + "\x02"} {
		var decoded []byte
		require.NoError(t, answerColumn{plain, &decoded}.Scan(plain.Encode([]byte(answer))))
		require.Equal(t, answer, string(decoded))
	}
}
