package cli

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"relay/internal/admin/client"
	"relay/internal/history"
	"relay/internal/terminal"
)

func init() { commands = append(commands, newRequestsCommand, newEventsCommand, newDeliveriesCommand) }

// Tables cut long IDs and reasons to these widths. --json and `relay show` have them whole.
const (
	idWidth     = 48
	reasonWidth = 120
)

// A listing says how one of the API's lists is printed.
type listing[Row any] struct {
	name     string
	headings []string
	cells    func(Row) []string
}

var requestListing = listing[history.Request]{
	"requests", []string{"ID", "RECEIVED", "SOURCE", "METHOD", "SIZE", "STATUS", "REASON"},
	func(r history.Request) []string {
		return []string{
			r.ID, terminal.Time(r.ReceivedAt), r.Source, r.Method, humanize.IBytes(uint64(r.Size)),
			string(r.Status), terminal.Shorten(withDiffers(r.Reason, r.Differs, "its payload differs"), reasonWidth),
		}
	},
}

var eventListing = listing[history.Event]{
	"events", []string{"ID", "RECEIVED", "SOURCE", "TYPE", "EVENT ID", "NOTE"},
	func(e history.Event) []string {
		return []string{
			e.ID, terminal.Time(e.ReceivedAt), e.Source, terminal.Shorten(e.Type, idWidth),
			terminal.Shorten(e.EventID, idWidth), terminal.Shorten(withDiffers(e.Note, e.Differs, "a duplicate's payload differs"), reasonWidth),
		}
	},
}

var deliveryListing = listing[history.Delivery]{
	"deliveries", []string{"ID", "CREATED", "EVENT ID", "RULE", "DESTINATION", "STATUS", "ATTEMPTS", "REASON"},
	func(d history.Delivery) []string {
		return []string{
			d.ID, terminal.Time(d.CreatedAt), terminal.Shorten(d.EventID, idWidth), d.Rule, d.Destination,
			string(d.Status), strconv.Itoa(d.Attempts), terminal.Shorten(d.Reason, reasonWidth),
		}
	},
}

func newRequestsCommand() *cobra.Command {
	return requestListing.command("List the HTTP requests that arrived, newest first",
		"accepted, duplicate, rejected, handshake or captured", `  relay requests --status rejected --since 1h
  relay requests --status rejected --text evt_1NG8Du2eZvKYlo2C
  relay requests --source stripe --json`)
}

func newEventsCommand() *cobra.Command {
	return eventListing.command("List stored events, newest first",
		"that of a delivery, duplicate (it came again) or unmatched (no rule took it)", `  relay events --source stripe --type 'invoice.*'
  relay events --status unmatched
  relay events --text cus_42 --since 7d
  relay events --where '.data.object.customer == "cus_42"'`)
}

func newDeliveriesCommand() *cobra.Command {
	return deliveryListing.command("List deliveries, newest first",
		"pending, delivered, failed, skipped or discarded", `  relay deliveries --status failed --since 2d
  relay deliveries --destination billing --status pending --limit 0 --json`)
}

func (l listing[Row]) command(short, statuses, example string) *cobra.Command {
	command := &cobra.Command{Use: l.name, Short: short, GroupID: groupInspect, Example: example, Args: cobra.NoArgs}
	addFilterFlags(command)
	command.Flags().Lookup("status").Usage += ": " + statuses
	var query history.Query
	command.Flags().IntVar(&query.Limit, "limit", history.DefaultLimit, "most rows to print, or 0 for all")
	command.Flags().StringVar(&query.Cursor, "cursor", "", "continue after the row with this ID, such as the last of an earlier list")
	return callsAPI(command, func(command *cobra.Command, api *client.Client, _ []string) (err error) {
		if query.Limit < 0 {
			return misuse("--limit cannot be negative")
		}
		if query.Filter, err = readFilter(command); err != nil {
			return err
		}
		return l.list(command, api, query)
	})
}

func (l listing[Row]) list(command *cobra.Command, api *client.Client, query history.Query) error {
	printRows, printed := l.printer(command), 0
	var last history.Page[Row]
	for page, err := range client.Pages[Row](command.Context(), api, "/"+l.name, query) {
		if err != nil {
			return err
		}
		if err := printRows(page.Items); err != nil {
			return err
		}
		page.WhereError = cmp.Or(last.WhereError, page.WhereError)
		last, printed = page, printed+len(page.Items)
	}
	printHint(command, last.Hint)
	if last.WhereError != "" {
		command.PrintErrln("Rows on which --where failed are left out, such as", terminal.Line(last.WhereError))
	}
	switch {
	case wantsJSON(command):
	case last.More:
		command.PrintErrf("For older %s add --cursor %s, or raise --limit.\n", l.name, last.Next)
	case printed == 0 && query.IsZero() && query.Cursor == "":
		command.PrintErrf("No %s yet.\n", l.name)
	case printed == 0:
		command.PrintErrf("No %s match.\n", l.name)
	}
	return nil
}

// printHint passes on what the relay says of a misspelt name, if anything.
func printHint(command *cobra.Command, hint string) {
	if hint != "" {
		command.PrintErrln(terminal.Line(hint))
	}
}

// printer returns a function that prints rows as they arrive, as JSON or as one table.
func (l listing[Row]) printer(command *cobra.Command) func([]Row) error {
	headings, cells := l.headings, l.cells
	if _, shown := textMatch(*new(Row)); shown && command.Flags().Changed("text") {
		headings = append(slices.Clone(headings), "MATCH")
		cells = func(row Row) []string {
			match, _ := textMatch(row)
			return append(l.cells(row), match)
		}
	}
	table := terminal.NewTable(command.OutOrStdout(), headings...)
	return func(rows []Row) error {
		for _, row := range rows {
			if !wantsJSON(command) {
				table.Row(cells(row)...)
			} else if err := terminal.JSON(command.OutOrStdout(), row); err != nil {
				return err
			}
		}
		return table.Flush()
	}
}

// withDiffers adds a remark to the text of a row that differs.
func withDiffers(text string, differs bool, remark string) string {
	if !differs {
		return text
	}
	return strings.TrimPrefix(text+"; "+remark, "; ")
}

// textMatch returns where --text was found in a row, and whether rows of its kind say so.
func textMatch(row any) (string, bool) {
	switch row := row.(type) {
	case history.Request:
		return row.Preview, true
	case history.Event:
		return row.Preview, true
	}
	return "", false
}

// count spells a number of things, given their singular and plural.
func count[N int | int64](n N, one, many string) string {
	return english.Plural(int(n), one, many)
}
