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
	if len(only) == 0 {
		command.Flags().Bool("unredacted", false, "let --where match redacted values, which stay hidden; takes the role admin")
	}
}

// readFields returns the value of each of those flags that the command has. It refuses
// one that was given empty, as by an unset shell variable, since it would pick everything.
func readFields(command *cobra.Command, fields []history.FilterField) (func(name string) string, error) {
	given := map[string]string{}
	for _, field := range fields {
		if flag := command.Flags().Lookup(field.Name); flag != nil && flag.Changed {
			if given[field.Name] = flag.Value.String(); strings.TrimSpace(given[field.Name]) == "" {
				return nil, misuse("--%s is empty", field.Name)
			}
		}
	}
	return func(name string) string { return given[name] }, nil
}

func readFilter(command *cobra.Command) (history.Filter, error) {
	given, err := readFields(command, history.FilterFields)
	if err != nil {
		return history.Filter{}, err
	}
	filter, err := history.ParseFilter(given, time.Now())
	if err != nil {
		return history.Filter{}, usageError{err}
	}
	filter.Unredacted, _ = command.Flags().GetBool("unredacted") // false where there is no such flag
	return filter, nil
}
