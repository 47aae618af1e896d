package cli

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"relay/internal/rules"
)

func init() { commands = append(commands, newSchemaCommand) }

func newSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of the rules file, for editors",
		GroupID: groupRules,
		Long: `Prints the JSON Schema of the rules file. An editor with the YAML language server
uses it once the rules file starts with:

  # yaml-language-server: $schema=rules.schema.json`,
		Example: "  relay schema > rules.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			encoder := json.NewEncoder(command.OutOrStdout())
			encoder.SetIndent("", "  ")
			return encoder.Encode(rules.Schema())
		},
	}
}
