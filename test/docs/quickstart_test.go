package docs

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// The script runs as it is written, except for the address of the service.
func TestQuickStart(t *testing.T) {
	t.Parallel()
	service, dir, home := relaytest.NewService(t), t.TempDir(), t.TempDir()
	readme := string(readPage(t, filepath.Join(testenv.Root(), "README.md")))
	_, section, _ := strings.Cut(strings.ReplaceAll(readme, "http://127.0.0.1:3000", service.URL), "## Quick start")
	env := []string{
		"PATH=" + filepath.Dir(relaytest.Binary) + ":" + os.Getenv("PATH"), "HOME=" + home,
		"RELAY_LISTEN=" + freeAddress(t), "RELAY_ADMIN=" + freeAddress(t),
	}
	run := func(script string) string {
		// A pipe would stay open for as long as the server in the background.
		output, err := os.CreateTemp(home, "output")
		require.NoError(t, err)
		defer output.Close()
		shell := exec.Command("sh", "-ec", script)
		shell.Dir, shell.Env, shell.Stdout, shell.Stderr = dir, env, output, output
		shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		require.NoError(t, shell.Start())
		if strings.Contains(script, "relay serve") {
			t.Cleanup(func() { _ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) })
		}
		err = shell.Wait()
		text := string(readPage(t, output.Name()))
		require.NoError(t, err, text)
		return text
	}

	require.Contains(t, run(page(section).blocks("sh")[0]), `"status":"accepted"`)
	require.Equal(t, string(readPage(t, filepath.Join(dir, "event.json"))), string(service.Await(1)[0].Body))

	require.NoError(t, os.WriteFile(filepath.Join(dir, "rules.yaml"), []byte(page(section).blocks("yaml")[0]), 0o600))
	relaytest.Until(t, "the rules to reload", func() bool { return strings.Contains(run("relay status"), "paid-invoices") })
	run("sed s/evt_1/evt_2/ event.json | STRIPE_WEBHOOK_SECRET=whsec_try_it relay send stripe -")
	var last relaytest.Hit
	relaytest.Until(t, "the second event", func() bool {
		hits := service.Hits()
		last = hits[len(hits)-1]
		return last.Header.Get("Relay-Event-Id") == "evt_2"
	})
	require.JSONEq(t, `{"event_id":"evt_2","customer":"cus_1","cents":4900}`, string(last.Body))
}
