package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"text/template"

	"github.com/spf13/cobra"

	"relay/internal/provider"
	"relay/internal/rules"
	"relay/internal/yamlfile"
)

func init() { commands = append(commands, newInitCommand) }

const defaultServiceURL = "http://localhost:3000/webhooks"

// recoverExamples are the least that recover needs, for the presets that have it.
var recoverExamples = map[string]string{
	rules.RecoverGitHub: `{token: "${GITHUB_TOKEN}", repo: OWNER/NAME}`,
	rules.RecoverGitLab: `{token: "${GITLAB_TOKEN}", project: GROUP/NAME}`,
	rules.RecoverStripe: `{token: "${STRIPE_API_KEY}", endpoint: we_ID}`,
}

// Recover returns an example of the source's recover, or "" if it can have none.
func (s starter) Recover() string { return recoverExamples[s.Source] }

// starter is what a first rules file is made from.
type starter struct {
	// Source is also the preset's name, unless Generic is set.
	Source, Title, Setup string
	Generic              bool
	// Settings are the source's own keys, and Params those under params.
	Settings, Params []rules.Setting
	// Path is the source's URL on the relay.
	Path string
	// Handover names the variable for a secret that the provider sends later.
	Handover string
	SignsURL bool
	Service  string
	// Rules is the setting, and File the file to write, which may be in that folder.
	Rules, File string
	// Prefix keeps the names in one file of a folder apart from those in the next.
	Prefix    string
	PublicURL string
}

var starterRules = template.Must(template.New("").Parse(`sources:
  {{.Source}}:  # {{.Title}} posts to {{.Path}}
{{- if .Generic}}
    verify: bearer  # or a preset, as in "provider: stripe"
{{- else}}
    provider: {{.Source}}
{{- end}}
{{- range .Settings}}
    {{.Key}}: ${ {{- .Variable -}} }
{{- end}}
{{- with .Params}}
    params:
{{- range .}}
      {{.Param}}: ${ {{- .Variable -}} }
{{- end}}
{{- end}}
{{- with .Handover}}
    # secret: ${ {{- . -}} }  # once it has been handed over
{{- end}}
{{- with .Recover}}
    # recover: {{.}}  # gets back what is sent while the relay is down
{{- end}}
{{- if .Generic}}
    id: none  # or jq such as .event_id, so that a retry is dropped as a duplicate
    type: .type?
{{- end}}

destinations:
  {{.Prefix}}service:
    url: {{.Service}}
    # secret: ${SERVICE_SIGNING_SECRET}  # the relay signs each delivery; set it if you use a transform

rules:
  - name: {{.Prefix}}everything
    source: {{.Source}}
    # events: ["*.created"]      # only some types
    # when: .amount > 0          # jq
    # transform: '{ref: .id}'    # jq; without it, the body is sent as it came
    to: {{.Prefix}}service
`))

var starterSteps = template.Must(template.New("").Parse(`Wrote {{.File}}.

1. Give {{.Title}} this URL: {{or .PublicURL "https://YOUR-HOST"}}{{.Path}}
   {{.Setup}}

2. Start the relay{{if or .Settings .Params}} with these set{{end}}{{if .SignsURL}}. The signature covers the URL, so --public-url must match it{{end}}:
{{- range .Settings}}
   export {{.Variable}}=...
   {{- if eq .Key "verify_token"}}  # any text of your choice{{else if eq .Key "token"}}  # such as the output of: openssl rand -hex 16{{end}}
{{- end}}
{{- range .Params}}
   export {{.Variable}}=...
{{- end}}
   relay serve{{template "rules" .}}{{if .SignsURL}} --public-url {{or .PublicURL "https://YOUR-HOST"}}{{end}}

3. See what a sample payload would deliver:
   relay send {{.Source}}{{if .Generic}} event.json{{end}} --dry-run{{template "rules" .}}
{{if .Recover}}
To get back what {{.Title}} sends while the relay is down, fill in the line for recover in {{.File}}.
{{end}}{{define "rules"}}{{if ne .Rules "rules.yaml"}} --rules {{.Rules}}{{end}}{{end}}`))

func newInitCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "init [PROVIDER] [URL]",
		Short:   "Write a first rules file",
		GroupID: groupRules,
		Long: `Writes a rules file that relays every event of a provider to your service at URL,
and says what to enter on the provider's side. It never overwrites a file.
If --rules is a folder, or ends in a slash, it adds PROVIDER.yaml to that folder.
Without PROVIDER the source takes a bearer token. URL defaults to ` + defaultServiceURL + ".",
		Example:   "  relay init stripe http://localhost:3000/webhooks",
		Args:      cobra.MaximumNArgs(2),
		ValidArgs: provider.Names(),
		RunE: func(command *cobra.Command, args []string) error {
			s, err := readSettings(command)
			if err != nil {
				return err
			}
			start, err := newStarter(args)
			if err != nil {
				return err
			}
			start.Rules, start.File, start.PublicURL = s.Rules, s.Rules, strings.TrimSuffix(s.PublicURL, "/")
			if rules.IsFolder(s.Rules) || strings.HasSuffix(s.Rules, "/") {
				if err := start.joinFolder(); err != nil {
					return err
				}
			}
			if err := start.write(); err != nil {
				return err
			}
			return starterSteps.Execute(command.OutOrStdout(), start)
		},
	}
	addSettingFlags(command, "rules", "public-url")
	return command
}

func newStarter(args []string) (starter, error) {
	var name, service string
	switch {
	case len(args) == 2:
		name, service = args[0], args[1]
	case len(args) == 1 && strings.ContainsAny(args[0], ":/"):
		service = args[0]
	case len(args) == 1:
		name = args[0]
	}
	start := starter{
		Generic: true, Source: "app", Title: "your sender",
		Setup: "Have it send the header Authorization, whose value is Bearer, a space, and a secret of your choice.",
		Path:  "/hooks/app", Settings: []rules.Setting{{Key: "secret", Variable: rules.Variable("app", "webhook_secret")}},
	}
	if name != "" {
		d, err := describePreset(name)
		if err != nil {
			return starter{}, err
		}
		start = presetStarter(d)
	}
	// YAML reads Go's quoting.
	start.Service = strconv.Quote(cmp.Or(service, defaultServiceURL))
	return start, nil
}

func presetStarter(d provider.Description) starter {
	start := starter{Source: d.Name, Title: d.Title, Setup: d.Setup, SignsURL: d.SignsURL, Path: "/hooks/" + d.Name}
	for _, setting := range rules.Settings(d) {
		if setting.Key == "token" {
			start.Path = "/h/$" + setting.Variable
		}
		if setting.Param == "" {
			start.Settings = append(start.Settings, setting)
		} else {
			start.Params = append(start.Params, setting)
		}
	}
	if d.Needs.Handover {
		start.Handover = rules.Variable(d.Name, "webhook_secret")
	}
	return start
}

// joinFolder makes s a new file in the folder of rules.
func (s *starter) joinFolder() error {
	s.File, s.Prefix = filepath.Join(s.Rules, s.Source+".yaml"), s.Source+"-"
	if set, err := rules.Load(s.Rules, rules.Options{NoSecrets: true}); err == nil && set.Sources[s.Source] != nil {
		return fmt.Errorf("%s has the source %s already; add a rule that takes it", s.Rules, s.Source)
	}
	return os.MkdirAll(s.Rules, 0o755)
}

// write makes the file, once the real loader has accepted its text.
func (s starter) write() error {
	var text bytes.Buffer
	if err := starterRules.Execute(&text, s); err != nil {
		return err
	}
	_, err := rules.Parse(s.File, text.Bytes(), rules.Options{NoSecrets: true})
	if problems, ok := errors.AsType[yamlfile.Problems](err); ok {
		return misuse("%s", problems[0].Message) // only the URL can be at fault
	} else if err != nil {
		return err
	}
	file, err := os.OpenFile(s.File, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already; add to it, or name another file with --rules", s.File)
	} else if err != nil {
		return err
	}
	_, err = text.WriteTo(file)
	return errors.Join(err, file.Close())
}
