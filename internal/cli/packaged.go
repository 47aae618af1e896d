package cli

import (
	"errors"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
)

// packagedSettings is the --config file of the service that the .deb and .rpm install.
const packagedSettings = "/etc/relay/relay.yaml"

// readClientSettings is [readSettings] for a command that calls the API. One
// that is told nothing about its server takes the settings in serviceFile, if
// its user may read them. So their token goes only to their own address.
func readClientSettings(command *cobra.Command, serviceFile string) (settings, error) {
	for flag, variable := range map[string]string{"config": "RELAY_CONFIG", "admin": "RELAY_ADMIN", "db": "RELAY_DB", "admin-token": "RELAY_ADMIN_TOKEN"} {
		if command.Flags().Changed(flag) || os.Getenv(variable) != "" {
			return readSettings(command)
		}
	}
	file, err := os.Open(serviceFile)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return readSettings(command)
	}
	if err == nil {
		err = errors.Join(file.Close(), command.Flags().Set("config", serviceFile))
	}
	if err != nil {
		return settings{}, err
	}
	return readSettings(command)
}
