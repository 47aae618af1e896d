package feed

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"relay/internal/rules"
)

type gitLab struct {
	client
	own address
}

func newGitLab(settings *rules.Recover, own address) *gitLab {
	return &gitLab{client{title: "GitLab", settings: settings, authorize: bearer(settings), needs: "the scope read_api and the role Maintainer"}, own}
}

func (g *gitLab) Traits() Traits { return Traits{Title: g.title, Window: 7 * 24 * time.Hour} }

func (g *gitLab) hooksPath() string {
	return "/projects/" + url.PathEscape(g.settings.Project) + "/hooks"
}

type gitLabHook struct {
	ID          int64
	URL         string
	AlertStatus string `json:"alert_status"`
}

func (g *gitLab) Inspect(ctx context.Context, known Hook) (Hook, error) {
	var hook gitLabHook
	var err error
	if id := cmp.Or(g.settings.Hook, known.ID); id != "" {
		_, err = g.get(ctx, g.hooksPath()+"/"+id, "", &hook)
	} else {
		var hooks []gitLabHook
		if hooks, err = listAll[gitLabHook](ctx, &g.client, g.hooksPath()); err == nil {
			hook, err = pick(g.own, hooks, func(hook gitLabHook) string { return hook.URL })
		}
	}
	if err == nil && hook.ID == 0 {
		err = g.unreadable()
	}
	disabled := hook.AlertStatus == "disabled" || hook.AlertStatus == "temporarily_disabled"
	return Hook{ID: strconv.FormatInt(hook.ID, 10), Disabled: disabled, Unlisted: disabled}, err
}

func (*gitLab) FirstPage(_ Hook, query Query) string {
	// GitLab refuses a larger page.
	values := url.Values{"per_page": {"20"}}
	if query.OnlyFailed {
		// server_failure includes the attempts that got no answer.
		values.Set("status", "client_failure,server_failure,301,302,303,307,308")
	}
	return values.Encode()
}

func (g *gitLab) List(ctx context.Context, hook Hook, name string) (Page, error) {
	var events []struct {
		ID        int64
		CreatedAt time.Time                  `json:"created_at"`
		Headers   map[string]json.RawMessage `json:"request_headers"`
		Data      json.RawMessage            `json:"request_data"`
	}
	header, err := g.get(ctx, g.hooksPath()+"/"+hook.ID+"/events", name, &events)
	if err != nil {
		return Page{}, err
	}
	page := Page{Now: serverTime(header)}
	if next := header.Get("X-Next-Page"); next != "" {
		values, _ := url.ParseQuery(name) // made by this type
		values.Set("page", next)
		page.Next = values.Encode()
	} else {
		page.Next = nextQuery(header)
	}
	for _, event := range events {
		entry := Entry{At: event.CreatedAt, Serial: event.ID, Header: gitLabHeaders(event.Headers)}
		entry.EventID = entry.Header.Get("Webhook-Id")
		// GitLab logs a placeholder for a payload that is too large.
		var data struct{ Oversize bool }
		if len(event.Data) > 0 && event.Data[0] == '{' && (json.Unmarshal(event.Data, &data) != nil || !data.Oversize) {
			entry.Body = event.Data
		}
		page.Entries = append(page.Entries, entry)
	}
	return page, nil
}

// gitLabHeaders keeps only GitLab's own headers. The log has a placeholder for the token, and custom headers may be secret.
func gitLabHeaders(logged map[string]json.RawMessage) http.Header {
	header := http.Header{"Content-Type": {"application/json"}}
	for name, encoded := range logged {
		var value string
		name = http.CanonicalHeaderKey(name)
		own := strings.HasPrefix(name, "X-Gitlab-") && name != "X-Gitlab-Token" || name == "Idempotency-Key" || name == "Webhook-Id" || name == "User-Agent"
		if own && json.Unmarshal(encoded, &value) == nil && httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value) {
			header.Set(name, value)
		}
	}
	// Signing would otherwise invent a Webhook-Id, which the preset prefers to the Idempotency-Key.
	if id := cmp.Or(header.Get("Webhook-Id"), header.Get("Idempotency-Key")); id != "" {
		header.Set("Webhook-Id", id)
	}
	return header
}

// Resend is never called, since no entry has a Ref. GitLab allows only five resends a minute, so its events are imported.
func (*gitLab) Resend(context.Context, Hook, string) error { return errors.ErrUnsupported }
