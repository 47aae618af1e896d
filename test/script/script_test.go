// Package script runs the command-line scenarios in testdata against the real commands.
package script

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"

	"relay/internal/cli"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"relay": func() { os.Exit(cli.Main()) }})
}

// Besides testscript's own commands, a script has `exits CODE PROGRAM ARG...`,
// and $REPO names the repository's root.
func TestScripts(t *testing.T) {
	t.Parallel()
	repo, err := filepath.Abs(filepath.Join("..", ".."))
	require.NoError(t, err)
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		Setup: func(env *testscript.Env) error {
			env.Setenv("REPO", repo)
			return nil
		},
	})
}
