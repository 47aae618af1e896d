package feed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"relay/internal/backoff"
	"relay/internal/rules"
)

const (
	callTimeout  = time.Minute
	maxAnswer    = 64 << 20
	maxRedirects = 5
	// maxRateWait keeps a wrong header from stopping recovery for long.
	maxRateWait = 2 * time.Hour
)

// Error is a call that did not succeed. It quotes no answer, since one may repeat the token.
type Error struct {
	// Status is 0 if there was no answer, or if the status was not what went wrong.
	Status int
	// Permanent says that retrying will not help until a person has fixed something.
	Permanent bool
	// RateLimited says that no call may be made for Wait, which is 0 if the provider did not say how long.
	RateLimited bool
	Wait        time.Duration

	text string
}

// Permanent returns an [Error] that retrying will not fix.
func Permanent(text string) error { return &Error{Permanent: true, text: text} }

func (e *Error) Error() string { return e.text }

var httpClient = &http.Client{
	Timeout: callTimeout,
	// GitHub redirects the calls for a renamed repository.
	CheckRedirect: func(next *http.Request, via []*http.Request) error {
		first := via[0]
		if next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host || next.Method != first.Method || len(via) > maxRedirects {
			return http.ErrUseLastResponse
		}
		return nil
	},
}

// client calls one API.
type client struct {
	title    string
	settings *rules.Recover
	// authorize sets the headers that each call needs.
	authorize func(http.Header) error
	// needs names the permission that the token must have.
	needs string
}

func bearer(settings *rules.Recover) func(http.Header) error {
	return func(header http.Header) error {
		header.Set("Authorization", "Bearer "+string(settings.Token))
		return nil
	}
}

// get reads JSON into out, and returns the answer's headers. path is escaped already.
func (c *client) get(ctx context.Context, path, query string, out any) (http.Header, error) {
	if query != "" {
		path += "?" + query
	}
	header, body, err := c.call(ctx, http.MethodGet, path, nil)
	if err != nil {
		return nil, err
	}
	// An empty body is an error too. Read as an empty list, it would hide whatever is missing.
	if json.Unmarshal(body, out) != nil {
		return nil, c.unreadable()
	}
	return header, nil
}

func (c *client) unreadable() error {
	return &Error{text: c.title + "'s answer is empty, or not what its API describes: check api_url"}
}

func (c *client) post(ctx context.Context, path string, form url.Values) error {
	_, _, err := c.call(ctx, http.MethodPost, path, form)
	return err
}

func (c *client) call(ctx context.Context, method, path string, form url.Values) (http.Header, []byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.settings.API.String()+path, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, nil, err
	}
	req.Header.Set("User-Agent", "relay")
	if form != nil {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	if err := c.authorize(req.Header); err != nil {
		return nil, nil, err
	}
	resp, err := httpClient.Do(req)
	if err != nil {
		return nil, nil, &Error{text: fmt.Sprintf("no answer from %s: %v", c.title, errors.Unwrap(err))}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxAnswer))
	switch {
	case resp.StatusCode/100 != 2:
		return nil, nil, c.statusError(resp, body)
	case err != nil:
		return nil, nil, &Error{text: fmt.Sprintf("read %s's answer: %v", c.title, err)}
	}
	return resp.Header, body, nil
}

// statusError classifies an answer that is not a success.
func (c *client) statusError(resp *http.Response, body []byte) *Error {
	status := resp.StatusCode
	e := &Error{Status: status, text: fmt.Sprintf("%s answered %d", c.title, status)}
	now := serverTime(resp.Header)
	if now.IsZero() {
		now = time.Now()
	}
	e.Wait = backoff.ParseRetryAfter(resp.Header.Get("Retry-After"), now)
	spent := resp.Header.Get("X-RateLimit-Remaining") == "0"
	if reset, err := strconv.ParseInt(resp.Header.Get("X-RateLimit-Reset"), 10, 64); err == nil && spent && e.Wait == 0 {
		e.Wait = max(time.Unix(reset, 0).Sub(now), time.Second)
	}
	e.Wait = min(e.Wait, maxRateWait)
	// GitHub also gives 403 for a rate limit, and tells of a secondary one only in the message.
	e.RateLimited = status == http.StatusTooManyRequests ||
		status == http.StatusForbidden && (spent || e.Wait > 0 || strings.Contains(string(body), "rate limit"))
	e.Permanent = !e.RateLimited && status < http.StatusInternalServerError && status != http.StatusRequestTimeout
	switch {
	case e.RateLimited:
		e.text += ": its rate limit is reached"
	case status == http.StatusUnauthorized:
		e.text += ": the API token or key is wrong, or has expired"
	case status == http.StatusForbidden || status == http.StatusNotFound:
		e.text += ": the webhook is not there, or the token lacks " + c.needs
	case status/100 == 3:
		e.text += ": the token does not follow this redirect, so correct api_url"
	}
	return e
}

// serverTime returns the time by the provider's clock.
func serverTime(header http.Header) time.Time {
	now, _ := http.ParseTime(header.Get("Date")) // zero if it is missing
	return now
}

var nextLink = regexp.MustCompile(`<[^?>]*\?([^>]*)>[^,<]*;\s*rel="?next\b`)

// nextQuery returns the query of the link to the next page. The rest of the link is dropped, so that it cannot lead the token elsewhere.
func nextQuery(header http.Header) string {
	if match := nextLink.FindStringSubmatch(strings.Join(header.Values("Link"), ",")); match != nil {
		return match[1]
	}
	return ""
}

// listAll reads every page of a short list that is paged by links.
func listAll[Item any](ctx context.Context, c *client, path string) (all []Item, err error) {
	const maxPages = 20
	query := "per_page=100"
	for pages := 0; query != "" && pages < maxPages; pages++ {
		var items []Item
		header, err := c.get(ctx, path, query, &items)
		if err != nil {
			return nil, err
		}
		all, query = append(all, items...), nextQuery(header)
	}
	return all, nil
}
