package provider

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Place is where a request holds a value. One field is set, or none.
type Place struct {
	// Header may end in *, which means all headers with that prefix.
	Header string
	// Field is a dotted path in a JSON or form body.
	Field string
	Query string
}

func (p Place) given() bool { return p != Place{} }

// String names the place for an error message.
func (p Place) String() string {
	switch {
	case p.Field != "":
		return "field ." + p.Field
	case p.Query != "":
		return "query value " + p.Query
	}
	return "header " + p.Header
}

// short names the place for a preset's description.
func (p Place) short() string {
	switch {
	case p.Field != "":
		return "." + p.Field
	case p.Query != "":
		return "?" + p.Query
	}
	return p.Header
}

// prepare makes the name of a header canonical, and checks it.
func (p *Place) prepare() error {
	if p.Header = http.CanonicalHeaderKey(p.Header); p.Header != "" && !httpguts.ValidHeaderFieldName(p.Header) {
		return fmt.Errorf("%q is not a header name", p.Header)
	}
	return nil
}

// read returns the value in the place, or "". The values of several headers are joined by commas.
func (p Place) read(r *request) string {
	switch {
	case p.Field != "":
		return r.field(p.Field)
	case p.Query != "":
		return r.query().Get(p.Query)
	case !strings.HasSuffix(p.Header, "*"):
		return strings.Join(r.req.Header[p.Header], ",")
	}
	var values []string
	for _, name := range slices.Sorted(maps.Keys(r.req.Header)) {
		if matchesHeader(p.Header, name) {
			values = append(values, r.req.Header[name]...)
		}
	}
	return strings.Join(values, ",")
}

func (p Place) write(r *request, value string) error {
	switch {
	case p.Field != "":
		return r.setField(p.Field, value)
	case p.Query != "":
		r.req.Query = withPair(r.req.Query, p.Query, value)
	default:
		r.req.Header[strings.Replace(p.Header, "*", "1", 1)] = []string{value}
	}
	return nil
}

// withPair gives name one value in a query or a form. The other pairs keep their order and spelling.
func withPair(query, name, value string) string {
	pairs := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		own, _, _ := strings.Cut(pair, "=")
		return pair == "" || unescapeQuery(own) == name
	})
	return strings.Join(append(pairs, url.QueryEscape(name)+"="+url.QueryEscape(value)), "&")
}

// matchesHeader reports whether name is pattern, in which a final * matches any ending.
func matchesHeader(pattern, name string) bool {
	start, open := strings.CutSuffix(pattern, "*")
	return name == pattern || open && strings.HasPrefix(name, start)
}

func anyMatchesHeader(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matchesHeader(pattern, name) })
}
