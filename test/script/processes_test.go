package script

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"relay/internal/testenv/relaytest"
)

// running holds, for one script, what `stop NAME` calls.
type running map[string]func() error

type runningKey struct{}

func keep(script *testscript.TestScript, name string, stop func() error) {
	stop = sync.OnceValue(stop)
	script.Value(runningKey{}).(running)[name] = stop
	script.Defer(func() { _ = stop() })
}

func demand(script *testscript.TestScript, negated bool, args []string, least int, usage string) {
	if negated || len(args) < least {
		script.Fatalf("usage: %s", usage)
	}
}

// start runs a program in the background, with its output in NAME.out and NAME.err.
func start(script *testscript.TestScript, negated bool, args []string) {
	demand(script, negated, args, 2, "start NAME PROGRAM ARG...")
	script.Check(script.Exec("env", "-0"))
	ctx, interrupt := context.WithCancel(context.Background())
	program := exec.CommandContext(ctx, args[1], args[2:]...)
	program.Dir, program.Env = script.MkAbs("."), strings.Split(strings.TrimSuffix(script.ReadFile("stdout"), "\x00"), "\x00")
	program.Cancel, program.WaitDelay = func() error { return program.Process.Signal(os.Interrupt) }, relaytest.Patience
	create := func(suffix string) *os.File {
		file, err := os.Create(script.MkAbs(args[0] + suffix))
		script.Check(err)
		script.Defer(func() { _ = file.Close() })
		return file
	}
	program.Stdout, program.Stderr = create(".out"), create(".err")
	script.Check(program.Start())
	keep(script, args[0], func() error {
		interrupt()
		if err := program.Wait(); !program.ProcessState.Success() {
			return err
		}
		return nil
	})
}

// halt ends what was started under a name, and requires a clean exit.
func halt(script *testscript.TestScript, negated bool, args []string) {
	demand(script, negated, args, 1, "halt NAME")
	script.Check(script.Value(runningKey{}).(running)[args[0]]())
}

// serve starts `relay serve` under the name relay, on free ports, or after a halt on those that it had.
func serve(script *testscript.TestScript, negated bool, args []string) {
	for _, name := range []string{"RELAY_LISTEN", "RELAY_ADMIN"} {
		if script.Getenv(name) == "" {
			script.Setenv(name, "127.0.0.1:0")
		}
	}
	start(script, negated, append([]string{"relay", "relay", "serve"}, args...))
	ready := regexp.MustCompile(`.*"msg":"ready".*`)
	eventually(script, false, []string{ready.String(), "cat", "relay.err"})
	var addresses struct{ Listen, Admin string }
	script.Check(json.Unmarshal([]byte(ready.FindString(script.ReadFile("relay.err"))), &addresses))
	script.Setenv("RELAY_LISTEN", strings.TrimPrefix(addresses.Listen, "http://"))
	script.Setenv("RELAY_ADMIN", strings.TrimPrefix(addresses.Admin, "http://"))
}

// eventually runs a program again and again, until its output matches.
func eventually(script *testscript.TestScript, negated bool, args []string) {
	demand(script, negated, args, 2, "eventually REGEXP PROGRAM ARG...")
	pattern := regexp.MustCompile("(?m)" + args[0])
	for deadline := time.Now().Add(relaytest.Patience); ; time.Sleep(20 * time.Millisecond) {
		err := script.Exec(args[1], args[2:]...)
		if err == nil && pattern.MatchString(script.ReadFile("stdout")) {
			return
		}
		if time.Now().After(deadline) {
			script.Fatalf("the output never matched %#q (last error: %v)", args[0], err)
		}
	}
}

// capture sets a variable to what the first group of a pattern matches in the last output.
func capture(script *testscript.TestScript, negated bool, args []string) {
	demand(script, negated, args, 2, "capture VARIABLE REGEXP")
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(script.ReadFile("stdout"))
	if len(match) < 2 {
		script.Fatalf("no match for %#q in stdout", args[1])
	}
	script.Setenv(args[0], match[1])
}
