// Package cli is the command line: a file for each command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Groups of commands in the help text.
const (
	groupRun     = "run"
	groupRules   = "rules"
	groupInspect = "inspect"
	groupAct     = "act"
)

// Main runs the command that the process's arguments name, and returns the
// exit code: 0, 1 for a failure or 2 for a usage error.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)

	root := NewRoot()
	// Cobra checks commands, flags and arguments before it runs this hook.
	accepted := false
	root.PersistentPreRun = func(*cobra.Command, []string) { accepted = true }

	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, "relay:", err)
	}
	if _, misused := errors.AsType[usageError](err); misused || !accepted {
		fmt.Fprintf(os.Stderr, "See '%s --help'.\n", command.CommandPath())
		return 2
	}
	return 1
}

// errReported is a failure that the command has explained already.
var errReported = errors.New("failed")

type usageError struct{ error }

// misuse returns an error that exits with code 2.
func misuse(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// commands holds a constructor from each command's file.
var commands []func() *cobra.Command

// NewRoot returns the whole tree of commands.
func NewRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "relay",
		Short: "Verify, store, reshape and deliver webhooks",
		Long: `Verify, store, reshape and deliver webhooks.

The relay stands between webhook providers and your services. It keeps each webhook,
and retries until your service accepts it.

Run 'relay demo' to see it work, or 'relay init' to write your first rules.`,
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().String("config", "", "YAML file of settings, whose keys are the names of the flags")
	root.AddGroup(
		&cobra.Group{ID: groupRun, Title: "Run:"},
		&cobra.Group{ID: groupRules, Title: "Write rules:"},
		&cobra.Group{ID: groupInspect, Title: "Find out what happened:"},
		&cobra.Group{ID: groupAct, Title: "Put things right:"},
	)
	for _, command := range commands {
		root.AddCommand(command())
	}
	showUsageOnWrongCount(root)
	return root
}

// showUsageOnWrongCount adds what the arguments are to cobra's error, which only counts them.
func showUsageOnWrongCount(parent *cobra.Command) {
	for _, command := range parent.Commands() {
		if validate := command.Args; validate != nil {
			command.Args = func(command *cobra.Command, args []string) error {
				if err := validate(command, args); err != nil {
					return fmt.Errorf("%w\nUsage: %s", err, command.UseLine())
				}
				return nil
			}
		}
		showUsageOnWrongCount(command)
	}
}
