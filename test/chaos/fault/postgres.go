package fault

import (
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"relay/internal/testenv"
	"relay/internal/testenv/relaytest"
)

// nobody is the user that PostgreSQL runs as when the test is root, which it refuses to be.
const nobody = 65534

// Postgres is a server of one test's own, which it may crash. It is set to
// answer before it flushes, and to flush late, so that a crash loses every
// commit for which the relay has not asked for better.
type Postgres struct {
	DSN string

	t       testing.TB
	bin     string
	dir     string
	port    int
	process *os.Process
	exited  chan struct{}
}

// NewPostgres runs a server on disk until the test ends.
func NewPostgres(t testing.TB, disk *Disk) *Postgres {
	t.Helper()
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // the pattern is valid
	if onPath, err := exec.LookPath("initdb"); err == nil {
		installed = append(installed, onPath)
	}
	if len(installed) == 0 {
		testenv.Missing(t, "PostgreSQL's server is not installed")
	}
	p := &Postgres{t: t, bin: filepath.Dir(installed[len(installed)-1]), dir: disk.Dir, port: freePort(t)}
	password := rand.Text()
	p.DSN = fmt.Sprintf("postgres://postgres:%s@127.0.0.1:%d/postgres?sslmode=disable", password, p.port)
	passwordFile := filepath.Join(p.dir, "password")
	require.NoError(t, os.WriteFile(passwordFile, []byte(password), 0o600))
	if os.Geteuid() == 0 {
		require.NoError(t, os.Chown(p.dir, nobody, nobody))
		require.NoError(t, os.Chown(passwordFile, nobody, nobody))
	}
	output, err := p.command("initdb", "-D", "data", "-U", "postgres", "-A", "md5", "--pwfile", passwordFile, "-E", "UTF8", "--no-locale", "--no-sync").CombinedOutput()
	require.NoError(t, err, "%s", output)
	t.Cleanup(p.Crash)
	p.Start()
	return p
}

// freePort picks below the range that the kernel hands out, so that nothing takes the port during a crash.
func freePort(t testing.TB) int {
	for {
		port := 10000 + mathrand.N(10000)
		if listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			require.NoError(t, listener.Close())
			return port
		}
	}
}

func (p *Postgres) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(p.bin, program), args...)
	command.Dir = p.dir
	if os.Geteuid() == 0 {
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return command
}

// Start returns once the server takes connections. It starts one unless one is running.
func (p *Postgres) Start() {
	p.t.Helper()
	relaytest.Until(p.t, "PostgreSQL to start", func() bool {
		if !p.running() {
			p.launch()
		}
		return len(p.backends()) > 0
	})
}

func (p *Postgres) launch() {
	server := p.command("postgres", "-D", "data", "-p", strconv.Itoa(p.port), "--listen_addresses=127.0.0.1", "--unix_socket_directories=",
		"--synchronous_commit=off", "--wal_writer_delay=10s", "--max_wal_size=128MB")
	require.NoError(p.t, server.Start())
	exited := make(chan struct{})
	p.process, p.exited = server.Process, exited
	go func() {
		defer close(exited)
		_ = server.Wait() // a crash is no clean exit
	}()
}

func (p *Postgres) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.process != nil
	}
}

// Crash ends all the server's processes at once, with nothing written that was not written already.
func (p *Postgres) Crash() {
	if p.running() {
		_ = p.process.Signal(syscall.SIGQUIT) // it may have just ended
		<-p.exited
	}
}

// PIDs returns the server's processes.
func (p *Postgres) PIDs() []int { return append(p.backends(), p.process.Pid) }

// backends returns nothing while the server takes no connections.
func (p *Postgres) backends() (pids []int) {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, p.DSN)
	if err != nil {
		return nil
	}
	defer conn.Close(ctx)
	_ = conn.QueryRow(ctx, `SELECT array_agg(pid) FROM pg_stat_activity`).Scan(&pids)
	return pids
}
