package cli

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"relay/internal/history"
	"relay/internal/replay"
	"relay/internal/rules"
	"relay/internal/service"
	"relay/internal/terminal"
)

// readAgainst returns the time that --against names, or the zero time without it.
func readAgainst(command *cobra.Command) (time.Time, error) {
	flag := command.Flags().Lookup("against")
	if !flag.Changed {
		return time.Time{}, nil
	}
	filter, err := history.ParseFilter(func(name string) string { return map[string]string{"since": flag.Value.String()}[name] }, time.Now())
	switch {
	case err != nil:
		return time.Time{}, misuse("--against%s", strings.TrimPrefix(err.Error(), "since"))
	case filter.Since.IsZero():
		return time.Time{}, misuse("--against is empty")
	}
	return filter.Since, nil
}

var shiftWordings = map[replay.ShiftKind]string{
	replay.ShiftMatched:    "would match %s more",
	replay.ShiftDropped:    "would drop %s",
	replay.ShiftReshaped:   "would reshape %s",
	replay.ShiftReordered:  "would order %s differently",
	replay.ShiftBroken:     "would fail in jq on %s",
	replay.ShiftMended:     "would no longer fail on %s",
	replay.ShiftRefused:    "is gone, and would refuse %s",
	replay.ShiftResplit:    "would split the requests of %s differently",
	replay.ShiftIdentified: "would give %s another ID or type",
}

// checkAgainst prints what the running relay says that some files of rules would change.
func checkAgainst(command *cobra.Command, paths []string, since time.Time) error {
	draft := service.Draft{Since: since}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		draft.Files = append(draft.Files, rules.File{Name: filepath.Base(path), Content: content})
	}
	api, err := connect(command)
	if err != nil {
		return err
	}
	var result replay.Comparison
	if err := api.Call(command.Context(), http.MethodPost, "/rules/compare", draft, &result); err != nil {
		return err
	}
	page := &terminal.Outline{}
	for _, shift := range result.Shifts {
		who := fmt.Sprintf("Rule %s, from %s to %s,", shift.Rule, shift.Source, shift.Destination)
		if shift.Rule == "" {
			who = "Source " + shift.Source
		}
		page.Line(0, "%s "+shiftWordings[shift.Kind]+", such as:", who, count(shift.Events, "event", "events"))
		for _, example := range shift.Examples {
			page.Line(1, "%s %s", example.Request, terminal.Shorten(example.EventID, idWidth))
			if example.Error != "" {
				page.Line(2, "%s", example.Error)
			} else if shift.Kind == replay.ShiftReshaped {
				outlineReshaping(page, 2, example.Changes)
			}
		}
	}
	for _, absent := range result.AbsentTypes {
		page.Line(0, "Rule %s takes the type %q, which never came. The nearest that did is %q.", absent.Rule, absent.Type, absent.Nearest)
	}
	page.Line(0, "Of %s since %s, %d would fare differently than under the rules in force.",
		count(result.Events, "event", "events"), terminal.Time(since), result.Affected)
	if result.Redacted > 0 {
		page.Line(0, "Both sets of rules saw %s with the redacted values hidden.", count(result.Redacted, "event", "events"))
	}
	_, err = fmt.Fprint(command.OutOrStdout(), page)
	return err
}
