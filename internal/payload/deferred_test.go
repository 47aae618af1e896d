package payload

import (
	"bytes"
	"compress/gzip"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/webhook"
)

func TestDeferredLoadsOnceAndOnlyWhenRead(t *testing.T) {
	t.Parallel()
	loads := 0
	p := Deferred(http.Header{}, func() []byte { loads++; return []byte(`"a"`) })
	require.Zero(t, loads)

	value, err := p.Value()
	require.NoError(t, err)
	require.Equal(t, "a", value)
	require.Equal(t, `"a"`, string(p.Bytes()))
	require.Equal(t, 1, loads)
}

func TestRejectedBodyIsDecompressedWithinALimit(t *testing.T) {
	t.Parallel()
	var megabyte bytes.Buffer
	w := gzip.NewWriter(&megabyte)
	_, _ = w.Write(make([]byte, 1<<20))
	require.NoError(t, w.Close())

	_, err := Of(&webhook.Request{
		Status: webhook.Rejected,
		Header: http.Header{"Content-Encoding": {"gzip"}},
		Body:   bytes.Repeat(megabyte.Bytes(), maxRejected>>20+1),
	})
	require.ErrorIs(t, err, ErrTooLarge)
}
