package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"relay/internal/provider"
	"relay/internal/spelling"
	"relay/internal/terminal"
)

func init() { commands = append(commands, newProvidersCommand) }

func newProvidersCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:       "providers [NAME]",
		Short:     "List the provider presets, or show one",
		GroupID:   groupRules,
		Example:   "  relay providers\n  relay providers stripe",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: provider.Names(),
		RunE: func(command *cobra.Command, args []string) error {
			out := command.OutOrStdout()
			if len(args) == 0 {
				return listPresets(out, asJSON)
			}
			d, err := describePreset(args[0])
			if err != nil {
				return err
			}
			if asJSON {
				return terminal.JSON(out, d)
			}
			_, err = fmt.Fprintf(out, "%s\n\n%s\n\n%s", d.Title, d.Setup, d.Facts())
			return err
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a line")
	return command
}

func listPresets(out io.Writer, asJSON bool) error {
	table := terminal.NewTable(out, "NAME", "PROVIDER", "VERIFIES")
	for _, name := range provider.Names() {
		d, err := describePreset(name)
		if err != nil {
			return err
		}
		if !asJSON {
			table.Row(d.Name, d.Title, d.Verify[0])
		} else if err := terminal.JSON(out, d); err != nil {
			return err
		}
	}
	return table.Flush()
}

func describePreset(name string) (provider.Description, error) {
	preset, ok := provider.Lookup(name)
	if !ok {
		hint := spelling.Suggest(name, slices.Values(provider.Names()))
		return provider.Description{}, misuse("unknown provider %q%s", name, cmp.Or(hint, "; `relay providers` lists the presets"))
	}
	return provider.Describe(preset)
}
