package docs

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
	"relay/internal/testenv/testnet"
)

// terminal does what a page tells its reader to do, in one directory and with one set of variables.
type terminal struct {
	t         *testing.T
	dir, home string
	env       []string
	// addresses replaces those that the pages use with this test's own.
	addresses *strings.Replacer
	service   string
	relayPID  int
}

// newTerminal sends whatever is meant for another host to proxy, so that nothing leaves the machine.
func newTerminal(t *testing.T, servicePort, proxy string) *terminal {
	for _, program := range []string{"curl", "openssl", "python3"} { // the pages use these
		if _, err := exec.LookPath(program); err != nil {
			testenv.Missing(t, program+" is not on PATH")
		}
	}
	listen, admin := fmt.Sprint("127.0.0.1:", testnet.StablePort(t)), fmt.Sprint("127.0.0.1:", testnet.StablePort(t))
	term := &terminal{t: t, dir: t.TempDir(), home: t.TempDir(), service: "127.0.0.1:" + servicePort}
	term.addresses = strings.NewReplacer("3000", servicePort, "127.0.0.1:8081", admin, "https://hooks.example.com", "http://"+listen)
	term.env = []string{
		"PATH=" + filepath.Dir(relaytest.Binary) + ":" + os.Getenv("PATH"), "HOME=" + term.home,
		"RELAY_LISTEN=" + listen, "RELAY_ADMIN=" + admin, "HTTP_PROXY=" + proxy, "HTTPS_PROXY=" + proxy, "NO_PROXY=127.0.0.1",
	}
	require.NoError(t, os.WriteFile(filepath.Join(term.home, "exports"), nil, 0o600))
	return term
}

var (
	// asks finds the commands that a reader would answer with yes.
	asks = regexp.MustCompile(`(?m)^relay (replay|discard|erase) `)
	// endless finds the commands that run until Ctrl-C.
	endless = regexp.MustCompile(`\brelay (tail|listen|pull) `)
	// looks finds the blocks that change nothing, and so may be repeated until the relay has caught up.
	looks = regexp.MustCompile(`\A((cat|curl -s|relay (show|status|deliveries|events|requests|audit))\b.*\n)+\z`)
)

// follow runs a page's blocks in order.
func (term *terminal) follow(p page) {
	blocks := page(term.addresses.Replace(string(p))).fences()
	for i, b := range blocks {
		switch {
		case b.notRun:
		case b.file() != "":
			term.save(b.file(), b.text)
		case b.language == "sh" && i+1 < len(blocks) && blocks[i+1].language == "text" && blocks[i+1].adjacent:
			term.run(b.text, blocks[i+1].text)
		case b.language == "sh":
			term.run(b.text, "")
		}
	}
}

// save writes a file, and returns once a running relay has loaded it.
func (term *terminal) save(name, text string) {
	path := filepath.Join(term.dir, name)
	reloads := func() int { return strings.Count(term.log(), `"msg":"rules reloaded"`) }
	before := reloads()
	require.NoError(term.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(term.t, os.WriteFile(path, []byte(text), 0o600))
	if name == "rules.yaml" && term.relayPID != 0 {
		require.NoError(term.t, syscall.Kill(term.relayPID, syscall.SIGHUP))
		relaytest.Until(term.t, "the rules to reload", func() bool { return reloads() > before })
	}
}

func (term *terminal) log() string {
	text, _ := os.ReadFile(filepath.Join(term.dir, "relay.log")) // there is none before the relay starts
	return string(text)
}

// run runs a block, which must print what the page shows. It must succeed, unless the page shows an error.
func (term *terminal) run(script, shown string) {
	term.t.Helper()
	shell, output := term.start(script)
	if endless.MatchString(script) {
		term.interruptAtEnd(shell, output)
		term.await(script, shown, output)
		return
	}
	if strings.Contains(script, " &\n") {
		term.t.Cleanup(func() { _ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) })
	}
	err := shell.Wait()
	require.Equal(term.t, strings.Contains("\n"+shown, "\nrelay: "), err != nil, "%s\n%s%s", script, output(), term.log())
	require.NotContains(term.t, output(), "warning:", script)
	if looks.MatchString(script) && !shows(shown, output()) {
		term.await(script, shown, func() string {
			shell, output = term.start(script)
			require.NoError(term.t, shell.Wait(), output())
			return output()
		})
	}
	require.True(term.t, shows(shown, output()), "%s\nprinted:\n%s\nbut the page shows:\n%s", script, output(), shown)
	term.awaitServers(script)
}

func (term *terminal) start(script string) (shell *exec.Cmd, output func() string) {
	// A pipe would stay open for as long as a server in the background.
	file, err := os.CreateTemp(term.home, "output")
	require.NoError(term.t, err)
	defer file.Close()
	script = asks.ReplaceAllString(script, "$0--yes ")
	shell = exec.Command("sh", "-ec", `. "$HOME/exports"`+"\n"+script+`export -p >"$HOME/exports"; echo "$!" >"$HOME/background"`)
	shell.Dir, shell.Env, shell.Stdout, shell.Stderr = term.dir, term.env, file, file
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(term.t, shell.Start())
	return shell, func() string { return string(readPage(term.t, file.Name())) }
}

// interruptAtEnd leaves a command running, and requires that it has not ended by itself.
func (term *terminal) interruptAtEnd(shell *exec.Cmd, output func() string) {
	term.t.Cleanup(func() {
		_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL)
		require.ErrorContains(term.t, shell.Wait(), "killed", output())
	})
}

func (term *terminal) await(script, shown string, output func() string) {
	term.t.Helper()
	for deadline := time.Now().Add(relaytest.Patience); !shows(shown, output()); time.Sleep(50 * time.Millisecond) {
		require.True(term.t, time.Now().Before(deadline), "%s\nprinted:\n%s\nbut the page shows:\n%s", script, output(), shown)
	}
}

// awaitServers waits for what a block has started, which a reader is too slow to overtake.
func (term *terminal) awaitServers(script string) {
	if strings.Contains(script, "relay serve") {
		relaytest.Until(term.t, "the relay to start", func() bool { return strings.Contains(term.log(), `"msg":"ready"`) })
		pid, err := strconv.Atoi(strings.TrimSpace(string(readPage(term.t, filepath.Join(term.home, "background")))))
		require.NoError(term.t, err)
		term.relayPID = pid
	}
	if strings.Contains(script, "python3 service.py") {
		relaytest.Until(term.t, "the service to start", func() bool {
			connection, err := net.Dial("tcp", term.service)
			return err == nil && connection.Close() == nil
		})
	}
}

// varies finds the relay's own IDs, and the padding of tables.
var varies = regexp.MustCompile(`\b(req|ev|job)_[0-9a-f]{14}|[0-9a-f]{8}-[0-9a-f-]{27}| +`)

// shows reports whether output has the text that a page shows, in which … stands for anything.
func shows(shown, output string) bool {
	rest := varies.ReplaceAllString(output, "")
	for piece := range strings.SplitSeq(varies.ReplaceAllString(shown, ""), "…") {
		var found bool
		if _, rest, found = strings.Cut(rest, strings.TrimSpace(piece)); !found {
			return false
		}
	}
	return true
}
