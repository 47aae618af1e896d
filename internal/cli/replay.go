package cli

import (
	"github.com/spf13/cobra"

	"relay/internal/replay"
)

func init() { commands = append(commands, newReplayCommand, newDiscardCommand, newEraseCommand) }

func newReplayCommand() *cobra.Command {
	action := &replay.Action{Verb: replay.Replay}
	command := acts(action, &cobra.Command{
		Use:   "replay [ID...]",
		Short: "Send deliveries again, as they were or through the current rules",
		Long: `Sends stored deliveries again, with the same body and Idempotency-Key and a fresh
count of retries.

ID may name a delivery, an event or a request, or be the provider's event ID. For an event,
its pending and failed deliveries are sent. If it has none, its delivered ones are.

With filters in place of IDs, the command shows what it would do and asks first. The replay
then runs on the server, where live traffic goes first. 'relay jobs' shows its progress.`,
		Example: `  relay replay evt_1NG8Du2eZvKYlo2C
  relay replay --failed --destination billing --since 3d
  relay replay --pending --destination billing
  relay replay --rejected --source stripe
  relay replay req_0657d1c2a4f3b0 --as-new
  relay replay --current-rules --include-delivered --rule paid-invoices --since 2d --dry-run`,
	})
	flags := command.Flags()
	addDeliveryFlags(command, action, "make waiting retries now, instead of at their time")
	flags.BoolVar(&action.Rejected, "rejected", false, "verify rejected requests again, with the current secrets")
	flags.BoolVar(&action.CurrentRules, "current-rules", false, "run events through the current rules, and send what has changed")
	flags.BoolVar(&action.IncludeDelivered, "include-delivered", false, "also send to services that have accepted the event")
	flags.BoolVar(&action.NewKey, "new-key", false, "send as a new delivery, which the service will handle again")
	flags.BoolVar(&action.AsNew, "as-new", false, "make an event of a duplicate or captured request")
	return command
}

func newDiscardCommand() *cobra.Command {
	action := &replay.Action{Verb: replay.Discard}
	command := acts(action, &cobra.Command{
		Use:   "discard [ID...]",
		Short: "Give up failed or pending deliveries",
		Long: `Gives up failed or pending deliveries, so that the relay neither retries nor reports them.
Until retention removes them, 'relay replay ID' can still send them.`,
		Example: `  relay discard evt_1NG8Du2eZvKYlo2C --destination search
  relay discard --failed --until 7d
  relay discard --pending --destination old-crm`,
	})
	addDeliveryFlags(command, action, "only pending deliveries")
	return command
}

func newEraseCommand() *cobra.Command {
	return acts(&replay.Action{Verb: replay.Erase}, &cobra.Command{
		Use:   "erase [ID...]",
		Short: "Remove payloads for good",
		Long: `Removes the payloads of events and requests for good, with their headers, what was
made of them and what services answered. Pending and failed deliveries are discarded.
The relay remembers the event's ID, so a repeat of it is still a duplicate.`,
		Example: `  relay erase evt_1NG8Du2eZvKYlo2C
  relay erase --source stripe --where '.data.object.customer == "cus_42"' --dry-run
  relay erase --status captured`,
	})
}

func addDeliveryFlags(command *cobra.Command, action *replay.Action, pendingHelp string) {
	command.Flags().BoolVar(&action.Failed, "failed", false, "only failed deliveries")
	command.Flags().BoolVar(&action.Pending, "pending", false, pendingHelp)
	command.Flags().StringVar(&action.Reason, "reason", "", "only the failures with exactly this reason")
}
