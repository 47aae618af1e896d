package provider

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// text is a parsed template of what a provider signs.
type text []textPart

// textPart is a placeholder with its argument, or a literal if name is "".
type textPart struct{ name, argument string }

var placeholder = regexp.MustCompile(`\{([\w-]+)(?::([^{}]+))?\}`)

// hubspotEscapes are the only escapes that HubSpot undoes in a URL before signing.
var hubspotEscapes = strings.NewReplacer(
	"%3A", ":", "%2F", "/", "%3F", "?", "%40", "@", "%21", "!", "%24", "$",
	"%27", "'", "%28", "(", "%29", ")", "%2A", "*", "%2C", ",", "%3B", ";")

func parseText(template string) (text, error) {
	var parsed text
	for template != "" {
		at := placeholder.FindStringSubmatchIndex(template)
		if at == nil {
			return append(parsed, textPart{argument: template}), nil
		}
		if at[0] > 0 {
			parsed = append(parsed, textPart{argument: template[:at[0]]})
		}
		part := textPart{name: template[at[2]:at[3]]}
		if at[4] >= 0 {
			part.argument = template[at[4]:at[5]]
		}
		takesArgument, known := placeholders[part.name]
		if !known || takesArgument != (part.argument != "") {
			return nil, fmt.Errorf("the signed text has %s: use {body}, {timestamp}, {method}, {url} or {header:NAME}", template[at[0]:at[1]])
		}
		if part.name == "header" {
			part.argument = http.CanonicalHeaderKey(part.argument)
		}
		parsed = append(parsed, part)
		template = template[at[1]:]
	}
	return parsed, nil
}

// placeholders tells for each whether it takes an argument.
var placeholders = map[string]bool{
	"body": false, "timestamp": false, "method": false, "url": false, "header": true,
	"field": true, "body-or-payload": false, "hubspot-url": false, "sorted-form": false,
}

func (t text) has(names ...string) bool {
	return slices.ContainsFunc(t, func(part textPart) bool { return slices.Contains(names, part.name) })
}

func (t text) coversURL() bool { return t.has("url", "hubspot-url") }

// pieces returns the signed text unjoined, so that the body is never copied.
func (t text) pieces(m *message, stamp string) [][]byte {
	pieces := make([][]byte, len(t))
	for i, part := range t {
		pieces[i] = part.fill(m, stamp)
	}
	return pieces
}

func (part textPart) fill(m *message, stamp string) []byte {
	switch part.name {
	case "body":
		return m.body()
	case "timestamp":
		return []byte(stamp)
	case "method":
		return []byte(m.req.Method)
	case "url":
		return []byte(m.url())
	case "header":
		return []byte(m.header(part.argument))
	case "field":
		return []byte(m.field(part.argument))
	case "body-or-payload":
		return bodyOrPayload(m)
	case "hubspot-url":
		return []byte(hubspotEscapes.Replace(m.url()))
	case "sorted-form":
		return sortedForm(m)
	}
	return []byte(part.argument)
}

// bodyOrPayload is what Gitea signs: of a form, only the JSON in its one field.
func bodyOrPayload(m *message) []byte {
	if m.isForm() {
		form, err := url.ParseQuery(string(m.body()))
		if err == nil && len(form) == 1 && len(form["payload"]) == 1 {
			return []byte(form.Get("payload"))
		}
	}
	return m.body()
}

// sortedForm is Twilio's spelling of a form: each name and value, in order, once.
func sortedForm(m *message) []byte {
	if m.query().Has(twilioBodyHash) {
		return nil
	}
	form, _ := url.ParseQuery(string(m.body())) // twilioBody refuses a broken form
	var joined []byte
	for _, name := range slices.Sorted(maps.Keys(form)) {
		slices.Sort(form[name])
		for _, value := range slices.Compact(form[name]) {
			joined = append(append(joined, name...), value...)
		}
	}
	return joined
}
