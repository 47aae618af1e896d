package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"relay/internal/demo"
)

func init() { commands = append(commands, newDemoCommand) }

func newDemoCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "demo",
		GroupID: groupRun,
		Short:   "Watch a webhook be verified, stored, transformed, retried and delivered",
		Long: `Runs a real relay on a scratch database, with sample providers and unreliable services,
all on this machine, and narrates what happens to a webhook.

On a terminal it then fills the dashboard with traffic until you press Ctrl-C.`,
		Example: "  relay demo\n  relay demo --stay=false",
		Args:    cobra.NoArgs,
		RunE:    runDemo,
	}
	command.Flags().Bool("stay", false, "go on after the tour, with the dashboard (default: on a terminal)")
	return command
}

func runDemo(command *cobra.Command, _ []string) (err error) {
	running, err := demo.Start(command.Context(), version)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, running.Close()) }()
	story, err := running.Tour(command.Context(), command.OutOrStdout())
	if err != nil {
		return err
	}
	stay := printsToTerminal(command)
	if command.Flags().Changed("stay") {
		stay, _ = command.Flags().GetBool("stay")
	}
	if _, err = fmt.Fprint(command.OutOrStdout(), outlineStory(story)); err != nil || !stay {
		return err
	}
	return running.SendTraffic(command.Context(), command.OutOrStdout())
}
