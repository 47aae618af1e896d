package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestABackupReplacesNoFileThatAppearedDuringItsDownload(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "relay.db")
	require.NoError(t, os.WriteFile(file, []byte("live"), 0o600))
	_, err := saveWhole(file, strings.NewReader("backup"))
	require.ErrorContains(t, err, "exists already")
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	require.Equal(t, "live", string(content))
}
