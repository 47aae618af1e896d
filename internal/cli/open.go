package cli

import (
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"relay/internal/admin/client"
	"relay/internal/service"
	"relay/internal/terminal"
)

func init() { commands = append(commands, newOpenCommand) }

func newOpenCommand() *cobra.Command {
	return callsAPI(&cobra.Command{
		Use:     "open",
		GroupID: groupInspect,
		Short:   "Sign in to the dashboard",
		Long: `Prints a link that signs you in to the dashboard, and on a terminal opens it too.
The link works once, and for ten minutes.`,
		Example: "  relay open\n  relay open --admin https://relay.internal --json",
		Args:    cobra.NoArgs,
	}, runOpen)
}

func runOpen(command *cobra.Command, api *client.Client, _ []string) error {
	var link service.Link
	if err := api.Call(command.Context(), http.MethodPost, "/sign-in-links", nil, &link); err != nil {
		return err
	}
	url := api.URL() + link.Path
	if wantsJSON(command) {
		return terminal.JSON(command.OutOrStdout(), struct {
			URL       string    `json:"url"`
			ExpiresAt time.Time `json:"expires_at"`
		}{url, link.ExpiresAt})
	}
	if _, err := fmt.Fprintln(command.OutOrStdout(), terminal.Line(url)); err != nil {
		return err
	}
	if printsToTerminal(command) && browser.OpenURL(url) != nil {
		command.PrintErrln("Open that link in a browser. It works once.")
	}
	return nil
}

func printsToTerminal(command *cobra.Command) bool {
	file, ok := command.OutOrStdout().(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
