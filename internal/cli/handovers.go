package cli

import (
	"net/url"

	"github.com/spf13/cobra"

	"relay/internal/admin/client"
	"relay/internal/service"
	"relay/internal/terminal"
)

func init() { commands = append(commands, newHandoversCommand) }

func newHandoversCommand() *cobra.Command {
	return callsAPI(&cobra.Command{
		Use:   "handovers SOURCE",
		Short: "Show the secret that a provider such as Notion or Asana has sent",
		Long: `Some providers choose the secret themselves, and send it in their first request. This lists
the secrets that came in that way while the source had none, newest first.

Anyone can send such a request, so take the secret that came when you created the webhook.
They are never stored. The node that got one holds it until it stops or the rules change.`,
		GroupID: groupRules,
		Example: "  relay handovers notion",
		Args:    cobra.ExactArgs(1),
	}, func(command *cobra.Command, api *client.Client, args []string) error {
		var all service.Handovers
		if err := api.Get(command.Context(), "/sources/"+url.PathEscape(args[0])+"/handovers", nil, &all); err != nil {
			return err
		}
		if len(all.Items) == 0 && !wantsJSON(command) {
			command.PrintErrln("This node holds none. Have the provider send it again, or ask the other nodes with --admin.")
			return nil
		}
		table := terminal.NewTable(command.OutOrStdout(), "AT", "FROM", "UNVERIFIED SECRET")
		for _, h := range all.Items {
			if !wantsJSON(command) {
				table.Row(terminal.Time(h.At), h.From, h.Secret)
			} else if err := terminal.JSON(command.OutOrStdout(), h); err != nil {
				return err
			}
		}
		return table.Flush()
	})
}
