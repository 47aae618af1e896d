package feed

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"relay/internal/rules"
)

// maxStripeTypes is how many types Stripe filters a list by.
const maxStripeTypes = 20

type stripe struct{ client }

func newStripe(settings *rules.Recover) *stripe {
	return &stripe{client{title: "Stripe", settings: settings, authorize: bearer(settings), needs: "read access to events and webhook endpoints, in the endpoint's mode"}}
}

func (s *stripe) Traits() Traits {
	return Traits{Title: s.title, Window: 30 * 24 * time.Hour, Settling: time.Minute}
}

func (s *stripe) Inspect(ctx context.Context, _ Hook) (Hook, error) {
	var endpoint struct {
		Application, Status string
		Types               []string `json:"enabled_events"`
		Version             string   `json:"api_version"`
	}
	switch _, err := s.get(ctx, "/v1/webhook_endpoints/"+s.settings.Hook, "", &endpoint); {
	case err != nil:
		return Hook{}, err
	case len(endpoint.Types) == 0:
		return Hook{}, s.unreadable()
	case endpoint.Application != "":
		return Hook{}, Permanent("the endpoint gets the events of connected accounts, which Stripe does not list for the platform")
	}
	return Hook{ID: s.settings.Hook, Types: endpoint.Types, Version: endpoint.Version, Disabled: endpoint.Status == "disabled"}, nil
}

func (*stripe) FirstPage(hook Hook, query Query) string {
	// With both ends fixed, a page holds the same events when it is read again.
	values := url.Values{
		"limit":        {"100"},
		"created[gte]": {strconv.FormatInt(query.From.Unix(), 10)},
		"created[lte]": {strconv.FormatInt(query.Until.Unix(), 10)},
	}
	if len(hook.Types) <= maxStripeTypes && !slices.Contains(hook.Types, "*") {
		values["types[]"] = hook.Types
	}
	// A disabled endpoint gets no attempts, so the filter for failures would hide its events.
	if query.OnlyFailed && !hook.Disabled {
		values.Set("delivery_success", "false")
	}
	return values.Encode()
}

func (s *stripe) List(ctx context.Context, hook Hook, name string) (Page, error) {
	var list struct {
		Data    []json.RawMessage
		HasMore bool `json:"has_more"`
	}
	header, err := s.get(ctx, "/v1/events", name, &list)
	if err != nil {
		return Page{}, err
	}
	if list.Data == nil || list.HasMore && len(list.Data) == 0 {
		return Page{}, s.unreadable()
	}
	page := Page{Now: serverTime(header)}
	var last string
	for _, body := range list.Data {
		var event struct {
			ID, Type string
			Created  int64
			Version  string `json:"api_version"`
		}
		if json.Unmarshal(body, &event) != nil || event.ID == "" {
			return Page{}, s.unreadable()
		}
		last = event.ID
		if !slices.Contains(hook.Types, "*") && !slices.Contains(hook.Types, event.Type) {
			continue
		}
		entry := Entry{EventID: event.ID, At: time.Unix(event.Created, 0)}
		// The list has each event in the account's API version. If the endpoint uses another, a service could misread the import, so
		// Stripe is asked to resend.
		if hook.Version == "" || hook.Version == event.Version {
			entry.Header, entry.Body = http.Header{"Content-Type": {"application/json; charset=utf-8"}}, body
		} else {
			entry.Ref = event.ID
		}
		page.Entries = append(page.Entries, entry)
	}
	if list.HasMore {
		values, _ := url.ParseQuery(name) // made by this type
		values.Set("starting_after", last)
		page.Next = values.Encode()
	}
	return page, nil
}

func (s *stripe) Resend(ctx context.Context, hook Hook, ref string) error {
	return s.post(ctx, "/v1/events/"+url.PathEscape(ref)+"/retry", url.Values{"webhook_endpoint": {hook.ID}})
}
