package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"relay/internal/doctor"
	"relay/internal/terminal"
)

func init() { commands = append(commands, newDoctorCommand) }

func newDoctorCommand() *cobra.Command {
	var strict, asJSON bool
	var timeout time.Duration
	command := &cobra.Command{
		Use:     "doctor",
		GroupID: groupRun,
		Short:   "Check a set-up, and say what to correct",
		Long: `Checks the rules and their secrets, the database, the clock, the encryption key,
the certificate, and whether each destination can be connected to.

Give it the flags, variables and user that relay serve has. It delivers nothing
and changes nothing, so it is safe beside a running relay.

The exit code is 1 if it finds an error, or with --strict a warning.`,
		Example: `  relay doctor
  relay doctor --config /etc/relay/relay.yaml --json`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if timeout <= 0 {
				return misuse("--timeout must be more than zero")
			}
			report := examine(command, timeout)
			if err := command.Context().Err(); err != nil {
				return err
			}
			if !asJSON {
				printReport(command.OutOrStdout(), report)
			} else if err := terminal.JSON(command.OutOrStdout(), report); err != nil {
				return err
			}
			if report.Errors > 0 || strict && report.Warnings > 0 {
				return errReported
			}
			return nil
		},
	}
	command.Flags().AddFlagSet(newServeCommand().Flags())
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	command.Flags().BoolVar(&strict, "strict", false, "exit with 1 after a warning too")
	command.Flags().DurationVar(&timeout, "timeout", 5*time.Second, "how long to wait for each connection")
	return command
}

func examine(command *cobra.Command, timeout time.Duration) doctor.Report {
	config, err := serveConfig(command)
	if err != nil {
		return doctor.NewReport(doctor.Finding{
			Check: "settings", Status: doctor.Error, Text: err.Error(), Next: "Correct that setting, and run this again for the other checks.",
		})
	}
	return doctor.Examine(command.Context(), config, timeout)
}

// printReport gives one line to findings that differ only in their names, so that thousands of destinations fit a screen.
func printReport(out io.Writer, report doctor.Report) {
	var distinct []doctor.Finding
	names := map[doctor.Finding][]string{}
	for _, f := range report.Findings {
		name := f.Name
		if f.Name = ""; names[f] == nil {
			distinct = append(distinct, f)
		}
		names[f] = append(names[f], name)
	}
	const indent = "                      "
	for _, f := range distinct {
		text := f.Text
		if about := listNames(names[f]); about != "" {
			text = about + ": " + text
		}
		label := cmp.Or(map[doctor.Status]string{doctor.Warning: "WARNING", doctor.Error: "ERROR"}[f.Status], "ok")
		fmt.Fprintf(out, "%-8s %-12s %s\n", label, f.Check, strings.ReplaceAll(terminal.Block(text), "\n", "\n"+indent))
		if f.Next != "" {
			fmt.Fprintf(out, "%sNext: %s\n", indent, terminal.Line(f.Next))
		}
	}
	fmt.Fprintf(out, "\n%s, %s\n", english.Plural(report.Errors, "error", ""), english.Plural(report.Warnings, "warning", ""))
}

func listNames(names []string) string {
	const shown = 5
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
