package cli

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"relay/internal/admin/client"
	"relay/internal/health"
	"relay/internal/terminal"
)

func init() { commands = append(commands, newPauseCommand, newResumeCommand) }

func newPauseCommand() *cobra.Command {
	return newSwitchCommand("pause", "Paused", "Stop sending to a destination; its deliveries wait and keep their retries")
}

func newResumeCommand() *cobra.Command {
	return newSwitchCommand("resume", "Resumed", "Start sending to a paused destination again")
}

func newSwitchCommand(verb, done, short string) *cobra.Command {
	return callsAPI(&cobra.Command{
		Use:     verb + " DESTINATION",
		Short:   short,
		GroupID: groupAct,
		Example: "  relay " + verb + " billing",
		Args:    cobra.ExactArgs(1),
	}, func(command *cobra.Command, api *client.Client, args []string) error {
		if args[0] == "" {
			return misuse("the destination's name is empty")
		}
		var destination health.Destination
		if err := api.Call(command.Context(), http.MethodPost, "/destinations/"+url.PathEscape(args[0])+"/"+verb, nil, &destination); err != nil {
			return err
		}
		if wantsJSON(command) {
			return terminal.JSON(command.OutOrStdout(), destination)
		}
		_, err := fmt.Fprintf(command.OutOrStdout(), "%s %s, with %s pending.\n",
			done, terminal.Line(destination.Name), count(destination.Pending, "delivery", "deliveries"))
		return err
	})
}
