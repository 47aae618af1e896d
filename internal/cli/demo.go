package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"relay/internal/demo"
)

func init() { commands = append(commands, newDemoCommand) }

func newDemoCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		GroupID: groupRun,
		Short:   "Watch a webhook be verified, stored, transformed, retried and delivered",
		Long:    "Run the real server on a scratch database, with a sample provider and a flaky service, all on loopback.",
		Example: "  relay demo",
		Args:    cobra.NoArgs,
		RunE:    runDemo,
	}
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
	_, err = fmt.Fprint(command.OutOrStdout(), outlineStory(story))
	return err
}
