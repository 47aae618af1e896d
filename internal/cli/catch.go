package cli

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"relay/internal/admin/client"
	"relay/internal/service"
	"relay/internal/terminal"
)

func init() { commands = append(commands, newCatchCommand) }

func newCatchCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "catch",
		Short: "Make a URL that records requests, to see what a provider sends",
		Long: `Makes a URL that stores every request that it gets, and delivers nothing.

When you know what the provider sends, add a source whose token is the last part
of the URL. The source then takes the URL over, so nothing changes at the provider.`,
		GroupID: groupInspect,
		Example: `  relay catch
  relay catch --expires 1h --rate 10/m --json`,
		Args: cobra.NoArgs,
	}
	var wanted service.NewCatch
	command.Flags().StringVar(&wanted.Expires, "expires", service.DefaultCatchLifetime, "how long the URL records, or never")
	command.Flags().StringVar(&wanted.Rate, "rate", service.DefaultCatchRate, "how many requests it takes in a period; the rest get 429")
	command.AddCommand(newCatchListCommand(), newCatchDeleteCommand())
	return callsAPI(command, func(command *cobra.Command, api *client.Client, _ []string) error {
		var made service.Catch
		if err := api.Call(command.Context(), http.MethodPost, "/catches", wanted, &made); err != nil {
			return err
		}
		if wantsJSON(command) {
			return terminal.JSON(command.OutOrStdout(), made)
		}
		// The URL alone is the output, for $(relay catch).
		if _, err := fmt.Fprintln(command.OutOrStdout(), made.URL); err != nil {
			return err
		}
		command.PrintErrf("\nExpires: %s\nSee its hits: relay requests --source %s\nKeep the URL: give a source in the rules the token %s\n",
			expiry(made.ExpiresAt), made.Name, made.Token)
		return nil
	})
}

func expiry(at *time.Time) string {
	switch {
	case at == nil:
		return "never"
	case at.Before(time.Now()):
		return "expired"
	}
	return terminal.Time(*at)
}

func newCatchListCommand() *cobra.Command {
	return callsAPI(&cobra.Command{
		Use:     "list",
		Short:   "List catch URLs, newest first",
		Example: "  relay catch list",
		Args:    cobra.NoArgs,
	}, func(command *cobra.Command, api *client.Client, _ []string) error {
		var all service.Catches
		if err := api.Get(command.Context(), "/catches", nil, &all); err != nil {
			return err
		}
		if len(all.Items) == 0 && !wantsJSON(command) {
			command.PrintErrln("No catch URLs. Make one with 'relay catch'.")
		}
		table := terminal.NewTable(command.OutOrStdout(), "NAME", "CAPTURES", "RATE", "EXPIRES", "URL")
		for _, c := range all.Items {
			if !wantsJSON(command) {
				table.Row(c.Name, strconv.FormatInt(c.Captures, 10), c.Rate, expiry(c.ExpiresAt), c.URL)
			} else if err := terminal.JSON(command.OutOrStdout(), c); err != nil {
				return err
			}
		}
		return table.Flush()
	})
}

func newCatchDeleteCommand() *cobra.Command {
	return callsAPI(&cobra.Command{
		Use:     "delete NAME|TOKEN|URL",
		Short:   "Delete a catch URL and the requests that it captured",
		Example: "  relay catch delete catch:3f9a1c07d2",
		Args:    cobra.ExactArgs(1),
	}, func(command *cobra.Command, api *client.Client, args []string) error {
		var all service.Catches
		if err := api.Get(command.Context(), "/catches", nil, &all); err != nil {
			return err
		}
		pieces := strings.Split(strings.TrimSpace(args[0]), "/")
		found := slices.IndexFunc(all.Items, func(c service.Catch) bool { return pieces[0] == c.Name || slices.Contains(pieces, c.Token) })
		if found < 0 {
			return errors.New("no such catch URL: see 'relay catch list'")
		}
		var deleted service.DeletedCatch
		if err := api.Call(command.Context(), http.MethodDelete, "/catches/"+url.PathEscape(all.Items[found].Name), nil, &deleted); err != nil {
			return err
		}
		if wantsJSON(command) {
			return terminal.JSON(command.OutOrStdout(), deleted)
		}
		_, err := fmt.Fprintf(command.OutOrStdout(), "Deleted %s, with %s.\n", deleted.Name, count(deleted.Captures, "capture", "captures"))
		return err
	})
}
