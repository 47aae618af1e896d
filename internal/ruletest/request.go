package ruletest

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"relay/internal/payload"
	"relay/internal/provider"
	"relay/internal/rules"
	"relay/internal/webhook"
	"relay/internal/yamlfile"
)

// maxBody leaves room above the server's default, which a deployment may raise.
const maxBody = 256 << 20

// defaultArrival is fixed, so that a rule that reads the clock gives one result.
var defaultArrival = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

var statuses = []string{string(webhook.Pending), string(webhook.Skipped), string(webhook.Failed)}

// checkNames tells a slip in a case from a rule that misbehaves.
func (f *File) checkNames(c caseSpec, set *rules.Set, only selection) {
	for _, d := range c.Deliveries {
		if set.Rule(d.Rule.Value) == nil {
			f.yaml.Errorf(d.Rule.At, "unknown rule %q%s", d.Rule.Value, f.yaml.Suggest(d.Rule.Value, ruleNames(set)))
		} else if !only.has(d.Rule.Value) {
			f.yaml.Errorf(d.Rule.At, "the rule %q is not among those that only selects; add it there", d.Rule.Value)
		}
		if name := d.Destination.Value; d.Destination.Given() && set.Destinations[name] == nil {
			f.yaml.Errorf(d.Destination.At, "unknown destination %q%s", name, f.yaml.Suggest(name, maps.Keys(set.Destinations)))
		}
		if status := d.Status.Value; d.Status.Given() && !slices.Contains(statuses, status) {
			f.yaml.Errorf(d.Status.At, "unknown status %q%s", status, f.yaml.Suggest(status, slices.Values(statuses)))
		}
	}
}

// request returns a case's request as the server would pass it to the rules, or nil after a fault.
func (f *File) request(c caseSpec, set *rules.Set) (*webhook.Request, *payload.Payload) {
	source := set.Sources[c.Source.Value]
	if source == nil {
		f.yaml.Errorf(c.Source.At, "unknown source %q%s", c.Source.Value, f.yaml.Suggest(c.Source.Value, maps.Keys(set.Sources)))
		return nil, nil
	}
	req := &webhook.Request{Source: source.Name, Status: webhook.Accepted, ReceivedAt: defaultArrival, Header: headerOf(c.Headers)}
	methods := []string{http.MethodPost}
	if source.Methods != nil {
		methods = source.Methods
	}
	if req.Method = strings.ToUpper(cmp.Or(c.Method.Value, methods[0])); !slices.Contains(methods, req.Method) {
		f.yaml.Errorf(c.Method.At, "the source would refuse this method; it takes %s", strings.Join(methods, ", "))
	}
	if req.Path, req.Query, _ = strings.Cut(c.Path.Value, "?"); req.Path != "" && req.Path[0] != '/' {
		req.Path = "/" + req.Path
	}
	if c.ReceivedAt.Given() {
		var err error
		if req.ReceivedAt, err = time.Parse(time.RFC3339, c.ReceivedAt.Value); err != nil {
			f.yaml.Errorf(c.ReceivedAt.At, "received_at is a time such as 2025-01-31T09:30:00Z")
		}
	}
	if source.Provider != nil {
		source.Provider.RemoveCredentials(req)
	} else {
		provider.RemoveCredentials(req)
	}

	var body *payload.Payload
	err := f.fillBody(req, c)
	if err == nil {
		body, err = payload.New(req.Header, req.Body, maxBody)
	}
	if err != nil {
		f.yaml.Errorf(cmp.Or(c.Payload.At, c.File.At, c.Base64.At), "%v", err)
		return nil, nil
	}
	return req, body
}

func (f *File) fillBody(req *webhook.Request, c caseSpec) (err error) {
	var text string
	switch {
	case c.File.Given():
		req.Body, err = yamlfile.Read(f.beside(c.File.Value), maxBody)
	case c.Base64.Given():
		req.Body, err = base64.StdEncoding.DecodeString(c.Base64.Value)
	case c.Payload.JSON[0] == '"':
		err = json.Unmarshal(c.Payload.JSON, &text)
		req.Body = []byte(text)
	default:
		req.Body = c.Payload.JSON
		if req.Header["Content-Type"] == nil {
			req.Header.Set("Content-Type", "application/json")
		}
	}
	return err
}

func valuesOf(list texts) []string {
	values := []string{}
	for _, item := range list.Items {
		values = append(values, item.Value)
	}
	return values
}

func queryOf(spec fields) map[string][]string {
	query := map[string][]string{}
	for _, entry := range spec.Entries {
		query[entry.Key.Value] = valuesOf(entry.Value)
	}
	return query
}

func headerOf(spec fields) http.Header {
	header := http.Header{}
	for _, entry := range spec.Entries {
		for _, item := range entry.Value.Items {
			header.Add(entry.Key.Value, item.Value)
		}
	}
	return header
}
