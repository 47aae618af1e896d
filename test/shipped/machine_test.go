//go:build shipped

// Package shipped runs the .deb under systemd and the image under Podman. `make test-shipped` builds both and runs it.
// The tests share the usual ports, so none is parallel.
package shipped

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/testenv/relaytest"
)

// machine is a new Debian with systemd, on the test's own network. It has the packages /new.deb and /previous.deb.
type machine struct {
	t *testing.T
	// systemd is the ID of its first process, as seen from outside.
	systemd string
}

func boot(t *testing.T) *machine {
	require.NotEmpty(t, os.Getenv("SHIPPED_DEBIAN"), "run these tests with: make test-shipped")
	nspawn := exec.Command("systemd-nspawn", "--quiet", "--boot", "--directory", os.Getenv("SHIPPED_DEBIAN"), "--volatile=overlay",
		"--register=no", "--keep-unit", "--link-journal=no", "--console=passive",
		"--bind-ro", os.Getenv("SHIPPED_DEB")+":/new.deb", "--bind-ro", os.Getenv("SHIPPED_PREVIOUS_DEB")+":/previous.deb")
	var complaints strings.Builder
	nspawn.Stderr = &complaints
	require.NoError(t, nspawn.Start())
	m := &machine{t: t}
	t.Cleanup(func() {
		if t.Failed() {
			log, _ := m.try("journalctl --no-pager -n 60 -u relay")
			t.Log(log)
		}
		assert.NoError(t, errors.Join(nspawn.Process.Signal(syscall.SIGTERM), nspawn.Wait()), &complaints)
	})
	relaytest.Until(t, "systemd to boot", func() bool {
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", nspawn.Process.Pid))
		m.systemd = strings.TrimSpace(string(children))
		// Until it has become systemd, the process may still see the files of the real machine.
		if name, _ := os.ReadFile("/proc/" + m.systemd + "/comm"); string(name) != "systemd\n" {
			m.systemd = ""
			return false
		}
		state, _ := m.try("systemctl is-system-running")
		return state == "running" || state == "degraded"
	})
	return m
}

// try runs a shell script as root, with nobody to answer a question.
func (m *machine) try(script string, args ...string) (string, error) {
	if m.systemd == "" {
		return "", os.ErrNotExist
	}
	shell := exec.Command("nsenter", append([]string{"--target", m.systemd, "--all", "sh", "-ec", script, "sh"}, args...)...)
	shell.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "DEBIAN_FRONTEND=noninteractive"}
	output, err := shell.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func (m *machine) run(script string, args ...string) string {
	m.t.Helper()
	output, err := m.try(script, args...)
	require.NoError(m.t, err, "%s\n%s", script, output)
	return output
}

// append adds a text to a file, which it makes if need be.
func (m *machine) append(path, text string) {
	m.t.Helper()
	m.run(`printf '%s\n' "$2" >>"$1"`, path, text)
}

// outcome is what became of the webhooks that were sent during a step.
type outcome struct{ accepted, refused, failedOtherwise int64 }

// during takes a step under load, and waits until the relay has taken webhooks again for a second.
func during(t *testing.T, sender *relaytest.OneShotSender, name string, step func()) outcome {
	t.Helper()
	sender.AwaitMore(50)
	accepted, refused, failed := sender.Accepted.Load(), sender.Refused.Load(), sender.Failed.Load()
	step()
	sender.AwaitMore(100)
	o := outcome{accepted: sender.Accepted.Load() - accepted, refused: sender.Refused.Load() - refused}
	o.failedOtherwise = sender.Failed.Load() - failed - o.refused
	t.Logf("%-36s %4d accepted, %3d refused, %3d failed otherwise", name+":", o.accepted, o.refused, o.failedOtherwise)
	return o
}

func requireNoneLost(t *testing.T, sender *relaytest.OneShotSender, service *relaytest.Service) {
	t.Helper()
	keys := sender.AwaitDelivered(service)
	// A request that was cut off may have been stored too.
	require.LessOrEqual(t, int64(keys), sender.Accepted.Load()+sender.Failed.Load()-sender.Refused.Load())
	t.Logf("all %d accepted webhooks were delivered, in %d calls under %d keys", sender.Accepted.Load(), len(service.Hits()), keys)
}
