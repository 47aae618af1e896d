package main

import (
	"bufio"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"
)

const (
	postgresVariable = "RELAY_TEST_POSTGRES"
	adminToken       = "bench-admin-token-0123456789"
)

// site is a rules file and an empty database.
type site struct {
	dir, dsn, postgresName string
	// binary is the relay that runs there.
	binary string
}

func (b *bench) newSite(rulesText string) *site {
	s := &site{dir: must(os.MkdirTemp("", "relay-bench-")), binary: *binary}
	check(os.WriteFile(filepath.Join(s.dir, "rules.yaml"), []byte(rulesText), 0o600))
	s.dsn = filepath.Join(s.dir, "relay.db")
	if b.database == "postgres" {
		address := must(url.Parse(os.Getenv(postgresVariable)))
		s.postgresName = "relay_bench_" + strings.ToLower(rand.Text())
		execute("pgx", address.String(), "CREATE DATABASE "+s.postgresName)
		address.Path = s.postgresName
		s.dsn = address.String()
	}
	return s
}

func (s *site) remove() {
	if s.postgresName != "" {
		execute("pgx", os.Getenv(postgresVariable), "DROP DATABASE "+s.postgresName+" WITH (FORCE)")
	}
	check(os.RemoveAll(s.dir))
}

func execute(driver, dsn, statement string) {
	pool := must(sql.Open(driver, dsn))
	defer pool.Close()
	must(pool.Exec(statement))
}

// size returns the bytes that the database takes, without its write-ahead log.
func (s *site) size() (bytes int64) {
	if s.postgresName == "" {
		return must(os.Stat(s.dsn)).Size()
	}
	pool := must(sql.Open("pgx", s.dsn))
	defer pool.Close()
	check(pool.QueryRow(`SELECT pg_database_size(current_database())`).Scan(&bytes))
	return bytes
}

// relay is a running `relay serve`.
type relay struct {
	*site
	process
	origin, hook, admin string
	// startup is the time from exec to ready.
	startup time.Duration
}

// process is a program that runs beside the benchmark.
type process struct{ cmd *exec.Cmd }

var running = map[process]bool{}

func startProcess(command *exec.Cmd) process {
	check(command.Start())
	running[process{command}] = true
	return process{command}
}

func stopAll() {
	for p := range running {
		_ = p.cmd.Process.Kill()
	}
	cleanUpTo(0)
}

// serve runs a relay on a new site for the length of use.
func (b *bench) serve(rulesText string, use func(*relay), args ...string) {
	s := b.newSite(rulesText)
	defer s.remove()
	r := s.start(args...)
	defer r.stop(syscall.SIGTERM)
	use(r)
}

func (s *site) command(args ...string) *exec.Cmd {
	command := exec.Command(must(filepath.Abs(s.binary)), args...)
	command.Dir, command.Env = s.dir, append(os.Environ(), "RELAY_DB="+s.dsn, "RELAY_ADMIN_TOKEN="+adminToken)
	return command
}

func (s *site) start(args ...string) *relay {
	return s.launch(append([]string{"serve", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"}, args...)...)
}

// launch runs the site's binary, until that logs that it is ready.
func (s *site) launch(args ...string) *relay {
	command := s.command(args...)
	log := must(command.StderrPipe())
	began := time.Now()
	r := &relay{site: s, process: startProcess(command)}
	var said strings.Builder
	for lines := bufio.NewScanner(log); lines.Scan(); fmt.Fprintln(&said, lines.Text()) {
		var line struct{ Msg, Listen, Admin string }
		if json.Unmarshal(lines.Bytes(), &line) == nil && line.Msg == "ready" {
			r.origin, r.hook, r.admin, r.startup = line.Listen, line.Listen+"/hooks/bench", line.Admin, time.Since(began)
			go io.Copy(io.Discard, log) //nolint:errcheck // it ends with the process
			return r
		}
	}
	check(errors.New("the relay did not start: " + said.String()))
	return nil
}

func (p process) stop(signal syscall.Signal) {
	if running[p] {
		delete(running, p)
		check(p.cmd.Process.Signal(signal))
		_ = p.cmd.Wait()
	}
}

// run runs a command against the relay, and returns its output.
func (r *relay) run(args ...string) []byte {
	return output(r.command(append(args, "--admin", r.admin)...))
}

func output(command *exec.Cmd) []byte {
	out, err := command.Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		err = fmt.Errorf("%s: %s%s", command, out, exit.Stderr)
	}
	return must(out, err)
}

// memory returns a line of Linux's /proc/PID/status, such as VmRSS, in MiB. It is 0 once the process has ended.
func (p process) memory(field string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	line := regexp.MustCompile(field + `:\s+(\d+)`).FindSubmatch(status)
	if line == nil {
		return 0
	}
	return must(strconv.ParseFloat(string(line[1]), 64)) / 1024
}

// cpu returns the processor time that the process has used.
func (p process) cpu() time.Duration {
	const userTicks, systemTicks, tick = 13, 14, 10 * time.Millisecond
	fields := strings.Fields(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid)))))
	return time.Duration(must(strconv.Atoi(fields[userTicks]))+must(strconv.Atoi(fields[systemTicks]))) * tick
}
