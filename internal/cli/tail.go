package cli

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"relay/internal/admin"
	"relay/internal/admin/client"
	"relay/internal/history"
	"relay/internal/webhook"
)

func init() { commands = append(commands, newTailCommand) }

// errEnough ends a command that follows the relay, without failing it.
var errEnough = errors.New("enough")

func newTailCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "tail [events|requests|deliveries]",
		Short: "Print events, requests or deliveries as they are stored",
		Long: `Prints rows as they are stored, starting now or at --since. Unless you name a list, it prints
events, or else the requests or deliveries that your --status belongs to.

A delivery is printed again each time that it changes, until it has ended.
To follow a replay of deliveries that had ended, use 'relay jobs'.`,
		GroupID:   groupInspect,
		Example:   "  relay tail --source stripe\n  relay tail requests --since 5m\n  relay tail --status failed --json",
		ValidArgs: []string{"events", "requests", "deliveries"},
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
	}
	addFilterFlags(command)
	limit := command.Flags().Uint("limit", 0, "stop after this many rows")
	return callsAPI(command, func(command *cobra.Command, api *client.Client, args []string) error {
		filter, err := readFilter(command)
		if err != nil {
			return err
		}
		implied := "events"
		if slices.Contains(history.RequestStatuses, filter.Status) {
			implied = "requests"
		} else if slices.Contains(history.DeliveryStatuses, filter.Status) {
			implied = "deliveries"
		}
		switch name := append(args, implied)[0]; {
		case name == "requests":
			return tail(command, api, requestListing, filter, *limit, nil)
		case name == "deliveries":
			watch := &deliveryWatch{api: api, status: webhook.DeliveryStatus(filter.Status), attempts: map[string]int{}}
			if implied == "deliveries" {
				filter.Status = ""
			}
			return tail(command, api, deliveryListing, filter, *limit, watch)
		case implied != "events":
			return misuse("an event gets the status %s after it arrives: follow %s instead", filter.Status, implied)
		default:
			return tail(command, api, eventListing, filter, *limit, nil)
		}
	})
}

// A watch follows rows that can change after they first appear.
type watch[Row any] interface {
	// start takes on the rows that can still change.
	start(ctx context.Context, filter history.Filter) error
	// changes takes on the fresh rows, and returns what is worth printing.
	changes(ctx context.Context, fresh []Row) ([]Row, error)
}

func tail[Row any](command *cobra.Command, api *client.Client, l listing[Row], filter history.Filter, limit uint, watch watch[Row]) error {
	ctx, printRows, left := command.Context(), l.printer(command), int(limit)
	query, err := startFollowing(command, api, "/"+l.name, filter)
	if err != nil {
		return err
	}
	if watch != nil && filter.Since.IsZero() {
		if err := watch.start(ctx, filter); err != nil {
			return err
		}
	}
	command.PrintErrf("Following %s. Ctrl-C stops.\n", l.name)
	return follow(command, func() (bool, error) {
		over := !filter.Until.IsZero() && time.Now().After(filter.Until)
		page, err := client.Page[Row](ctx, api, "/"+l.name, query)
		if err == nil && watch != nil {
			page.Items, err = watch.changes(ctx, page.Items)
		}
		if err != nil {
			return false, err
		}
		if query.Cursor = page.Next; limit > 0 {
			page.Items = page.Items[:min(left, len(page.Items))]
			left -= len(page.Items)
		}
		if err = printRows(page.Items); err == nil && (limit > 0 && left == 0 || over && !page.More && !page.HeldBack) {
			err = errEnough
		}
		return page.More, err
	})
}

// startFollowing checks filter, and returns the query for what comes after now or filter.Since.
func startFollowing(command *cobra.Command, api *client.Client, path string, filter history.Filter) (history.Query, error) {
	query := history.Query{Filter: filter, Oldest: true, Limit: history.MaxLimit, Cursor: history.CursorNow}
	page, err := client.Page[struct{}](command.Context(), api, path, query)
	printHint(command, page.Hint)
	if query.Cursor = page.Next; !filter.Since.IsZero() {
		query.Cursor = ""
	}
	return query, err
}

func follow(command *cobra.Command, poll func() (more bool, err error)) error {
	err := client.Follow(command.Context(), func(notice string) { command.PrintErrln(notice) }, poll)
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// deliveryWatch looks at the pending deliveries in turn, a few at each poll.
type deliveryWatch struct {
	api    *client.Client
	status webhook.DeliveryStatus
	queue  []string
	// attempts has the last count seen of each delivery in the queue.
	attempts map[string]int
}

func (w *deliveryWatch) start(ctx context.Context, filter history.Filter) error {
	filter.Status = string(webhook.Pending)
	for page, err := range client.Pages[history.Delivery](ctx, w.api, "/deliveries", history.Query{Filter: filter}) {
		if err != nil {
			return err
		}
		for _, delivery := range page.Items {
			w.note(delivery)
		}
	}
	return nil
}

func (w *deliveryWatch) changes(ctx context.Context, fresh []history.Delivery) ([]history.Delivery, error) {
	due := w.queue[:min(len(w.queue), history.MaxLimit/2)]
	var watched admin.Deliveries
	if len(due) > 0 {
		if err := w.api.Call(ctx, http.MethodPost, "/deliveries/lookup", admin.Lookup{IDs: due}, &watched); err != nil {
			return nil, err
		}
	}
	w.queue = w.queue[len(due):]
	fresh = slices.DeleteFunc(fresh, func(d history.Delivery) bool { _, known := w.attempts[d.ID]; return known })
	return slices.DeleteFunc(append(watched.Items, fresh...), func(d history.Delivery) bool {
		return !w.note(d) || w.status != "" && d.Status != w.status
	}), nil
}

// note queues a delivery while it is pending, and reports whether it is new or has changed.
func (w *deliveryWatch) note(delivery history.Delivery) bool {
	before, known := w.attempts[delivery.ID]
	if delivery.Status != webhook.Pending {
		delete(w.attempts, delivery.ID)
		return true
	}
	w.queue, w.attempts[delivery.ID] = append(w.queue, delivery.ID), delivery.Attempts
	return !known || before != delivery.Attempts
}
