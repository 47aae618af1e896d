package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"relay/internal/pull"
	"relay/internal/pull/agent"
	"relay/internal/terminal"
	"relay/internal/webhook"
)

func init() { commands = append(commands, newPullCommand) }

// serviceConcurrency is twice that of an HTTP destination, because a quick service's slot spends half its time waiting for the relay.
const serviceConcurrency = 128

var pullURL = regexp.MustCompile(`^https?://[^/?#@]+(/[^?#]*)?/pull/[^/?#]+$`)

func newPullCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "pull URL (--to URL | -- PROGRAM [ARG...])",
		Short: "Fetch deliveries from a relay, for a local service or a program",
		Long: `Runs a worker for a destination that has "pull" in the rules. It fetches each delivery and
hands it to a local service or to a program, so this machine needs no open port.

URL is the relay's public address followed by /pull/NAME. Set RELAY_PULL_TOKEN to the
destination's token.

A program runs without a shell. It gets the body on its standard input, and the variables
IDEMPOTENCY_KEY, RELAY_EVENT_ID, RELAY_EVENT_TYPE, RELAY_SOURCE and RELAY_ATTEMPT. If it
exits with 0, the delivery has succeeded.

The worker reconnects by itself. Ctrl-C stops it once the deliveries under way have ended.`,
		GroupID: groupRun,
		Example: "  relay pull https://hooks.example.com/pull/worker --to http://localhost:3000/hooks\n  relay pull https://hooks.example.com/pull/deploy -- ./deploy.sh",
		Args:    cobra.MinimumNArgs(1),
	}
	to := command.Flags().String("to", "", "URL or port of the service to call")
	concurrency := command.Flags().Int("concurrency", 0, "deliveries at once (default 128 with --to, and 1 for a program)")
	command.Flags().Bool("json", false, "print each outcome as a line of JSON")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		a := &agent.Agent{URL: strings.TrimSuffix(args[0], "/"), Token: strings.TrimSpace(os.Getenv(agent.TokenVariable)), Concurrency: cmp.Or(*concurrency, 1)}
		program := args[1:]
		switch {
		case !pullURL.MatchString(a.URL):
			return misuse("URL is the relay's public address and /pull/NAME, such as https://hooks.example.com/pull/worker")
		case (*to == "") == (len(program) == 0), len(program) > 0 && command.ArgsLenAtDash() != 1:
			return misuse("give either --to URL, or -- and a program")
		case a.Concurrency < 1 || a.Concurrency > pull.MaxMessages:
			return misuse("--concurrency must be from 1 to %d", pull.MaxMessages)
		case a.Token == "":
			return misuse("set %s to the destination's token", agent.TokenVariable)
		case *to == "":
			a.Target, err = agent.Program(program, command.ErrOrStderr())
		default:
			var target *url.URL
			if target, err = parseLocalURL(*to); err == nil {
				withoutUser := *target
				withoutUser.User = nil
				a.Target, a.TargetURL, a.Concurrency = agent.Service(target), withoutUser.String(), cmp.Or(*concurrency, serviceConcurrency)
			}
		}
		if err != nil {
			return err
		}
		out := bufio.NewWriterSize(command.OutOrStdout(), 32<<10)
		a.Report = func(outcomes []agent.Outcome) {
			for _, outcome := range outcomes {
				printPulled(out, outcome, wantsJSON(command), *to == "")
			}
			if out.Flush() != nil {
				out.Reset(command.OutOrStdout()) // a failure to print must not stop deliveries, or all later lines
			}
		}
		a.Notify = func(err error) {
			if err != nil {
				command.PrintErrln(terminal.Line(fmt.Sprintf("Waiting for the relay: %v", err)))
			} else {
				command.PrintErrf("Pulling from %s. Ctrl-C stops.\n", a.URL)
			}
		}
		relaxCollector()
		return a.Run(command.Context())
	}
	return command
}

// pulled is what `relay pull --json` prints for an attempt.
type pulled struct {
	ID         string  `json:"id"`
	EventID    string  `json:"event_id"`
	Type       string  `json:"type"`
	Source     string  `json:"source"`
	Attempt    int     `json:"attempt"`
	Status     int     `json:"status"`
	Problem    string  `json:"problem"`
	DurationMS float64 `json:"duration_ms"`
	Recorded   bool    `json:"recorded"`
}

func printPulled(out *bufio.Writer, o agent.Outcome, asJSON, byProgram bool) {
	m := o.Message
	if asJSON {
		_ = terminal.JSON(out, pulled{m.ID, m.EventID, m.Type, m.Source, m.Attempt, o.Result.Status, o.Result.Problem, o.Took.Seconds() * 1000, o.Recorded})
		return
	}
	outcome := webhook.StatusCode(o.Result.Status).Text()
	if byProgram {
		outcome = "done"
	}
	if outcome = cmp.Or(o.Result.Problem, outcome); !o.Recorded {
		outcome += "; its lease had ended, so it may come again"
	}
	line := fmt.Sprintf("%s  %s  %s  %s  attempt %d  %s  %s", terminal.Time(time.Now()), m.ID, m.Type, terminal.Shorten(m.EventID, idWidth), m.Attempt, o.Took.Round(time.Millisecond), outcome)
	_, _ = fmt.Fprintln(out, terminal.Line(line))
}
