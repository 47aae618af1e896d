// Package servers runs the brokers that the tests and the benchmarks deliver to, on loopback. NATS and
// RabbitMQ are the real servers. franz-go's kfake stands in for Kafka, and moto for SQS.
//
// Each server's Keys is a destination that reaches it, as YAML in flow style without its braces.
package servers

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
	"relay/internal/testenv/testnet"
)

// MaxMessage is the size limit that every broker is given.
const MaxMessage = 64 << 10

// Process is a server that runs until the test ends, unless the test kills it.
type Process struct {
	// Address is where it listens once it is up.
	Address string

	t         testing.TB
	line, env []string
	dir       string
	command   *exec.Cmd
	exited    chan struct{}
}

// Installed returns the first of the programs that is there.
func Installed(t testing.TB, programs ...string) string {
	for _, program := range programs {
		if path, err := exec.LookPath(program); err == nil {
			return path
		}
	}
	testenv.Missing(t, programs[0]+" is not installed")
	return ""
}

// File returns the path of a new temporary file.
func File(t testing.TB, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func freeAddress(t testing.TB) (address, port string) {
	port = fmt.Sprint(testnet.StablePort(t))
	return "127.0.0.1:" + port, port
}

func (p *Process) start() *Process {
	p.t.Cleanup(p.Kill)
	p.Restart()
	return p
}

// Restart returns once the server listens.
func (p *Process) Restart() {
	var output bytes.Buffer
	command, exited := exec.Command(p.line[0], p.line[1:]...), make(chan struct{})
	command.Dir, command.Env, command.Stdout, command.Stderr = p.dir, append(os.Environ(), p.env...), &output, &output
	require.NoError(p.t, command.Start())
	p.command, p.exited = command, exited
	go func() {
		defer close(exited)
		_ = command.Wait() // it ends by being killed
	}()
	// RabbitMQ takes minutes on a busy machine.
	for deadline := time.After(5 * relaytest.Patience); ; {
		if conn, err := net.Dial("tcp", p.Address); err == nil && conn.Close() == nil {
			return
		}
		select {
		case <-exited:
			p.t.Fatalf("%s ended:\n%s", p.line[0], &output)
		case <-deadline:
			p.t.Fatalf("%s does not listen", p.line[0])
		case <-time.After(25 * time.Millisecond):
		}
	}
}

// Stop lets the server shut down cleanly.
func (p *Process) Stop() { p.end(syscall.SIGTERM) }

// Kill ends the server at once.
func (p *Process) Kill() { p.end(syscall.SIGKILL) }

func (p *Process) end(signal os.Signal) {
	if p.command != nil {
		_ = p.command.Process.Signal(signal) // it may have ended already
		<-p.exited
	}
}
