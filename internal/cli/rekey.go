package cli

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"relay/internal/admin/client"
	"relay/internal/backoff"
	"relay/internal/rekey"
	"relay/internal/store"
	"relay/internal/terminal"
)

func init() { commands = append(commands, newRekeyCommand) }

func newRekeyCommand() *cobra.Command {
	var detach, status bool
	command := &cobra.Command{
		Use:     "rekey",
		Short:   "Bring all stored data under the newest encryption key",
		GroupID: groupAct,
		Long: `Encrypts what was stored without a key, or under an older one, with the first key
of the server's --encryption-key. The server does the work beside live traffic,
and resumes it after a restart. When it ends, it names the keys that you can drop.`,
		Example: "  relay rekey\n  relay rekey --status",
		Args:    cobra.NoArgs,
	}
	command.Flags().BoolVar(&detach, "detach", false, "leave the work to the server, and do not wait for it")
	command.Flags().BoolVar(&status, "status", false, "show which keys are needed, and start nothing")
	command.MarkFlagsMutuallyExclusive("detach", "status")
	return callsAPI(command, func(command *cobra.Command, api *client.Client, _ []string) (err error) {
		var progress rekey.Progress
		if status {
			err = api.Get(command.Context(), "/rekey", nil, &progress)
		} else if err = api.Call(command.Context(), http.MethodPost, "/rekey", nil, &progress); err == nil && !detach {
			progress, err = followRekey(command, api, progress)
		}
		switch {
		case err != nil:
			return err
		case wantsJSON(command):
			return terminal.JSON(command.OutOrStdout(), progress)
		}
		_, err = fmt.Fprint(command.OutOrStdout(), outlineRekey(progress, !status))
		return err
	})
}

// followRekey shows a rekey's progress until it has finished.
func followRekey(command *cobra.Command, api *client.Client, p rekey.Progress) (rekey.Progress, error) {
	const poll = 100 * time.Millisecond
	ctx, bar, told := command.Context(), newJobBar(), ""
	defer bar.Clear() //nolint:errcheck // the bar is only for the eye
	bar.ChangeMax(100)
	for p.State != rekey.Idle {
		if news := strings.TrimSpace(waitingForNodes(p) + " " + p.Problem); news != told && news != "" {
			_ = bar.Clear()
			told = news
			command.PrintErrln(terminal.Line(told))
		}
		bar.Describe(strings.TrimSpace(string(p.State) + " " + p.Table))
		_ = bar.Set(min(p.Percent, 99)) // a full bar would end
		backoff.Sleep(ctx, poll)
		p = rekey.Progress{}
		if err := api.Get(ctx, "/rekey", nil, &p); err != nil {
			if ctx.Err() != nil {
				err = errors.New("interrupted")
			}
			return p, fmt.Errorf("%w\nThe rekey goes on in the server, after a restart too. To follow it: relay rekey", err)
		}
	}
	return p, nil
}

func waitingForNodes(p rekey.Progress) string {
	if len(p.WaitingFor) == 0 {
		return ""
	}
	return fmt.Sprintf("Waiting until every node lists the same key first. These differ: %s.", strings.Join(p.WaitingFor, ", "))
}

func outlineRekey(p rekey.Progress, started bool) *terminal.Outline {
	page := &terminal.Outline{}
	rows := func(n int64) string { return count(n, "row", "rows") }
	switch {
	case p.State != rekey.Idle:
		page.Line(0, "A rekey is under way, and has rewritten %s. To follow it: relay rekey", rows(p.Rewritten))
	case started:
		page.Line(0, "Done: rewrote %s.", rows(p.Rewritten))
	}
	switch {
	case p.Key == store.NoKey:
		page.Line(0, "Stored data is not encrypted.")
	case len(p.OlderKeys) == 0:
		page.Line(0, "All stored data is encrypted with the key %s.", p.Key)
	default:
		page.Line(0, "New data is encrypted with the key %s.", p.Key)
	}
	for _, key := range p.OlderKeys {
		if key == store.NoKey {
			page.Line(0, "Older data is not encrypted until relay rekey has run.")
		} else {
			page.Line(0, "The key %s is needed until relay rekey has run.", key)
		}
	}
	for _, key := range p.DroppableKeys {
		page.Line(0, "You can drop the key %s. Keep a copy for as long as you keep backups from before.", key)
	}
	if p.Unreadable > 0 {
		page.Line(0, "Left as they were, since they are damaged or need a key that the relay lacks: %s.", rows(p.Unreadable))
	}
	for _, news := range []string{waitingForNodes(p), p.Problem} {
		if news != "" {
			page.Line(0, "%s", news)
		}
	}
	return page
}
