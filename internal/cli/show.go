package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"relay/internal/admin/client"
	"relay/internal/history"
	"relay/internal/terminal"
)

func init() { commands = append(commands, newShowCommand) }

func newShowCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "show ID",
		Short: "Show what happened to a request, an event or a delivery",
		Long: `Shows what happened to a webhook: its request, why each rule did or did not match,
what was sent, and each attempt with its answer.

ID may be the provider's event ID, an Idempotency-Key, or the relay's own req_... or ev_... ID.`,
		GroupID: groupInspect,
		Example: "  relay show evt_1\n  relay show evt_1 --body\n  relay show req_0657d1c2a4f3b0 --raw > payload.json",
		Args:    cobra.ExactArgs(1),
	}
	body := command.Flags().Bool("body", false, "print only the body, or for a delivery the body that it sends")
	raw := command.Flags().Bool("raw", false, "like --body, but without escaping control characters, for a file or a pipe")
	return callsAPI(command, func(command *cobra.Command, api *client.Client, args []string) error {
		query := url.Values{"id": {args[0]}}
		if *body || *raw {
			return showBody(command, api, query, *raw)
		}
		var story history.Story
		if err := api.Get(command.Context(), "/story", query, &story); err != nil {
			return err
		}
		if wantsJSON(command) {
			return terminal.JSON(command.OutOrStdout(), story)
		}
		_, err := fmt.Fprint(command.OutOrStdout(), outlineStory(story))
		return err
	})
}

func showBody(command *cobra.Command, api *client.Client, query url.Values, raw bool) error {
	onTerminal := term.IsTerminal(int(os.Stdout.Fd()))
	if raw && onTerminal {
		return misuse("--raw could send control codes to this terminal: redirect it, or use --body")
	}
	var body history.Body
	if err := api.Get(command.Context(), "/body", query, &body); err != nil {
		return err
	}
	if wantsJSON(command) {
		return terminal.JSON(command.OutOrStdout(), body)
	}
	if body.Redacted {
		command.PrintErrln("Redacted values are hidden, so these are not the bytes that travelled.")
	}
	text := string(body.Data)
	if safe := terminal.Block(text); !raw && safe != text {
		command.PrintErrln("Control codes are shown as escapes. --raw leaves them in.")
		text = safe
	}
	if onTerminal && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	_, err := io.WriteString(command.OutOrStdout(), text)
	return err
}

func outlineStory(story history.Story) *terminal.Outline {
	page, request := &terminal.Outline{}, story.Request
	page.Line(0, "Request %s", describeRequest(request.Request))
	if request.Erased {
		page.Line(1, "Its query, headers and body were erased.")
	} else {
		// The path is only what followed the source's URL, so an empty one is not "/".
		line := strings.TrimSuffix(request.Method+" "+request.Path+"?"+request.Query, "?")
		page.Line(1, "%s from %s", strings.TrimSpace(line), cmp.Or(request.RemoteIP, "the relay itself"))
		outlineHeaders(page, 1, request.Headers)
		outlineContent(page, 1, "Body", request.Body)
	}
	if request.Next != "" {
		page.Line(1, "Next: %s", request.Next)
	}
	for _, event := range story.Events {
		page.Line(0, "")
		outlineEvent(page, event, request.Body, request.Erased)
	}
	outlineMore(page, 0, story.MoreEvents, "event", "events")
	return page
}

func outlineEvent(page *terminal.Outline, event history.EventStory, body history.Content, erased bool) {
	page.Line(0, "Event %s  %s  %s  %s", event.ID, event.Source, cmp.Or(event.Type, "(no type)"), event.EventID)
	if event.Note != "" {
		page.Line(1, "Note: %s", event.Note)
	}
	for _, request := range event.Requests {
		page.Line(1, "Carried by %s", describeRequest(request))
	}
	outlineMore(page, 1, event.MoreRequests, "duplicate", "duplicates")
	if i := slices.IndexFunc(event.Requests, func(r history.Request) bool { return r.Differs }); i >= 0 {
		page.Line(1, "To compare them: relay diff %s %s. To deliver that one too: relay replay --as-new %[2]s", event.Request, event.Requests[i].ID)
	}
	if event.Payload != body {
		outlineContent(page, 1, "Payload", event.Payload)
	}
	for _, verdict := range event.Rules {
		outcome := "did not match"
		if verdict.Matched {
			outcome = "matched"
		}
		page.Line(1, "Rule %s %s: %s", verdict.Rule, outcome, verdict.Reason)
	}
	if event.Unexplained != "" {
		page.Line(1, "The rules cannot be explained: %s", event.Unexplained)
	}
	if event.Deferred {
		page.Line(1, "Its deliveries are still being worked out, under the rules at its arrival.")
	} else if len(event.Deliveries) == 0 && !erased { // An erased event may have been deferred.
		page.Line(1, "No rule took this event. After changing the rules: relay replay --current-rules %s", event.ID)
	}
	for _, delivery := range event.Deliveries {
		page.Line(0, "")
		outlineDelivery(page, delivery)
	}
	outlineMore(page, 1, event.MoreDeliveries, "delivery", "deliveries")
}

func outlineDelivery(page *terminal.Outline, delivery history.DeliveryStory) {
	page.Line(1, "Delivery %s  %s -> %s  %s", delivery.ID, delivery.Rule, delivery.Destination, delivery.Status)
	if delivery.Reason != "" {
		page.Line(2, "Reason: %s", delivery.Reason)
	}
	if sent := delivery.Sent; sent != nil {
		page.Line(2, "%s", strings.TrimSpace(sent.Method+" "+sent.URL))
		outlineHeaders(page, 2, sent.Headers)
		if sent.Unchanged {
			page.Line(2, "Body: as it arrived")
		} else {
			outlineContent(page, 2, "Body", sent.Body)
		}
	}
	outlineMore(page, 2, delivery.MoreAttempts, "earlier attempt", "earlier attempts")
	outlineMore(page, 2, delivery.MoreSteps, "earlier replay or discard", "earlier replays or discards")
	steps := delivery.Steps
	outlineSteps := func(before time.Time) {
		for ; len(steps) > 0 && (before.IsZero() || !steps[0].At.After(before)); steps = steps[1:] {
			line := steps[0].Text + "  " + terminal.Time(steps[0].At)
			if steps[0].Actor != "" {
				line += "  by " + steps[0].Actor
			}
			page.Line(2, "%s", line)
		}
	}
	for _, attempt := range delivery.History {
		outlineSteps(attempt.StartedAt)
		took := time.Duration(attempt.DurationMS * float64(time.Millisecond))
		page.Line(2, "Attempt %d  %s  %s  %s", attempt.Number, terminal.Time(attempt.StartedAt), terminal.Span(took),
			attempt.Outcome())
		if answer := strings.TrimSpace(attempt.Answer); answer != "" {
			page.Line(3, "%s", terminal.Shorten(answer, previewWidth))
		}
	}
	outlineSteps(time.Time{})
	if delivery.Next != "" {
		page.Line(2, "Next: %s", delivery.Next)
	}
}

// previewWidth is how much of a body or an answer a story prints.
const previewWidth = 400

func outlineContent(page *terminal.Outline, depth int, title string, content history.Content) {
	about := humanize.IBytes(uint64(content.Size))
	if content.Redacted {
		about += ", redacted"
	}
	page.Line(depth, "%s (%s): %s", title, about, terminal.Shorten(strings.Join(strings.Fields(content.Text), " "), previewWidth))
}

func outlineHeaders(page *terminal.Outline, depth int, headers http.Header) {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		for _, value := range headers[name] {
			page.Line(depth, "%s: %s", name, value)
		}
	}
}

func outlineMore(page *terminal.Outline, depth, left int, one, many string) {
	if left > 0 {
		page.Line(depth, "(%s not shown)", count(left, one, many))
	}
}

func describeRequest(request history.Request) string {
	text := fmt.Sprintf("%s  %s  %s  %s", request.ID, request.Source, terminal.Time(request.ReceivedAt), request.Status)
	if reason := withDiffers(request.Reason, request.Differs, "its payload differs"); reason != "" {
		text += " (" + reason + ")"
	}
	return text
}
