package cli

import (
	"log/slog"
	"net/netip"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"relay/internal/openid"
	"relay/internal/rules"
	"relay/internal/server"
)

// maxBodyLimit keeps a body within what both databases store in one value.
const maxBodyLimit = 512 << 20

func init() { commands = append(commands, newServeCommand) }

func newServeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "serve",
		GroupID: groupRun,
		Short:   "Take webhooks and deliver them",
		Long: `Take webhooks and deliver them. The database is created or migrated first.

The rules reload when their file changes, and on SIGHUP. On SIGTERM the relay
fails /readyz and finishes its attempts, but goes on storing webhooks until it exits.
If systemd passes it a socket, it uses that in place of --listen.

With --domain it serves HTTPS on port 443, with a certificate from Let's Encrypt
that it renews by itself. By giving --domain you accept the authority's terms.

Each flag is also a variable (--max-body is RELAY_MAX_BODY) and a key of the
--config file. PostgreSQL needs an admin token in RELAY_ADMIN_TOKEN.`,
		Example: `  relay serve
  relay serve --domain hooks.example.com
  relay serve --rules /etc/relay/rules.yaml --db postgres://relay@db.internal/relay`,
		Args: cobra.NoArgs,
		RunE: runServe,
	}
	addSettingFlags(command, "rules", "db", "db-schema", "listen", "admin", "public-url", "trusted-proxies", "max-body", "retention", "log-level")
	addSettingFlags(command, "domain", "acme-directory", "tls-cert", "tls-key")
	addSettingFlags(command, "encryption-key", "encryption-key-file")
	addSettingFlags(command, "oidc-issuer", "oidc-client-id", "oidc-client-secret", "oidc-role")
	return command
}

// serveConfig checks the settings of a command that has the flags of serve. It reads files, and changes nothing.
func serveConfig(command *cobra.Command) (server.Config, error) {
	given, err := readSettings(command)
	if err != nil {
		return server.Config{}, err
	}
	config, err := serverConfig(given)
	if err != nil {
		return config, err
	}
	if err := refuseEmptyKeySettings(command); err != nil {
		return config, err
	}
	if config.EncryptionKeys, err = encryptionKeys(given); err != nil {
		return config, err
	}
	config.Logger, err = newLogger(given.LogLevel)
	return config, err
}

func runServe(command *cobra.Command, _ []string) error {
	config, err := serveConfig(command)
	if err != nil {
		return err
	}
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	config.Reload = reload
	tuneCollector(config.MaxBody)

	relay, err := server.Start(command.Context(), config)
	if err != nil {
		return err
	}
	return relay.Wait(command.Context())
}

func serverConfig(given settings) (server.Config, error) {
	config := server.Config{
		Rules: given.Rules, DB: given.DB, DBSchema: given.DBSchema, Listen: given.Listen, Admin: given.Admin, AdminToken: given.AdminToken,
		PublicURL: given.PublicURL, TLSCert: given.TLSCert, TLSKey: given.TLSKey, Domain: given.Domain, ACMEDirectory: given.ACMEDirectory, Version: version,
	}
	maxBody, err := humanize.ParseBytes(given.MaxBody)
	if err != nil || maxBody == 0 || maxBody > maxBodyLimit {
		return config, misuse("--max-body %q: give a size up to 512MiB, such as 25MiB", given.MaxBody)
	}
	config.MaxBody = int64(maxBody)
	if config.Retention, err = rules.ParseDuration(given.Retention); err != nil || config.Retention <= 0 {
		return config, misuse("--retention %q: give a duration, such as 30d or 12h", given.Retention)
	}
	if given.PublicURL != "" {
		u, err := url.Parse(given.PublicURL)
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
			return config, misuse("--public-url: give a URL such as https://hooks.example.com, without a query or a user")
		}
	}
	if (given.TLSCert == "") != (given.TLSKey == "") {
		return config, misuse("--tls-cert and --tls-key go together")
	}
	if config.OpenID, err = openid.NewConfig(given.OIDCIssuer, given.OIDCClientID, given.OIDCClientSecret, given.OIDCRoles); err != nil {
		return config, usageError{err}
	}
	config.TrustedProxies, err = parseProxies(given.TrustedProxies)
	return config, err
}

func parseProxies(entries []string) ([]netip.Prefix, error) {
	var ranges []netip.Prefix
	for entry := range strings.FieldsSeq(strings.Join(entries, " ")) {
		prefix, err := rules.ParseRange(entry)
		if err != nil {
			return nil, misuse("--trusted-proxies %q: give an address or a range, such as 10.0.0.0/8", entry)
		}
		ranges = append(ranges, prefix)
	}
	return ranges, nil
}

// newLogger writes text for a person at a terminal, and JSON for anything else.
func newLogger(levelName string) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(levelName)) != nil {
		return nil, misuse("--log-level %q: give debug, info, warn or error", levelName)
	}
	options := &slog.HandlerOptions{Level: level}
	if term.IsTerminal(int(os.Stderr.Fd())) {
		return slog.New(slog.NewTextHandler(os.Stderr, options)), nil
	}
	return slog.New(slog.NewJSONHandler(os.Stderr, options)), nil
}
