package cli

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"relay/internal/admin/client"
	"relay/internal/history"
	"relay/internal/replay"
	"relay/internal/terminal"
)

// acts completes a command that previews, confirms, starts and follows an action.
func acts(action *replay.Action, command *cobra.Command) *cobra.Command {
	var dryRun, yes, detach bool
	command.GroupID = groupAct
	addFilterFlags(command)
	command.Flags().BoolVar(&dryRun, "dry-run", false, "show what would be done, and do nothing")
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	command.Flags().BoolVar(&detach, "detach", false, "leave the job to the server, and do not wait for it")
	return callsAPI(command, func(command *cobra.Command, api *client.Client, ids []string) (err error) {
		if action.Filter, err = readFilter(command); err != nil {
			return err
		}
		if command.Flags().Changed("reason") && action.Reason == "" {
			return misuse("--reason is empty")
		}
		action.IDs = ids
		if err := action.Check(); err != nil {
			return usageError{err}
		}
		if action.Verb == replay.Erase && action.Filter.ReadsPayloads() && !action.Filter.Unredacted {
			command.PrintErrln("Note: --where and --text cannot match a redacted value. With --unredacted, --where can.")
		}
		if err := checkNames(command, api, action.Filter); err != nil {
			return err
		}
		if dryRun || len(ids) == 0 && !yes {
			var preview replay.Preview
			action.DryRun = dryRun
			if err := api.Call(command.Context(), http.MethodPost, "/jobs/preview", action, &preview); err != nil {
				return err
			}
			if dryRun || preview.Counts.Acting() == 0 {
				return printPreview(command, preview, dryRun)
			}
			if err := confirm(command, action.Verb, preview); err != nil {
				return err
			}
			action.Through = preview.Through
		}
		var job replay.Job
		if err := api.Call(command.Context(), http.MethodPost, "/jobs", action, &job); err != nil {
			return err
		}
		if detach {
			return printJob(command, job)
		}
		// Sending by ID may take a destination's whole timeout, and 'relay show' tells how it went.
		return followJob(command, api, job, len(ids) > 0 && action.Verb == replay.Replay)
	})
}

// checkNames warns of a misspelt name, for which the action would find nothing to do.
func checkNames(command *cobra.Command, api *client.Client, filter history.Filter) error {
	names := history.Filter{Source: filter.Source, Rule: filter.Rule, Destination: filter.Destination}
	if names.IsZero() {
		return nil
	}
	page, err := client.Page[struct{}](command.Context(), api, "/events", history.Query{Filter: names, Limit: 1})
	printHint(command, page.Hint)
	return err
}

func confirm(command *cobra.Command, verb replay.Verb, preview replay.Preview) error {
	command.PrintErr(outlinePreview(preview))
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return misuse("nothing was done: there is no terminal to ask on, so add --yes")
	}
	command.PrintErr(map[replay.Verb]string{replay.Replay: "Replay?", replay.Discard: "Discard?", replay.Erase: "Erase for good?"}[verb], " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // the end of input is a no
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if slices.Contains([]string{"y", "yes"}, answer) {
			return nil
		}
	case <-command.Context().Done():
		command.PrintErrln()
	}
	return errors.New("nothing was done")
}

func printPreview(command *cobra.Command, preview replay.Preview, dryRun bool) error {
	if wantsJSON(command) {
		return terminal.JSON(command.OutOrStdout(), preview)
	}
	page := outlinePreview(preview)
	if dryRun {
		page.Line(0, "A dry run: nothing was done.")
	}
	_, err := fmt.Fprint(command.OutOrStdout(), page)
	return err
}

func outlinePreview(preview replay.Preview) *terminal.Outline {
	page := &terminal.Outline{}
	for _, difference := range preview.Differences {
		page.Line(0, "%s (%s), by %s to %s:", terminal.Shorten(difference.EventID, idWidth), difference.Event, difference.Rule, difference.Destination)
		outlineReshaping(page, 1, difference.Changes)
	}
	if more := preview.Counts[replay.Changed] - int64(len(preview.Differences)); more > 0 {
		page.Line(0, "… and %s.", count(more, "more change", "more changes"))
	}
	outlineCounts(page, preview.Counts)
	return page
}

// shownChanges is how many changes of one delivery are printed. --json has them all.
const shownChanges = 10

func outlineReshaping(page *terminal.Outline, depth int, changes []history.Change) {
	if len(changes) == 0 {
		page.Line(depth, "(only redacted values, or the spelling, differ)")
	}
	for _, change := range changes[:min(len(changes), shownChanges)] {
		change.A, change.B = terminal.Shorten(change.A, reasonWidth), terminal.Shorten(change.B, reasonWidth)
		outlineChange(page, depth, change)
	}
	if more := len(changes) - shownChanges; more > 0 {
		page.Line(depth, "… and %d more", more)
	}
}

func outlineCounts(page *terminal.Outline, counts replay.Counts) {
	for _, line := range counts.Lines() {
		page.Line(0, "%s %s", humanize.Comma(line.Count), line.Text)
	}
	if counts.Acting() == 0 {
		page.Line(0, "Nothing to do.")
	}
}
