package ingest

import (
	"net/url"
	"slices"
	"strings"

	"relay/internal/webhook"
)

// minDistinctToken is the length from which a token cannot be in a request by
// chance. A shorter one could be part of a signature or a content type.
const minDistinctToken = 12

var hiddenInURL = url.PathEscape(webhook.Hidden)

// hideSecrets runs once the request's credentials are removed. It hides the
// URL's token, the source's secrets and the removed query values wherever else they
// stand, since proxies and browsers copy the URL into headers of many names.
func (a *arrival) hideSecrets() {
	req := a.req
	if sent := a.r.URL.RawQuery; sent != req.Query {
		a.replace("?"+sent, "?"+req.Query)
		a.replace(url.QueryEscape("?"+sent), url.QueryEscape("?"+req.Query))
	}
	for _, token := range slices.Compact(a.tokens) {
		if len(token) >= minDistinctToken {
			a.replace(token, hiddenInURL)
		} else {
			a.replace("/h/"+token, "/h/"+hiddenInURL)
			a.replace(url.QueryEscape("/h/"+token), url.QueryEscape("/h/"+hiddenInURL))
		}
	}
	for _, secret := range a.secrets {
		if len(secret) >= minDistinctToken {
			a.replace(string(secret), hiddenInURL)
			req.Query = strings.ReplaceAll(req.Query, url.QueryEscape(string(secret)), hiddenInURL)
		}
	}
}

// replace changes all of a request but its body.
func (a *arrival) replace(old, replacement string) {
	req := a.req
	for _, text := range [...]*string{&req.Reason, &req.Origin, &req.Path, &req.Query} {
		*text = strings.ReplaceAll(*text, old, replacement)
	}
	for _, values := range req.Header {
		for i, value := range values {
			values[i] = strings.ReplaceAll(value, old, replacement)
		}
	}
}
