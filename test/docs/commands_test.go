package docs

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"

	"relay/internal/cli"
)

var (
	// commandLine finds the arguments of relay, also behind a variable, sudo or a container's exec.
	commandLine = regexp.MustCompile(`(?m)^(?:\w+=\S+ |sudo (?:systemd-run .*=\S+ )?|.*\| |(?:docker|kubectl) .*exec \S+ (?:-- )?)?relay (.*)`)
	shellWord   = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\$\([^)]*\)|\S)+`)
)

// arguments splits a line as a shell would, up to a comment, a redirection or a pipe.
func arguments(line string) (args []string) {
	for _, word := range shellWord.FindAllString(line, -1) {
		if strings.ContainsAny(word[:1], `#>|&\`) || strings.HasPrefix(word, "2>") {
			break
		}
		args = append(args, strings.Trim(word, `'"`))
	}
	return args
}

func find(args []string) (*cobra.Command, []string, error) {
	root := cli.NewRoot()
	root.InitDefaultCompletionCmd()
	command, rest, err := root.Find(args)
	command.InitDefaultHelpFlag()
	return command, rest, err
}

func TestCommandLinesAreAccepted(t *testing.T) {
	eachPage(t, func(t *testing.T, _ string, p page) {
		for _, line := range commandLine.FindAllStringSubmatch(strings.Join(p.blocks("sh"), "\n"), -1) {
			command, rest, err := find(arguments(line[1]))
			if assert.NoError(t, err, line[0]) && assert.NoError(t, command.ParseFlags(rest), line[0]) {
				assert.NoError(t, command.ValidateArgs(command.Flags().Args()), line[0])
			}
		}
	})
}

// A sentence may name a command without its arguments, and a flag without its value.
func TestCommandsAndFlagsInSentencesExist(t *testing.T) {
	eachPage(t, func(t *testing.T, _ string, p page) {
		for _, span := range codeSpan.FindAllStringSubmatch(p.prose(), -1) {
			line := commandLine.FindStringSubmatch(strings.ReplaceAll(span[1], "\n", " "))
			if line == nil {
				continue
			}
			command, rest, err := find(arguments(line[1]))
			assert.NoError(t, err, line[0])
			for _, word := range rest {
				if name, isFlag := strings.CutPrefix(strings.Trim(word, "[]"), "--"); isFlag {
					name, _, _ = strings.Cut(name, "=")
					assert.NotNil(t, command.Flag(name), "%s: no flag --%s", line[0], name)
				}
			}
		}
	})
}
