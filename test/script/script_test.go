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

// commands are those that a script has besides testscript's own.
var commands = map[string]func(*testscript.TestScript, bool, []string){
	"exits":      exits,      // CODE PROGRAM ARG...
	"serve":      serve,      // [FLAG...]
	"service":    service,    // NAME
	"start":      start,      // NAME PROGRAM ARG...
	"halt":       halt,       // NAME
	"post":       post,       // PATH BODY|@FILE [NAME=VALUE...]
	"eventually": eventually, // REGEXP PROGRAM ARG...
	"capture":    capture,    // VARIABLE REGEXP
}

// In a script, $REPO names the repository's root, and $HOME is the script's own.
func TestScripts(t *testing.T) {
	t.Parallel()
	repo, err := filepath.Abs(filepath.Join("..", ".."))
	require.NoError(t, err)
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Cmds:                commands,
		Setup: func(env *testscript.Env) error {
			env.Setenv("REPO", repo)
			env.Setenv("HOME", filepath.Join(env.WorkDir, ".home"))
			env.Values[runningKey{}] = running{}
			return nil
		},
	})
}
