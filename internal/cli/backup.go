package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"relay/internal/admin/client"
	"relay/internal/terminal"
)

func init() { commands = append(commands, newBackupCommand) }

func newBackupCommand() *cobra.Command {
	return callsAPI(&cobra.Command{
		Use:     "backup FILE",
		GroupID: groupRun,
		Short:   "Save a running relay's SQLite database to a new file",
		Long: `Saves the SQLite database of a running relay to a new file, as it was at one moment.
The relay goes on taking webhooks. The file appears only when it is complete, and
only you can read it. To restore, stop the relay and run 'relay serve --db' on a copy.`,
		Example: "  relay backup /var/backups/relay-$(date +%F).db",
		Args:    cobra.ExactArgs(1),
	}, runBackup)
}

func runBackup(command *cobra.Command, api *client.Client, args []string) error {
	file := args[0]
	if file == "" {
		return misuse("the file's name is empty")
	}
	if err := checkFree(file); err != nil {
		return err
	}
	body, err := api.Open(command.Context(), http.MethodGet, "/backup", nil)
	if err != nil {
		return err
	}
	defer body.Close()
	size, err := saveWhole(file, body)
	if err != nil {
		return fmt.Errorf("no backup was saved: %w", err)
	}
	if wantsJSON(command) {
		return terminal.JSON(command.OutOrStdout(), map[string]any{"file": file, "bytes": size})
	}
	_, err = fmt.Fprintf(command.OutOrStdout(), "Saved %s to %s.\n", humanize.IBytes(uint64(size)), terminal.Line(file))
	return err
}

// checkFree refuses a name that is taken: it could be a live database. And SQLite would apply another database's log to the new file.
func checkFree(file string) error {
	for _, taken := range []string{file, file + "-wal"} {
		if _, err := os.Lstat(taken); err == nil {
			return fmt.Errorf("%s exists already: a backup never replaces a file", taken)
		}
	}
	return nil
}

// saveWhole writes a private file that has its name only once all of it is on disk.
func saveWhole(file string, content io.Reader) (int64, error) {
	dir, err := os.Open(filepath.Dir(file))
	if err != nil {
		return 0, err
	}
	defer dir.Close()
	draft, err := os.CreateTemp(dir.Name(), "."+filepath.Base(file)+".*.partial")
	if err != nil {
		return 0, err
	}
	defer os.Remove(draft.Name())
	size, err := io.Copy(draft, content)
	// A download may take minutes, in which the name can be taken.
	if err := errors.Join(err, draft.Sync(), draft.Close(), checkFree(file)); err != nil {
		return 0, err
	}
	if err := os.Rename(draft.Name(), file); err != nil {
		return 0, err
	}
	_ = dir.Sync() // some file systems cannot, and the file is whole all the same
	return size, nil
}
