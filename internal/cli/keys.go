package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"relay/internal/admin/client"
	"relay/internal/service"
	"relay/internal/terminal"
)

func init() { commands = append(commands, newKeysCommand) }

func newKeysCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "keys",
		Short: "Make, list and revoke the keys that people and programs use",
		Long: `A key gives one person or program access. Use it like the admin token: in
RELAY_ADMIN_TOKEN, in a call of the API, or on the dashboard's sign-in page.
Its role says what it may do:

  viewer     look at webhooks, deliveries and the status, and use the playground
  operator   also replay, discard, pause, recover, listen and make catch URLs
  admin      also erase, back up, manage keys and read the audit trail`,
		GroupID: groupAct,
		Example: "  relay keys create support --role viewer\n  relay keys list\n  relay keys revoke support",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(newKeysCreateCommand(), newKeysListCommand(), newKeysRevokeCommand())
	return command
}

func newKeysCreateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "create NAME --role ROLE",
		Short: "Make a key, and print its token once",
		Example: `  relay keys create support --role viewer
  relay keys create payments --role operator --source stripe --expires 90d`,
		Args: cobra.ExactArgs(1),
	}
	var wanted service.NewKey
	command.Flags().StringVar((*string)(&wanted.Role), "role", "", "viewer, operator or admin")
	command.Flags().StringArrayVar(&wanted.Sources, "source", nil, "limit the key to this source; may be repeated")
	command.Flags().StringVar(&wanted.Expires, "expires", "never", "how long the key works, such as 90d")
	return callsAPI(command, func(command *cobra.Command, api *client.Client, args []string) error {
		// An unset shell variable must not make a key that lasts for ever.
		if strings.TrimSpace(wanted.Expires) == "" {
			return misuse("--expires is empty")
		}
		wanted.Name = args[0]
		var made service.Key
		if err := api.Call(command.Context(), http.MethodPost, "/keys", wanted, &made); err != nil {
			return err
		}
		if len(made.Sources) > 0 {
			defer command.PrintErrln("While any key is limited to sources, /metrics takes a key that is not. Give Prometheus a viewer's key.")
		}
		if wantsJSON(command) {
			return terminal.JSON(command.OutOrStdout(), made)
		}
		_, err := fmt.Fprintf(command.OutOrStdout(), "name:  %s\ntoken: %s\n", made.Name, made.Token)
		command.PrintErrln("\nThe token is not shown again. Set it as RELAY_ADMIN_TOKEN, or sign in to the dashboard with it.")
		return err
	})
}

var keyListing = listing[service.Key]{
	"keys", []string{"NAME", "ROLE", "SOURCES", "EXPIRES", "CREATED", "BY"},
	func(k service.Key) []string {
		return []string{k.Name, string(k.Role), cmp.Or(strings.Join(k.Sources, ","), "(all)"), expiry(k.ExpiresAt), terminal.Time(k.CreatedAt), k.CreatedBy}
	},
}

func newKeysListCommand() *cobra.Command {
	return callsAPI(&cobra.Command{
		Use:     "list",
		Short:   "List the keys, without their tokens",
		Example: "  relay keys list",
		Args:    cobra.NoArgs,
	}, func(command *cobra.Command, api *client.Client, _ []string) error {
		var all service.Keys
		if err := api.Get(command.Context(), "/keys", nil, &all); err != nil {
			return err
		}
		if len(all.Items) == 0 && !wantsJSON(command) {
			command.PrintErrln("No keys. Make one with 'relay keys create NAME --role viewer'.")
		}
		return keyListing.printer(command)(all.Items)
	})
}

func newKeysRevokeCommand() *cobra.Command {
	return callsAPI(&cobra.Command{
		Use:     "revoke NAME",
		Short:   "Revoke a key, and end its sessions on every node",
		Example: "  relay keys revoke support",
		Args:    cobra.ExactArgs(1),
	}, func(command *cobra.Command, api *client.Client, args []string) error {
		if strings.Trim(args[0], " .") == "" {
			return misuse("the key's name is empty")
		}
		var revoked service.Key
		if err := api.Call(command.Context(), http.MethodDelete, "/keys/"+url.PathEscape(args[0]), nil, &revoked); err != nil {
			return err
		}
		if wantsJSON(command) {
			return terminal.JSON(command.OutOrStdout(), revoked)
		}
		_, err := fmt.Fprintf(command.OutOrStdout(), "Revoked %s.\n", revoked.Name)
		return err
	})
}
