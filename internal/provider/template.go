package provider

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// template is a parsed [Signature.Signed], which says how to build the text that a provider signs.
type template []templatePart

// templatePart is a placeholder with its argument, or a literal if name is "".
type templatePart struct{ name, argument string }

var placeholder = regexp.MustCompile(`\{([\w-]+)(?::([^{}]+))?\}`)

// placeholders maps each placeholder to whether it takes an argument.
var placeholders = map[string]bool{
	"body": false, "body-sha256": false, "body-base64": false, "body-crc32": false, "body-or-payload": false, "sorted-form": false,
	"timestamp": false, "method": false, "url": false, "hubspot-url": false, "path": false, "secret": false,
	"header": true, "field": true, "query": true, "lines": true, "listed-headers": true, "param": true,
}

// wholeBody names the placeholders that cover every field of the body.
var wholeBody = []string{"body", "body-sha256", "body-base64", "body-crc32", "body-or-payload", "sorted-form"}

// parseTemplate replaces each {param:NAME} with the literal that expand gives for it.
func parseTemplate(source string, expand func(string) string) (template, error) {
	var parsed template
	for source != "" {
		at := placeholder.FindStringSubmatchIndex(source)
		if at == nil {
			return append(parsed, templatePart{argument: source}), nil
		}
		if at[0] > 0 {
			parsed = append(parsed, templatePart{argument: source[:at[0]]})
		}
		part, written := templatePart{name: source[at[2]:at[3]]}, source[at[0]:at[1]]
		if at[4] >= 0 {
			part.argument = source[at[4]:at[5]]
		}
		takesArgument, known := placeholders[part.name]
		if !known || takesArgument != (part.argument != "") {
			return nil, fmt.Errorf("the signed text has %s: use {body}, {timestamp}, {method}, {url}, {header:NAME} or another placeholder from the manual", written)
		}
		switch part.name {
		case "header", "listed-headers":
			part.argument = http.CanonicalHeaderKey(part.argument)
		case "param":
			part = templatePart{argument: expand(written)}
		}
		parsed = append(parsed, part)
		source = source[at[1]:]
	}
	return parsed, nil
}

func (t template) has(names ...string) bool {
	return slices.ContainsFunc(t, func(part templatePart) bool { return slices.Contains(names, part.name) })
}

func (t template) coversURL() bool { return t.has("url", "hubspot-url") }

func (t template) readsFields() bool { return t.has("field", "lines") }

func (t template) readsBody() bool { return t.has(wholeBody...) || t.readsFields() }

// covers reports whether a change in the place would change the text.
func (t template) covers(place Place) bool {
	switch {
	case place.Header != "":
		return slices.Contains(t, templatePart{"header", place.Header})
	case place.Query != "":
		return slices.Contains(t, templatePart{"query", place.Query}) || t.coversURL() || t.has("path")
	}
	return place.Field != "" && (t.has(wholeBody...) || slices.ContainsFunc(t, func(part templatePart) bool {
		return part == templatePart{"field", place.Field} || part.name == "lines" && slices.Contains(strings.Split(part.argument, ","), place.Field)
	}))
}

// hubspotEscapes are the only escapes that HubSpot undoes in a URL before signing.
var hubspotEscapes = strings.NewReplacer(
	"%3A", ":", "%2F", "/", "%3F", "?", "%40", "@", "%21", "!", "%24", "$",
	"%27", "'", "%28", "(", "%29", ")", "%2A", "*", "%2C", ",", "%3B", ";")

// render returns the bytes that one part of the template stands for.
func (s *signer) render(part templatePart, r *request, k key, stamp string) []byte {
	switch part.name {
	case "body":
		return r.body()
	case "body-sha256":
		return hex.AppendEncode(nil, bodyHash(r))
	case "body-base64":
		return base64.StdEncoding.AppendEncode(nil, r.body())
	case "body-crc32":
		return strconv.AppendUint(nil, uint64(crc32.ChecksumIEEE(r.body())), 10)
	case "body-or-payload":
		return bodyOrPayload(r)
	case "sorted-form":
		if s.hasBodyHash(r) {
			return nil
		}
		return sortedForm(r)
	case "timestamp":
		return []byte(stamp)
	case "secret":
		return k.bytes
	case "method":
		return []byte(r.req.Method)
	case "url":
		return []byte(r.url())
	case "hubspot-url":
		return []byte(hubspotEscapes.Replace(r.url()))
	case "path":
		return []byte(r.pathAndQuery())
	case "header":
		return []byte(r.header(part.argument))
	case "field":
		return []byte(r.field(part.argument))
	case "query":
		return []byte(r.query().Get(part.argument))
	case "listed-headers":
		var pairs []string
		for _, name := range listedHeaders(r.req.Header, part.argument) {
			pairs = append(pairs, strings.ToLower(name)+":"+r.header(name))
		}
		return []byte(strings.Join(pairs, ";"))
	case "lines":
		return fieldLines(r, part.argument)
	}
	return []byte(part.argument)
}

// listedHeaders returns the headers that the header called list names, each once. Contentful says in this way which it has
// signed.
func listedHeaders(header http.Header, list string) (names []string) {
	for name := range strings.SplitSeq(header.Get(list), ",") {
		if name = http.CanonicalHeaderKey(strings.TrimSpace(name)); header[name] != nil && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// bodyOrPayload returns what Gitea signs: the body, or the JSON in a form's only field, payload.
func bodyOrPayload(r *request) []byte {
	if r.isForm() {
		form, err := url.ParseQuery(string(r.body()))
		if err == nil && len(form) == 1 && len(form["payload"]) == 1 {
			return []byte(form.Get("payload"))
		}
	}
	return r.body()
}

// sortedForm returns what Twilio signs of a form: each distinct name and value, sorted and concatenated.
func sortedForm(r *request) []byte {
	form, _ := url.ParseQuery(string(r.body())) // checkBody refuses a broken form
	var joined []byte
	for _, name := range slices.Sorted(maps.Keys(form)) {
		slices.Sort(form[name])
		for _, value := range slices.Compact(form[name]) {
			joined = append(append(joined, name...), value...)
		}
	}
	return joined
}

// fieldLines returns what SNS signs: for each of the named fields that is present, a line with its name and a line with its
// value.
func fieldLines(r *request, names string) []byte {
	var joined []byte
	for name := range strings.SplitSeq(names, ",") {
		if value := r.value(name); value != nil {
			joined = append(append(append(append(joined, name...), '\n'), scalarText(value)...), '\n')
		}
	}
	return joined
}

// checkLines allows a line break only in the first field of {lines}, so that the signed text can be split into fields in
// only one way. Otherwise an attacker could have SNS sign a message that quotes our topic, and then hide their own topic
// inside Type.
func (t template) checkLines(r *request) error {
	for _, part := range t {
		if part.name != "lines" {
			continue
		}
		for _, name := range strings.Split(part.argument, ",")[1:] {
			if strings.Contains(r.field(name), "\n") {
				return fmt.Errorf("malformed field .%s: it holds a line break", name)
			}
		}
	}
	return nil
}
