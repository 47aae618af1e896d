package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"relay/internal/admin/client"
	"relay/internal/history"
	"relay/internal/terminal"
)

func init() { commands = append(commands, newListenCommand) }

func newListenCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "listen SOURCE URL",
		Short: "Copy a source's live events to a service on this machine",
		Long: `Copies a source's events, as they arrive, to a service that you are developing. They go
one at a time, with the provider's headers. URL may be a port alone.

The real deliveries are not affected. While the relay or your service is down,
the copies wait, so that none is missed.`,
		GroupID: groupInspect,
		Example: "  relay listen stripe http://localhost:3000/webhooks\n  relay listen github 3000 --type push --since 1h",
		Args:    cobra.ExactArgs(2),
	}
	addFilterFlags(command, "type", "since", "where")
	limit := command.Flags().Uint("limit", 0, "stop after this many events")
	return callsAPI(command, func(command *cobra.Command, api *client.Client, args []string) error {
		filter, err := readFilter(command)
		if err != nil {
			return err
		}
		l := &listener{command: command, api: api, left: int(*limit)}
		if l.target, err = parseLocalURL(args[1]); err != nil {
			return err
		}
		filter.Source = args[0]
		if l.query, err = startFollowing(command, api, "/copies", filter); err != nil {
			return err
		}
		command.PrintErrf("Copying events of %s to %s. Ctrl-C stops.\n", args[0], l.target.Host)
		return follow(command, l.poll)
	})
}

func parseLocalURL(text string) (*url.URL, error) {
	if _, err := strconv.Atoi(text); err == nil {
		text = "localhost:" + text
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	target, err := url.Parse(text)
	if err != nil || target.Hostname() == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, misuse("URL must be a port, or an address such as http://localhost:3000/webhooks")
	}
	return target, nil
}

type listener struct {
	command *cobra.Command
	api     *client.Client
	target  *url.URL
	query   history.Query
	// left counts down to 0 with --limit, and below 0 without.
	left    int
	waiting bool
}

// copyResult is what `relay listen --json` prints for an event.
type copyResult struct {
	history.Event
	StatusCode int    `json:"status_code"`
	Problem    string `json:"problem"`
	Redacted   bool   `json:"redacted"`
}

// poll fetches one event at a time, so that its signature is fresh when it is sent.
func (l *listener) poll() (more bool, err error) {
	ctx, withoutUser := l.command.Context(), *l.target
	withoutUser.User = nil
	values := client.PageValues(l.query)
	values.Set("url", withoutUser.String())
	var page history.Page[history.Copy]
	if err := l.api.Get(ctx, "/copies", values, &page); err != nil {
		return false, err
	}
	for _, event := range page.Items {
		result := copyResult{Event: event.Event, Redacted: event.Redacted}
		result.StatusCode, err = l.send(ctx, event)
		if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" || ctx.Err() != nil {
			if !l.waiting && ctx.Err() == nil {
				l.command.PrintErrf("Waiting for the service: %v\n", err)
			}
			l.waiting = true
			return false, nil
		}
		if l.waiting = false; err != nil {
			result.Problem = err.Error()
		}
		if err := l.report(result); err != nil {
			return false, err
		}
		if l.left--; l.left == 0 {
			return false, errEnough
		}
	}
	l.query.Cursor = page.Next
	return page.More, nil
}

// send has no timeout, since the service may be stopped at a breakpoint.
func (l *listener) send(ctx context.Context, event history.Copy) (status int, err error) {
	target := *l.target
	target.RawQuery = event.Query
	request, err := http.NewRequestWithContext(ctx, event.Method, target.String(), bytes.NewReader(event.Body))
	if err != nil {
		return 0, err
	}
	request.Header = event.Headers
	if user := target.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	// A transport follows no redirect. A new connection each time tells a stopped service from a broken answer.
	response, err := (&http.Transport{DisableKeepAlives: true, DisableCompression: true}).RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return response.StatusCode, err
}

func (l *listener) report(result copyResult) error {
	if wantsJSON(l.command) {
		return terminal.JSON(l.command.OutOrStdout(), result)
	}
	outcome := result.Problem
	if outcome == "" {
		outcome = fmt.Sprint(result.StatusCode, " ", http.StatusText(result.StatusCode))
	}
	if result.Redacted {
		outcome += " (redacted, so without the provider's headers)"
	}
	line := fmt.Sprintf("%s  %s  %s  %s  %s", terminal.Time(time.Now()), result.ID, result.Type, terminal.Shorten(result.EventID, idWidth), outcome)
	_, err := fmt.Fprintln(l.command.OutOrStdout(), terminal.Line(line))
	return err
}
