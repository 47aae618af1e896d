package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"relay/internal/rules"
	"relay/internal/ruletest"
	"relay/internal/terminal"
)

func init() { commands = append(commands, newTestCommand) }

func newTestCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "test FILE|FOLDER...",
		Short:   "Run rule tests offline",
		GroupID: groupRules,
		Long: `Runs YAML cases through the rules, and prints how the deliveries differ from those
expected. It needs no server and no secrets. A file of cases looks like this:

  rules: rules.yaml          # relative to this file; --rules overrides it
  tests:
    - name: a paid invoice reaches billing
      source: stripe
      payload: {id: evt_1, type: invoice.paid}     # or file: invoice.json
      deliveries:
        - rule: paid-invoices
          body: {event_id: evt_1}

With "only: [RULE, ...]", a file or a case ignores the deliveries of other rules.
A FOLDER stands for the tests in it. They run on that folder's rules, if it has
any and they name no others.`,
		Example: `  relay test rules.test.yaml
  relay test rules.d
  relay test --rules edited.yaml tests/*.yaml`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, paths []string) error {
			s, err := readSettings(command)
			if err != nil {
				return err
			}
			run := &testRun{command: command, rules: s.Rules, sets: map[string]*rules.Set{}}
			for _, path := range paths {
				if rules.IsFolder(path) {
					run.folder(path)
				} else {
					run.note(run.file(path, s.Rules))
				}
			}
			fmt.Fprintf(command.OutOrStdout(), "%d passed, %d failed\n", run.passed, run.failed)
			if run.broken || run.failed > 0 {
				return errReported
			}
			return nil
		},
	}
	addSettingFlags(command, "rules")
	return command
}

type testRun struct {
	command *cobra.Command
	rules   string
	// sets has nil for rules that failed to load.
	sets           map[string]*rules.Set
	passed, failed int
	// broken says that some cases could not be run.
	broken bool
}

func (r *testRun) note(err error) {
	if err != nil {
		fmt.Fprintln(r.command.ErrOrStderr(), err)
		r.broken = true
	}
}

func (r *testRun) folder(path string) {
	tests, hasRules, err := rules.TestsIn(path)
	r.note(err)
	rulesPath := r.rules
	if hasRules {
		rulesPath = filepath.Clean(path)
	}
	for _, test := range tests {
		r.note(r.file(test, rulesPath))
	}
}

// file takes defaultRules unless --rules or the file names others.
func (r *testRun) file(path, defaultRules string) error {
	file, err := ruletest.Load(path)
	if err != nil {
		return err
	}
	rulesPath := r.rules
	if !r.command.Flags().Changed("rules") {
		rulesPath = cmp.Or(file.Rules(), defaultRules)
	}
	set, tried := r.sets[rulesPath]
	if !tried {
		set, err = rules.Load(rulesPath, rules.Options{NoSecrets: true})
		r.sets[rulesPath] = set
	}
	if set == nil {
		return cmp.Or(err, fmt.Errorf("%s: not run, since %s does not load", path, rulesPath))
	}
	results, err := file.Run(r.command.Context(), set)
	for _, result := range results {
		r.report(path, result)
	}
	return err
}

func (r *testRun) report(path string, result ruletest.Result) {
	out := r.command.OutOrStdout()
	if len(result.Differences) == 0 {
		r.passed++
		fmt.Fprintf(out, "ok    %s\n", terminal.Line(result.Name))
		return
	}
	r.failed++
	fmt.Fprintf(out, "FAIL  %s (%s:%d)\n", terminal.Line(result.Name), path, result.Line)
	for _, difference := range result.Differences {
		fmt.Fprintf(out, "      %s\n", strings.ReplaceAll(terminal.Block(difference), "\n", "\n        "))
	}
}
