package httpsink

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"relay/internal/provider"
	"relay/internal/rules"
	"relay/internal/sink"
	"relay/internal/webhook"
)

var (
	noOverride   = &webhook.Override{}
	ownUserAgent = []string{"relay"}
)

// NewRequest builds the request that an attempt sends, but for its OAuth2 token. It has layers, each of which wins
// over those before: what the provider sent, the rule's request, the destination, the relay.
// Header values are shared with those layers, and must not be changed in place.
func NewRequest(ctx context.Context, message *webhook.Message, to *rules.Destination, from *rules.Source) (*http.Request, error) {
	override := cmp.Or(message.Override, noOverride)
	query, body := "", override.Body
	if !override.Replaced {
		query, body = message.Request.Query, message.Request.Body
	}
	// A bytes.Reader lets net/http send again when a kept connection turns out
	// to be dead, which the Idempotency-Key makes safe.
	req, err := http.NewRequestWithContext(ctx, override.MethodOr(message.Request.Method), "", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	*req.URL = target(to.URL, override, query)

	now := time.Now()
	header := make(http.Header, 14)
	header["User-Agent"] = ownUserAgent
	if !override.Replaced {
		forward(header, message.Request, from, req, now)
	}
	if override.ContentType != "" {
		header["Content-Type"] = []string{override.ContentType}
	}
	for name, values := range override.Header {
		header[http.CanonicalHeaderKey(name)] = values
	}
	maps.DeleteFunc(header, func(name string, _ []string) bool { return webhook.IsConnectionHeader(name) })

	req.Header = header
	if user := to.URL.User; user != nil {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	maps.Copy(header, to.Header)
	req.Host = header.Get("Host")
	sink.Stamp(header, message)
	if len(to.SigningKeys) > 0 {
		sign(header, message.Delivery.Key(), to.SigningKeys, body, now)
	}
	if to.Signer != nil {
		if err := signAs(to.Signer, req, message.Delivery.Key(), body, now); err != nil {
			return nil, err
		}
	}
	sink.Respell(header, override.Header, to)
	if !override.Replaced && from != nil && from.Provider != nil {
		respellAs(from.Provider, header)
	}
	if to.Signer != nil {
		respellAs(to.Signer, header)
	}
	return req, nil
}

func respellAs(p *provider.Provider, header http.Header) {
	for name := range header {
		if written := p.Spell(name); written != name {
			sink.Spell(header, written)
		}
	}
}

// forward adds the headers that travel with an unchanged body.
func forward(header http.Header, arrived *webhook.Request, from *rules.Source, req *http.Request, now time.Time) {
	for name, values := range arrived.Header {
		if name == "User-Agent" || strings.HasPrefix(name, "Content-") {
			header[name] = values
		}
	}
	if from == nil || from.Provider == nil {
		return
	}
	maps.Copy(header, from.Provider.Forward(arrived, from.Base(), req.Method, req.URL.String(), now))
}

// target returns the URL of an attempt, without a user, which travels as a header.
func target(destination *url.URL, override *webhook.Override, forwardedQuery string) url.URL {
	u := *destination
	u.User, u.Fragment, u.RawFragment = nil, "", ""
	if len(override.Path) > 0 {
		escaped := strings.TrimSuffix(u.EscapedPath(), "/")
		for _, segment := range override.Path {
			escaped += "/" + url.PathEscape(segment)
		}
		u.RawPath = escaped
		u.Path, _ = url.PathUnescape(escaped) // escaped just above
	}
	if u.Path == "" {
		u.Path = "/" // as the service will see it, for signatures over the URL
	}
	u.RawQuery = addQuery(addQuery(u.RawQuery, url.Values(override.Query).Encode()), forwardedQuery)
	return u
}

// addQuery appends the pairs of more whose names are not in query. All keep their order and spelling.
func addQuery(query, more string) string {
	if query == "" || more == "" {
		return query + more
	}
	taken := map[string]bool{}
	for pair := range strings.SplitSeq(query, "&") {
		taken[queryName(pair)] = true
	}
	pairs := []string{query}
nextPair:
	for pair := range strings.SplitSeq(more, "&") {
		// Some services split at ";" too.
		for part := range strings.SplitSeq(pair, ";") {
			if taken[queryName(part)] {
				continue nextPair
			}
		}
		pairs = append(pairs, pair)
	}
	return strings.Join(pairs, "&")
}

func queryName(pair string) string {
	name, _, _ := strings.Cut(pair, "=")
	if plain, err := url.QueryUnescape(name); err == nil {
		return plain
	}
	return name
}
