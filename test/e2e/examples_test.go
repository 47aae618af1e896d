package e2e

import (
	"bytes"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-github/v93/github"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

// runInCheckout runs a command at the top of the repository, and requires that it succeeds.
func runInCheckout(t *testing.T, env []string, name string, args ...string) string {
	t.Helper()
	command := exec.Command(name, args...)
	command.Dir, command.Env = testenv.Root(), append(os.Environ(), env...)
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

func checkoutFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(testenv.Root(), path))
	require.NoError(t, err)
	return content
}

func TestExamplesPassTheirRuleTests(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(filepath.Join(testenv.Root(), "examples", "*", "rules.yaml"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		output := runInCheckout(t, nil, relaytest.Binary, "test", filepath.Join(filepath.Dir(file), "rules.test.yaml"))
		require.Regexp(t, `[1-9]\d* passed, 0 failed`, output)
	}
}

func TestGitHubExampleSatisfiesGitHubsOwnLibrary(t *testing.T) {
	t.Parallel()
	const secret = "shared with the CI server"
	ci := relaytest.NewService(t)
	relay := relaytest.Start(t, relaytest.Options{
		DB: testenv.SQLite(t), Rules: string(checkoutFile(t, "examples/github/rules.yaml")),
		Env: []string{"GITHUB_WEBHOOK_SECRET=" + secret, "CI_WEBHOOK_URL=" + ci.URL, "CHAT_WEBHOOK_URL=" + relaytest.NewService(t).URL},
	})
	push := []byte(`{ "ref": "refs/heads/main", "repository": {"id": 7} }`)
	require.Equal(t, "accepted", relay.Post("/hooks/github", relaytest.GitHub(secret, "push", "delivery-1", push), push).Status)

	hit := ci.Await(1)[0]
	request, err := http.NewRequest(hit.Method, ci.URL, bytes.NewReader(hit.Body))
	require.NoError(t, err)
	request.Header = hit.Header
	verified, err := github.ValidatePayload(request, []byte(secret))
	require.NoError(t, err)
	require.Equal(t, push, verified)
	require.Equal(t, "push", github.WebHookType(request))
}

func TestDeployedRulesLoad(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"deploy/compose/rules/rules.yaml", "deploy/kubernetes/rules.yaml"} {
		runInCheckout(t, nil, relaytest.Binary, "check", "--no-secrets", "--rules", file)
	}
}

func TestPackagesNameFilesThatExist(t *testing.T) {
	t.Parallel()
	var spec struct {
		Contents []struct{ Src string }
		Scripts  map[string]string
	}
	require.NoError(t, yaml.Unmarshal(checkoutFile(t, "deploy/linux/nfpm.yaml"), &spec))
	require.NotEmpty(t, spec.Contents)
	for _, content := range spec.Contents {
		if !strings.HasPrefix(content.Src, "dist/") {
			_, err := os.Stat(filepath.Join(testenv.Root(), content.Src))
			require.NoError(t, err)
		}
	}
	for _, script := range spec.Scripts {
		runInCheckout(t, nil, "sh", "-n", script)
	}
}

// Cross-compiling takes minutes. This finds a package that has no files for a system, in a second.
func TestEveryPackageExistsOnEverySystem(t *testing.T) {
	t.Parallel()
	for _, system := range []string{"linux", "darwin", "windows"} {
		runInCheckout(t, []string{"GOOS=" + system, "CGO_ENABLED=0"}, "go", "list", "-deps", "./cmd/relay")
	}
}
