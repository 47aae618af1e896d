package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/testenv"
)

func clientSettings(t *testing.T, serviceFile string, args ...string) settings {
	t.Helper()
	status, _, err := NewRoot().Find([]string{"status"})
	require.NoError(t, err)
	require.NoError(t, status.ParseFlags(args))
	got, err := readClientSettings(status, serviceFile)
	require.NoError(t, err)
	return got
}

func TestCommandsFindThePackagedService(t *testing.T) {
	for _, variable := range []string{"RELAY_CONFIG", "RELAY_ADMIN", "RELAY_DB", "RELAY_ADMIN_TOKEN"} {
		t.Setenv(variable, "")
	}
	shipped := filepath.Join(testenv.Root(), "deploy", "linux", "relay.yaml")
	require.Equal(t, "/var/lib/relay/relay.db", clientSettings(t, shipped).DB)

	file := filepath.Join(t.TempDir(), "relay.yaml")
	require.Equal(t, "relay.db", clientSettings(t, file).DB, "no package is installed")

	require.NoError(t, os.WriteFile(file, []byte("admin: 127.0.0.1:9\nadmin-token: of-the-service\n"), 0o600))
	got := clientSettings(t, file)
	require.Equal(t, "127.0.0.1:9", got.Admin)
	require.EqualValues(t, "of-the-service", got.AdminToken)

	require.Empty(t, clientSettings(t, file, "--admin", "127.0.0.1:10").AdminToken, "another server must not get the token")
	require.Empty(t, clientSettings(t, file, "--db", "mine.db").AdminToken)
	t.Setenv("RELAY_ADMIN", "127.0.0.1:10")
	require.Empty(t, clientSettings(t, file).AdminToken)
}
