package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"relay/internal/encryption"
)

// encryptionKeys returns the keys of the settings, newest first, or none if neither setting is given.
func encryptionKeys(given settings) (encryption.Keys, error) {
	setting, list := "--encryption-key", strings.Join(given.EncryptionKey, ",")
	switch {
	case given.EncryptionKeyFile == "" && list == "":
		return nil, nil
	case given.EncryptionKeyFile != "" && list != "":
		return nil, misuse("give --encryption-key or --encryption-key-file, not both")
	case given.EncryptionKeyFile != "":
		content, err := os.ReadFile(given.EncryptionKeyFile)
		if err != nil {
			return nil, fmt.Errorf("--encryption-key-file: %w", err)
		}
		setting, list = "--encryption-key-file", string(content)
	}
	keys, err := encryption.ParseKeys(list)
	if err != nil {
		return nil, misuse("%s: %w", setting, err)
	} else if len(keys) == 0 {
		return nil, misuse("%s holds no key", setting)
	}
	return keys, nil
}

// refuseEmptyKeySettings catches an unset shell variable, which would otherwise leave a new database unencrypted.
func refuseEmptyKeySettings(command *cobra.Command) error {
	for _, name := range []string{"encryption-key", "encryption-key-file"} {
		if flag := command.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return misuse("--%s is empty", name)
		}
		variable := "RELAY_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		if value, set := os.LookupEnv(variable); set && value == "" {
			return misuse("%s is empty: give it a value, or unset it to store payloads unencrypted", variable)
		}
	}
	return nil
}
