package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"relay/internal/payload"
	"relay/internal/provider"
	"relay/internal/rules"
	"relay/internal/spelling"
	"relay/internal/webhook"
)

func init() { commands = append(commands, newSendCommand) }

// sendFlags are what the user says about the event, besides its body.
type sendFlags struct {
	method, path   string
	id, eventType  string
	privateKey     string
	headers        []string
	dryRun, asJSON bool
}

func newSendCommand() *cobra.Command {
	var flags sendFlags
	command := &cobra.Command{
		Use:   "send SOURCE [FILE]",
		Short: "Sign and post a payload as the source's provider would",
		Long: `Signs the payload in FILE with the source's secret, posts it to the relay, and prints the
answer. FILE may be - for standard input. Without FILE, the preset's sample is sent.

The request goes to --public-url if that is set, and otherwise to --listen. If you also
give the flag --listen, it goes there, but is signed as if for --public-url.

--id and --type are written where the source looks for them, in a header or in the body.
If the provider puts its event ID in a header, each send gets a new one unless you give --id.

If the source's secret is a public key, make a key pair of your own, and give --private-key.`,
		GroupID: groupRules,
		Example: `  relay send stripe
  relay send stripe invoice.json
  relay send github issue.json --type issues.opened --dry-run`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(command *cobra.Command, args []string) error { return flags.run(command, args[0], args[1:]) },
	}
	addSettingFlags(command, "rules", "listen", "public-url")
	command.Flags().StringVar(&flags.id, "id", "", "the event's ID")
	command.Flags().StringVar(&flags.eventType, "type", "", "the event's type")
	command.Flags().StringVar(&flags.method, "method", "", "the HTTP method, in place of POST or the source's first")
	command.Flags().StringVar(&flags.path, "path", "", "a path and query to follow the source's URL, such as /orders?live=1")
	command.Flags().StringArrayVarP(&flags.headers, "header", "H", nil, `a further header, as "Name: value"; may be repeated`)
	command.Flags().StringVar(&flags.privateKey, "private-key", "", "a PEM file to sign with, if the source's secret is its public key")
	command.Flags().BoolVar(&flags.dryRun, "dry-run", false, "print what would be delivered, with no server and no secrets")
	command.Flags().BoolVar(&flags.asJSON, "json", false, "print one JSON object a line")
	return command
}

func (f sendFlags) run(command *cobra.Command, name string, file []string) error {
	s, err := readSettings(command)
	if err != nil {
		return err
	}
	set, err := rules.Load(s.Rules, rules.Options{NoSecrets: f.dryRun, PublicURL: s.PublicURL})
	if err != nil {
		return reportProblems(command, err)
	}
	source := set.Sources[name]
	if name == rules.AlertSource {
		return misuse("the source %q carries the relay's own alerts, and has no URL", name)
	} else if source == nil {
		return misuse("%s has no source %q%s", s.Rules, name, spelling.Suggest(name, maps.Keys(set.Sources)))
	}
	req, err := f.request(command, source, file)
	if err != nil {
		return err
	}
	unsigned, err := withoutSignature(source)
	if err != nil {
		return err
	}
	if err := source.Provider.Label(req, f.id, f.eventType); err != nil {
		return err
	}
	result, err := rehearse(command.Context(), set, unsigned, *req)
	if err != nil {
		return err
	}
	if err := f.confirm(result.plans, source); err != nil {
		return err
	}
	if f.dryRun {
		return result.print(command.Context(), command.OutOrStdout(), f.asJSON)
	}
	return f.post(command, s, source, req)
}

// request returns the request for the payload in file, or for the preset's sample if there is none.
func (f sendFlags) request(command *cobra.Command, source *rules.Source, file []string) (*webhook.Request, error) {
	req := &webhook.Request{Source: source.Name, ReceivedAt: time.Now(), Method: http.MethodPost, Header: http.Header{}}
	if len(file) == 0 {
		samples := rules.Samples(source.Provider.Preset().Name)
		if len(samples) == 0 {
			return nil, misuse("source %s has no preset, and so no sample: name a FILE with the payload", source.Name)
		}
		req = samples[0].Request(source.Name)
		req.Header.Del(source.Provider.IDHeader())
	}
	if !slices.Contains(source.Methods, req.Method) {
		req.Method = source.Methods[0]
	}
	req.Method = cmp.Or(strings.ToUpper(f.method), req.Method)
	if f.path != "" {
		if f.path[0] != '/' && f.path[0] != '?' {
			return nil, misuse("--path starts with / or ?")
		}
		req.Path, req.Query, _ = strings.Cut(f.path, "?")
	}
	given := http.Header{}
	for _, line := range f.headers {
		name, value, found := strings.Cut(line, ":")
		if value = strings.TrimSpace(value); !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, misuse(`--header takes "Name: value"`)
		}
		given.Add(name, value)
	}
	if maps.Copy(req.Header, given); len(file) == 0 {
		return req, nil
	}
	return req, readPayload(command, req, file[0])
}

func readPayload(command *cobra.Command, req *webhook.Request, file string) (err error) {
	if file == "-" {
		req.Body, err = io.ReadAll(command.InOrStdin())
	} else {
		req.Body, err = os.ReadFile(file)
	}
	if err != nil {
		return fmt.Errorf("read the payload: %w", err)
	}
	if req.Header.Get("Content-Type") == "" {
		return guessContentType(req, file)
	}
	return nil
}

// savedForm is a form on one line, with whatever an editor put around it.
var savedForm = regexp.MustCompile(`^\x{feff}?([\w.%\[\]-]+=\S*)\s*$`)

func guessContentType(req *webhook.Request, file string) error {
	body, err := payload.Of(req)
	if err != nil {
		return fmt.Errorf("read the payload: %w", err)
	}
	extension := strings.ToLower(filepath.Ext(file))
	contentType := cmp.Or(mime.TypeByExtension(extension), http.DetectContentType(body.Bytes()))
	if body.JSON() != nil {
		contentType = "application/json"
	} else if extension == ".json" {
		return fmt.Errorf(`%s is not valid JSON; to send it anyway, add --header "Content-Type: application/json"`, file)
	} else if form := savedForm.FindSubmatch(req.Body); form != nil {
		contentType, req.Body = "application/x-www-form-urlencoded", form[1]
	}
	req.Header.Set("Content-Type", contentType)
	return nil
}

// withoutSignature returns the source's provider as it acts once a signature
// holds.
func withoutSignature(source *rules.Source) (*provider.Provider, error) {
	preset := source.Provider.Preset()
	preset.Schemes = nil
	return provider.New(preset, nil)
}

// confirm refuses --id and --type that did not take effect, as where the source computes them.
func (f sendFlags) confirm(plans []webhook.Plan, source *rules.Source) error {
	for _, plan := range plans {
		if f.id != "" && plan.Event.EventID != f.id {
			return misuse("--id cannot be set, since source %s computes the ID: edit the payload instead", source.Name)
		}
		got := plan.Event.Type
		if f.eventType != "" && got != f.eventType && (!source.TypeParents || !strings.HasPrefix(got, f.eventType+".")) {
			return misuse("--type cannot be set, since source %s computes the type, as %q: edit the payload instead", source.Name, got)
		}
	}
	return nil
}
