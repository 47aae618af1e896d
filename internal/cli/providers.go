package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"relay/internal/provider"
	"relay/internal/rules"
	"relay/internal/spelling"
	"relay/internal/terminal"
)

func init() { commands = append(commands, newProvidersCommand) }

func newProvidersCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "providers [NAME]",
		Short: "List the provider presets, or print one as a source to copy",
		Long: `Without NAME, this lists the providers that the relay has presets for. With NAME, it says
what to enter on that provider's side, and prints the preset as a source that you can copy.`,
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
			return printPreset(out, d)
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a line")
	return command
}

// printPreset prints a rules file, with what is not part of the source as comments.
func printPreset(out io.Writer, d provider.Description) error {
	source, err := rules.CopyOfPreset(d)
	if err != nil {
		return err
	}
	lines := []string{d.Title, ""}
	lines = append(lines, strings.SplitAfter(d.Setup, ". ")...)
	if d.SignsURL {
		lines = append(lines, "The signature covers the URL, so set --public-url.")
	}
	if d.Caveat != "" {
		lines = append(lines, "When forwarding, "+d.Caveat+".")
	}
	lines = append(lines, "", "Checked against "+d.CheckedAgainst()+". It follows:")
	for _, address := range d.Facts {
		lines = append(lines, "  "+address)
	}
	for _, line := range append(lines, "", "In your rules, `provider: "+d.Name+"` stands for all of this but the variables.") {
		fmt.Fprintln(out, strings.TrimSpace("# "+line))
	}
	_, err = out.Write(source)
	return err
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
	preset, ok := rules.LookupPreset(name)
	if !ok {
		hint := spelling.Suggest(name, slices.Values(provider.Names()))
		return provider.Description{}, misuse("unknown provider %q%s", name, cmp.Or(hint, "; `relay providers` lists the presets"))
	}
	return provider.Describe(preset)
}
