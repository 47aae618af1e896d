package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/viper"

	"relay/internal/webhook"
)

// settings come from flags, then RELAY_* variables, then the --config file.
// They are all text, because viper turns a malformed number into a valid one.
type settings struct {
	Rules          string         `mapstructure:"rules"`
	DB             string         `mapstructure:"db"`
	DBSchema       string         `mapstructure:"db-schema"`
	Listen         string         `mapstructure:"listen"`
	Admin          string         `mapstructure:"admin"`
	AdminToken     webhook.Secret `mapstructure:"admin-token"`
	PublicURL      string         `mapstructure:"public-url"`
	TrustedProxies []string       `mapstructure:"trusted-proxies"`
	MaxBody        string         `mapstructure:"max-body"`
	Retention      string         `mapstructure:"retention"`
	Domain         string         `mapstructure:"domain"`
	ACMEDirectory  string         `mapstructure:"acme-directory"`
	TLSCert        string         `mapstructure:"tls-cert"`
	TLSKey         string         `mapstructure:"tls-key"`
	LogLevel       string         `mapstructure:"log-level"`

	EncryptionKey     []string `mapstructure:"encryption-key"`
	EncryptionKeyFile string   `mapstructure:"encryption-key-file"`

	OIDCIssuer       string         `mapstructure:"oidc-issuer"`
	OIDCClientID     string         `mapstructure:"oidc-client-id"`
	OIDCClientSecret webhook.Secret `mapstructure:"oidc-client-secret"`
	OIDCRoles        []string       `mapstructure:"oidc-role"`
}

var knownSettings = map[string]struct{ fallback, help string }{
	"rules":           {"rules.yaml", "rules file, or a folder of them"},
	"db":              {"relay.db", "SQLite file, or a postgres:// URL"},
	"db-schema":       {"", `PostgreSQL schema that holds the relay's tables (default "relay")`},
	"listen":          {":8080", "address that providers post to, or unix:PATH"},
	"admin":           {"127.0.0.1:8081", "address of the API and the dashboard"},
	"admin-token":     {}, // never a flag, which any user of the machine could read
	"public-url":      {"", "URL at which providers reach the relay"},
	"trusted-proxies": {"", "addresses or ranges of your proxies, separated by commas, whose X-Forwarded-* headers are believed"},
	"max-body":        {"25MiB", "largest body that is accepted, before and after decompressing"},
	"retention":       {"30d", "how long finished events are kept"},
	"domain":          {"", "DNS name to serve HTTPS for, with a certificate that the relay gets and renews; --listen then defaults to :443"},
	"acme-directory":  {"", "URL of the certificate authority for --domain (default Let's Encrypt)"},
	"tls-cert":        {"", "PEM certificate chain, to serve HTTPS on --listen"},
	"tls-key":         {"", "PEM private key for --tls-cert"},
	"log-level":       {"info", "least severe level that is logged: debug, info, warn or error"},

	"encryption-key":      {"", "keys that encrypt stored payloads: 32 bytes in base64, newest first, split by commas (ps shows a flag, so prefer the variable or the file)"},
	"encryption-key-file": {"", "file that holds --encryption-key, one key on each line"},

	"oidc-issuer":        {"", "URL of the OpenID Connect provider that signs people in to the dashboard"},
	"oidc-client-id":     {"", "the relay's client ID at that provider"},
	"oidc-client-secret": {"", "the relay's secret at that provider (ps shows a flag, so prefer the variable)"},
	"oidc-role":          {"", "who may sign in, as ROLE=GROUP or ROLE=EMAIL; repeat it for each"},
}

// addSettingFlags gives command a flag for each named setting.
func addSettingFlags(command *cobra.Command, names ...string) {
	for _, name := range names {
		if name == "oidc-role" {
			command.Flags().StringArray(name, nil, knownSettings[name].help)
			continue
		}
		command.Flags().String(name, knownSettings[name].fallback, knownSettings[name].help)
	}
}

// readSettings returns the settings in force for a running command.
func readSettings(command *cobra.Command) (settings, error) {
	v := viper.New()
	v.SetEnvPrefix("RELAY")
	v.SetEnvKeyReplacer(strings.NewReplacer("-", "_"))
	v.AutomaticEnv()
	v.SetDefault("config", "")
	for name, setting := range knownSettings {
		v.SetDefault(name, setting.fallback)
	}
	for _, name := range v.AllKeys() {
		if flag := command.Flags().Lookup(name); flag != nil {
			if err := v.BindPFlag(name, flag); err != nil {
				return settings{}, err
			}
		}
	}
	if file := v.GetString("config"); file != "" {
		v.SetConfigFile(file)
		if err := v.ReadInConfig(); err != nil {
			return settings{}, fmt.Errorf("read settings from %s: %w", file, err)
		}
	}
	if v.GetString("domain") != "" {
		v.SetDefault("listen", httpsListen)
	}
	var all struct {
		Settings settings `mapstructure:",squash"`
		Config   string   `mapstructure:"config"`
	}
	if err := v.UnmarshalExact(&all); err != nil {
		return settings{}, fmt.Errorf("read settings: %w", err)
	}
	err := all.Settings.applyDomain()
	return all.Settings, err
}
