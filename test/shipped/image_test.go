//go:build shipped

package shipped

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/testenv/relaytest"
)

func podman(t *testing.T, args ...string) string {
	t.Helper()
	output, err := exec.Command("podman", args...).CombinedOutput()
	require.NoError(t, err, "podman %s\n%s", strings.Join(args, " "), output)
	return strings.TrimSpace(string(output))
}

func TestTheImageRelaysAndKeepsItsBacklog(t *testing.T) {
	service, rules := relaytest.NewService(t), t.TempDir()
	require.NoError(t, os.Chmod(rules, 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(rules, "rules.yaml"), []byte(relaytest.OneShotRules(service)), 0o644))
	volume := podman(t, "volume", "create")
	t.Cleanup(func() { podman(t, "volume", "rm", "--force", volume) })
	// It is locked down as the Compose file and the Kubernetes manifests have it.
	start := func() string {
		container := podman(t, "create", "--pull", "never", "--network", "host", "--stop-timeout", "30",
			"--ulimit", "nofile=4096", "--ulimit", "nproc=4096", // Podman's defaults are more than some machines allow
			"--read-only", "--read-only-tmpfs=false", "--cap-drop", "ALL", "--security-opt", "no-new-privileges",
			"-v", rules+":/etc/relay:ro", "-v", volume+":/var/lib/relay", "localhost/relay:shipped")
		podman(t, "start", container)
		relaytest.Until(t, "the relay to start", func() bool { return strings.Contains(podman(t, "logs", container), `"msg":"ready"`) })
		return container
	}
	container := start()
	assert.Contains(t, podman(t, "exec", container, "relay", "version"), "shipped")
	assert.Contains(t, podman(t, "exec", container, "relay", "status"), "shop")

	sender := relaytest.StartOneShotSender(t, "http://127.0.0.1:8080")
	sender.AwaitMore(50)
	podman(t, "exec", container, "relay", "pause", "all")
	during(t, sender, "replacing the container", func() {
		podman(t, "stop", container)
		assert.Equal(t, "0", podman(t, "inspect", "--format", "{{.State.ExitCode}}", container))
		container = start()
	})
	podman(t, "exec", container, "relay", "resume", "all")
	podman(t, "exec", container, "relay", "backup", "saved.db")
	requireNoneLost(t, sender, service)
}
