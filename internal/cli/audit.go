package cli

import (
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"relay/internal/admin/client"
	"relay/internal/audit"
	"relay/internal/history"
	"relay/internal/service"
	"relay/internal/terminal"
)

func init() { commands = append(commands, newAuditCommand) }

var auditListing = listing[audit.Entry]{
	"entries", []string{"AT", "ACTOR", "ADDRESS", "ACTION", "TARGET", "DETAIL"},
	func(e audit.Entry) []string {
		return []string{terminal.Time(e.At), e.Actor, e.Address, string(e.Action), terminal.Shorten(e.Target, idWidth), terminal.Shorten(e.Remarks(), reasonWidth)}
	},
}

func newAuditCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "audit",
		Short:   "List who did what, newest first",
		Long:    "List every action, sign-in, refusal, backup and change of the rules, newest first. It needs the role admin.",
		GroupID: groupInspect,
		Example: "  relay audit\n  relay audit --actor support --since 7d\n  relay audit --action erase --limit 0 --json",
		Args:    cobra.NoArgs,
	}
	for _, field := range service.AuditFields {
		command.Flags().String(field.Name, "", field.Help)
	}
	limit := command.Flags().Uint("limit", history.DefaultLimit, "most entries to print, or 0 for all")
	cursor := command.Flags().String("cursor", "", "continue after the entry with this ID, such as the last of an earlier list")
	return callsAPI(command, func(command *cobra.Command, api *client.Client, _ []string) error {
		query, err := readAuditFilter(command)
		if err != nil {
			return err
		}
		printRows, printed := auditListing.printer(command), 0
		page := history.Page[audit.Entry]{Next: *cursor, More: true}
		for page.More && (*limit == 0 || printed < int(*limit)) {
			size := history.MaxLimit
			if *limit > 0 {
				size = min(size, int(*limit)-printed)
			}
			query.Set("limit", strconv.Itoa(size))
			query.Set("cursor", page.Next)
			page = history.Page[audit.Entry]{}
			if err := api.Get(command.Context(), "/audit", query, &page); err != nil {
				return err
			}
			if err := printRows(page.Items); err != nil {
				return err
			}
			printed += len(page.Items)
		}
		switch {
		case wantsJSON(command):
		case page.More:
			command.PrintErrf("For older entries add --cursor %s, or raise --limit.\n", page.Next)
		case printed == 0:
			command.PrintErrln("No entries match.")
		}
		return nil
	})
}

// readAuditFilter reads times here, so that they are in the user's zone and stay the same for every page.
func readAuditFilter(command *cobra.Command) (url.Values, error) {
	given, err := readFields(command, service.AuditFields)
	if err != nil {
		return nil, err
	}
	filter, err := service.ParseAuditFilter(given, time.Now())
	if err != nil {
		return nil, usageError{err}
	}
	query := history.Filter{Since: filter.Since, Until: filter.Until}.Values()
	query.Set("actor", strings.TrimSpace(filter.Actor))
	query.Set("action", string(filter.Action))
	query.Set("target", strings.TrimSpace(filter.Target))
	return query, nil
}
