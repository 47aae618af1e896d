package cli

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"relay/internal/admin"
	"relay/internal/admin/client"
	"relay/internal/db"
	"relay/internal/history"
)

// callsAPI completes a command that talks to a running relay: it adds --admin,
// --db and --json, and gives run a client. A 400 becomes a usage error.
func callsAPI(command *cobra.Command, run func(command *cobra.Command, api *client.Client, args []string) error) *cobra.Command {
	addSettingFlags(command, "admin", "db")
	command.Flags().Lookup("db").Usage = "the server's SQLite file, beside which its admin token is kept"
	command.Flags().Bool("json", false, "print one JSON object a line")
	command.RunE = func(command *cobra.Command, args []string) error {
		api, err := connect(command)
		if err != nil {
			return err
		}
		err = run(command, api, args)
		if refusal, ok := errors.AsType[*admin.Error](err); ok && refusal.Status == http.StatusBadRequest {
			return usageError{err}
		}
		return err
	}
	return command
}

// connect returns a client for the relay that the command's settings name.
func connect(command *cobra.Command) (*client.Client, error) {
	settings, err := readClientSettings(command, packagedSettings)
	if err != nil {
		return nil, err
	}
	sqliteFile := settings.DB
	if db.DialectOf(sqliteFile) != db.SQLite {
		sqliteFile = ""
	}
	return client.New(settings.Admin, settings.AdminToken, sqliteFile)
}

// wantsJSON reports whether a command made by [callsAPI] was given --json.
func wantsJSON(command *cobra.Command) bool {
	asked, _ := command.Flags().GetBool("json")
	return asked
}

// addFilterFlags adds the flags that [readFilter] reads: those named, or else all.
func addFilterFlags(command *cobra.Command, only ...string) {
	for _, field := range history.FilterFields {
		if len(only) == 0 || slices.Contains(only, field.Name) {
			command.Flags().String(field.Name, "", field.Help)
		}
	}
}

// readFilter refuses a flag that was given empty, as by an unset shell
// variable, since it would pick everything.
func readFilter(command *cobra.Command) (history.Filter, error) {
	given := map[string]string{}
	for _, field := range history.FilterFields {
		if flag := command.Flags().Lookup(field.Name); flag != nil && flag.Changed {
			if given[field.Name] = flag.Value.String(); strings.TrimSpace(given[field.Name]) == "" {
				return history.Filter{}, misuse("--%s is empty", field.Name)
			}
		}
	}
	filter, err := history.ParseFilter(func(name string) string { return given[name] }, time.Now())
	if err != nil {
		return history.Filter{}, usageError{err}
	}
	return filter, nil
}
