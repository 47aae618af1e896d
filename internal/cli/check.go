package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"relay/internal/rules"
	"relay/internal/yamlfile"
)

func init() { commands = append(commands, newCheckCommand) }

func newCheckCommand() *cobra.Command {
	var noSecrets bool
	command := &cobra.Command{
		Use:     "check [FILE|FOLDER]",
		Short:   "Validate the rules",
		GroupID: groupRules,
		Long: `Loads the rules as the server would, and reports every error and warning as
file:line:column. Warnings alone leave the exit code at 0.

With --against, the running relay also tries the rules on recorded traffic, and
says what they would match, drop or reshape. That reads no secrets.`,
		Example: `  relay check
  relay check --no-secrets deploy/rules.yaml
  relay check rules.d
  relay check --against 24h rules.new.yaml`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			s, err := readSettings(command)
			if err != nil {
				return err
			}
			if len(args) > 0 {
				s.Rules = args[0]
			}
			since, err := readAgainst(command)
			if err != nil {
				return err
			}
			set, err := rules.Load(s.Rules, rules.Options{NoSecrets: noSecrets || !since.IsZero(), PublicURL: s.PublicURL})
			if err != nil {
				return reportProblems(command, err)
			}
			for _, warning := range set.Warnings {
				warning.Message = "warning: " + warning.Message
				fmt.Fprintln(command.ErrOrStderr(), warning)
			}
			fmt.Fprintf(command.OutOrStdout(), "%s is valid: %s\n", s.Rules, set.Summary())
			if since.IsZero() {
				return nil
			}
			return checkAgainst(command, set.Files, since)
		},
	}
	addSettingFlags(command, "rules", "public-url", "admin", "db")
	command.Flags().String("against", "", "try the rules on the traffic since this time, such as 24h")
	command.Flags().BoolVar(&noSecrets, "no-secrets", false, "read no variables, secret files or TLS files, as in CI")
	return command
}

// reportProblems prints a file's faults with nothing before them, which lets
// editors jump to each. It returns any other error as it is.
func reportProblems(command *cobra.Command, err error) error {
	problems, ok := errors.AsType[yamlfile.Problems](err)
	if !ok {
		return err
	}
	fmt.Fprintln(command.ErrOrStderr(), problems)
	return errReported
}
