package cli

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"relay/internal/admin/client"
	"relay/internal/backoff"
	"relay/internal/recovery"
	"relay/internal/service"
	"relay/internal/terminal"
)

func init() { commands = append(commands, newRecoverCommand) }

func newRecoverCommand() *cobra.Command {
	var how service.Recover
	var detach bool
	command := &cobra.Command{
		Use:   "recover SOURCE",
		Short: "Fetch from the provider the webhooks that never arrived",
		Long: `Asks GitHub, GitLab or Stripe what it has sent, and fetches each event that the relay
does not have. The source must have the key "recover" in the rules.

The server also does this by itself when it starts, when its database comes back, and
every five minutes. Use this command to check now, or to reach further back.`,
		GroupID: groupAct,
		Example: "  relay recover github\n  relay recover stripe --since 30d --dry-run",
		Args:    cobra.ExactArgs(1),
	}
	command.Flags().String("since", "", "reach back this far (2h, 3d or a time), even to before recover was turned on")
	command.Flags().BoolVar(&how.DryRun, "dry-run", false, "show what is missing, and fetch nothing")
	command.Flags().BoolVar(&detach, "detach", false, "leave the work to the server, and do not wait for it")
	return callsAPI(command, func(command *cobra.Command, api *client.Client, args []string) error {
		if strings.Trim(args[0], " .") == "" {
			return misuse("the source's name is empty")
		}
		filter, err := readFilter(command)
		if err != nil {
			return err
		}
		how.Since = filter.Since
		path := "/sources/" + url.PathEscape(args[0]) + "/recovery"
		var progress recovery.Progress
		if err := api.Call(command.Context(), http.MethodPost, path, how, &progress); err != nil {
			return err
		}
		if !how.DryRun && !detach {
			if progress, err = followRecovery(command, api, path, progress); err != nil {
				return err
			}
		}
		return printRecovery(command, progress, how.DryRun)
	})
}

// followRecovery shows a recovery's progress until it has nothing left to do, or needs a person.
func followRecovery(command *cobra.Command, api *client.Client, path string, p recovery.Progress) (recovery.Progress, error) {
	const poll = 250 * time.Millisecond
	ctx, bar, told := command.Context(), newJobBar(), ""
	defer bar.Clear() //nolint:errcheck // the bar is only for the eye
	for p.State != recovery.Idle && p.State != recovery.Failing {
		backoff.Sleep(ctx, poll)
		p = recovery.Progress{}
		if err := api.Get(ctx, path, nil, &p); err != nil {
			if ctx.Err() != nil {
				err = errors.New("interrupted")
			}
			return p, fmt.Errorf("%w\nThe recovery goes on in the server, after a restart too", err)
		}
		if p.State == recovery.Waiting && p.Problem != told {
			_ = bar.Clear()
			told = p.Problem
			command.PrintErrf("Waiting until %s: %s\n", terminal.Time(p.RetryAt), terminal.Line(told))
		}
		bar.Describe(string(p.State))
		if fetched := p.Resent + p.Imported + p.Lost; p.Left > 0 {
			bar.ChangeMax64(fetched + p.Left)
			_ = bar.Set64(fetched)
		}
	}
	return p, nil
}

func printRecovery(command *cobra.Command, p recovery.Progress, dryRun bool) (err error) {
	unfinished := p.State == recovery.Failing || dryRun && p.State != recovery.Idle
	if wantsJSON(command) {
		err = terminal.JSON(command.OutOrStdout(), p)
	} else if !unfinished {
		_, err = fmt.Fprint(command.OutOrStdout(), outlineRecovery(p, dryRun))
	}
	if unfinished {
		return fmt.Errorf("cannot recover for %s: %s", p.Source, terminal.Line(p.Problem))
	}
	return err
}

func outlineRecovery(p recovery.Progress, dryRun bool) *terminal.Outline {
	page := &terminal.Outline{}
	if p.State != recovery.Idle {
		page.Line(0, "Started. If anything holds it up, relay status says so.")
		return page
	}
	events := func(n int64) string { return count(n, "event", "events") }
	page.Line(0, "Checked %s of %s's list, and found %s missing.", count(p.Checked, "entry", "entries"), p.Provider, events(p.Missing))
	for _, example := range p.Examples {
		page.Line(1, "%s  %s", terminal.Time(example.At), example.EventID)
	}
	if p.Resent > 0 {
		page.Line(0, "Asked %s to send %s again.", p.Provider, events(p.Resent))
	}
	if p.Imported > 0 {
		page.Line(0, "Imported %s.", events(p.Imported))
	}
	if p.Gap != "" {
		page.Line(0, "%s.", p.Gap)
	}
	if dryRun {
		page.Line(0, "A dry run: nothing was done.")
	}
	return page
}
