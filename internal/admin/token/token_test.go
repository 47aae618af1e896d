package token

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/webhook"
)

func setup(t *testing.T) (sqliteFile string) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	return filepath.Join(t.TempDir(), "relay.db")
}

func TestMadeOnceAndPrivate(t *testing.T) {
	db := setup(t)
	first, err := Establish("", db)
	require.NoError(t, err)
	require.GreaterOrEqual(t, len(first), 26)
	second, err := Establish("", db)
	require.NoError(t, err)
	require.Equal(t, string(first), string(second))

	require.NoError(t, Share(first, "127.0.0.1:8081"))
	shared, err := fileFor("127.0.0.1:8081")
	require.NoError(t, err)
	for _, file := range []string{Beside(db), shared} {
		info, err := os.Stat(file)
		require.NoError(t, err)
		require.EqualValues(t, 0o600, info.Mode().Perm())
	}
}

func TestAGivenTokenIsNotStored(t *testing.T) {
	db := setup(t)
	got, err := Establish("given\r\n", db)
	require.NoError(t, err)
	require.Equal(t, "given", string(got))
	require.NoFileExists(t, Beside(db))
}

func TestPostgresNeedsTheVariable(t *testing.T) {
	_, err := Establish(" ", "")
	require.ErrorContains(t, err, "set RELAY_ADMIN_TOKEN")
}

func TestFind(t *testing.T) {
	db := setup(t)
	require.NoError(t, os.WriteFile(Beside(db), []byte("\ufeffbeside\r\n"), 0o600))
	require.NoError(t, Share("shared", "[::]:8081"))
	for _, c := range []struct {
		given       webhook.Secret
		address, db string
		want        []webhook.Secret
	}{
		{"given", "localhost:8081", db, []webhook.Secret{"given"}},
		{"", "localhost:8081", "", []webhook.Secret{"shared"}},
		{"", "127.0.0.1:8081", db, []webhook.Secret{"shared", "beside"}},
		{"", ":9000", db, []webhook.Secret{"beside"}},
		{"", "relay.example:8081", db, nil},
	} {
		got, err := Find(c.given, c.address, c.db)
		require.NoError(t, err)
		require.Equal(t, c.want, got, c.address)
	}
}
