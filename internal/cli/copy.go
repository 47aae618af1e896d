package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"relay/internal/db"
)

func init() { commands = append(commands, newCopyCommand) }

func newCopyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "copy DB",
		GroupID: groupRun,
		Short:   "Copy an SQLite database to PostgreSQL",
		Long: `Copies the SQLite file of a stopped relay to an empty schema at the PostgreSQL URL DB.
The copy includes the history, the IDs that mark duplicates, and waiting retries.
It is made whole or not at all, and nothing is removed from the file.

Give the password in PGPASSWORD or ~/.pgpass, since other users can read a command line.`,
		Example: "  relay copy --db relay.db postgres://relay@db.internal/relay",
		Args:    cobra.ExactArgs(1),
		RunE:    runCopy,
	}
	addSettingFlags(command, "db", "db-schema")
	command.Flags().Lookup("db").Usage = "the SQLite file to copy"
	return command
}

func runCopy(command *cobra.Command, args []string) error {
	given, err := readSettings(command)
	if err != nil {
		return err
	}
	if db.DialectOf(given.DB) != db.SQLite || db.DialectOf(args[0]) != db.Postgres {
		return misuse("give the SQLite file as --db, and the target as a postgres:// URL")
	}
	rows, err := db.Copy(command.Context(), given.DB, args[0], given.DBSchema)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(command.OutOrStdout(),
		"Copied %s, %s and %s.\nNow run 'relay serve' with that URL as --db, any --db-schema that you gave, and RELAY_ADMIN_TOKEN set. On the old file it would deliver what is pending again.\n",
		count(rows["requests"], "request", "requests"), count(rows["events"], "event", "events"), count(rows["deliveries"], "delivery", "deliveries"))
	return err
}
