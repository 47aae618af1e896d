package cli

import (
	"fmt"
	"net/url"

	"github.com/spf13/cobra"

	"relay/internal/admin/client"
	"relay/internal/history"
	"relay/internal/terminal"
)

func init() { commands = append(commands, newDiffCommand) }

func newDiffCommand() *cobra.Command {
	return callsAPI(&cobra.Command{
		Use:   "diff ID ID",
		Short: "Compare two requests: their headers, and their bodies field by field",
		Long: `Compares two requests: their headers, and their bodies field by field. If you give the ID
of an event or a delivery, it uses the event's payload and the request that first carried it.`,
		GroupID: groupInspect,
		Example: "  relay diff req_0657d1c2a4f3b0 req_0657d1c2b91e07\n  relay diff evt_1 evt_2 --json",
		Args:    cobra.ExactArgs(2),
	}, func(command *cobra.Command, api *client.Client, args []string) error {
		var diff history.Diff
		if err := api.Get(command.Context(), "/diff", url.Values{"a": {args[0]}, "b": {args[1]}}, &diff); err != nil {
			return err
		}
		if wantsJSON(command) {
			return terminal.JSON(command.OutOrStdout(), diff)
		}
		page := &terminal.Outline{}
		page.Line(0, "- %s", describeRequest(diff.A))
		page.Line(0, "+ %s", describeRequest(diff.B))
		outlineChanges(page, "Method, path, query and headers", diff.Head, "the same")
		switch {
		case diff.Text != "":
			page.Line(0, "")
			page.Line(0, "Body:")
			page.Block(1, diff.Text)
		case diff.SameBytes:
			outlineChanges(page, "Body", nil, "the same")
		default:
			outlineChanges(page, "Body", diff.Body, "the same values, written differently")
		}
		_, err := fmt.Fprint(command.OutOrStdout(), page)
		return err
	})
}

func outlineChanges(page *terminal.Outline, title string, changes []history.Change, otherwise string) {
	page.Line(0, "")
	if len(changes) == 0 {
		page.Line(0, "%s: %s", title, otherwise)
		return
	}
	page.Line(0, "%s:", title)
	for _, change := range changes {
		outlineChange(page, 1, change)
	}
}

func outlineChange(page *terminal.Outline, depth int, change history.Change) {
	if change.A != "" {
		page.Line(depth, "- %s: %s", change.Path, change.A)
	}
	if change.B != "" {
		page.Line(depth, "+ %s: %s", change.Path, change.B)
	}
}
