package delivery

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/encryption"
	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

func TestAPayloadUnderAKeyThatTheNodeLacksWaitsAndTheRestGoOn(t *testing.T) {
	t.Parallel()
	keys, err := encryption.ParseKeys(testenv.EncryptionKey("elsewhere"))
	require.NoError(t, err)
	foreign := slices.Concat([]byte("\x80\x00\x03"), keys[0].Seal(nil, []byte("content")))
	// The head is read with the message, and a large body after it.
	for _, column := range []string{"head", "body"} {
		t.Run(column, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, testenv.SQLite(t))
			for range 2 {
				r.receive(make([]byte, 1<<20), to("quick", nil)) // too large to be kept at hand
			}
			_, err := r.sql.ExecContext(t.Context(), `UPDATE requests SET `+column+` = $1 WHERE id = (SELECT min(id) FROM requests)`, foreign)
			require.NoError(t, err)
			r.start()
			r.await(1, `attempts`)
			relaytest.Until(t, "the other to be put off", func() bool {
				var waiting int
				require.NoError(t, r.sql.QueryRow(`SELECT count(*) FROM pending WHERE stage = 1 AND generation > 0 AND tries = 0 AND due_at > id + $1`,
					missingKeyPause.Microseconds()/2).Scan(&waiting))
				return waiting == 1
			})
			r.await(1, `attempts`)
		})
	}
}
