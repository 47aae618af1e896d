package dashboard

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"relay/internal/auth"
	"relay/internal/history"
	"relay/internal/service"
	"relay/internal/webhook"
)

// A listing is a page of one of the three lists, with its filters.
type listing[Row any] struct {
	history.Page[Row]
	Kind history.Kind
	// Query is as it was typed. Problem says what is wrong with it.
	Query   url.Values
	Problem string
	Choices []choice
	// Filtered says that any filter is set.
	Filtered bool
	// These lead on through the list. Newer is "" on its first page.
	Older, Newer, Newest string
	// Short says that the search gave up its turn before the page was full.
	Short bool
	// Preview, with a verb, leads to an action on all that the filters pick.
	Preview string

	Outcomes map[string][]history.Outcome
	Catch    *service.Catch
	// FormerCatch says that the source is a catch URL that has been adopted or deleted.
	FormerCatch bool
}

// A choice is a filter that takes one of a few values.
type choice struct {
	Name, Chosen string
	Options      []string
}

func (d *dashboard) requests(r *http.Request) (view, error) {
	l, err := list(d, r, history.KindRequests, history.RequestStatuses, d.service.Requests, func(row history.Request) string { return row.ID })
	if source := r.FormValue("source"); err == nil && service.IsCatch(source) && auth.ActorOf(r.Context()).May(auth.Catch) {
		l.Catch, err = d.catchNamed(r, source)
		l.FormerCatch = l.Catch == nil
	}
	v := l.view("Requests")
	if l.Catch != nil {
		v.Section = "Catches"
	}
	return v, err
}

func (d *dashboard) events(r *http.Request) (view, error) {
	statuses := append(slices.Clone(history.DeliveryStatuses), string(webhook.Duplicate), "unmatched")
	l, err := list(d, r, history.KindEvents, statuses, d.service.Events, func(row history.Event) string { return row.ID })
	if err == nil {
		l.Outcomes, err = d.service.Outcomes(r.Context(), l.Items)
	}
	return l.view("Events"), err
}

func (d *dashboard) deliveries(r *http.Request) (view, error) {
	l, err := list(d, r, history.KindDeliveries, history.DeliveryStatuses, d.service.Deliveries, func(row history.Delivery) string { return row.ID })
	return l.view("Deliveries"), err
}

// list reads the page that is older than the parameter "cursor", or newer than "after".
func list[Row any](d *dashboard, r *http.Request, kind history.Kind, statuses []string,
	read func(context.Context, history.Query) (history.Page[Row], error), idOf func(Row) string,
) (*listing[Row], error) {
	l := &listing[Row]{Kind: kind, Query: r.URL.Query(), Choices: d.choices(r, kind, statuses)}
	filter, err := readFilter(r)
	cursor, after := r.FormValue("cursor"), r.FormValue("after")
	if err == nil && after != "" {
		l.Page, err = read(r.Context(), history.Query{Filter: filter, Cursor: after, Oldest: true, Previews: true})
		if slices.Reverse(l.Items); !l.More {
			// The newest rows are reached, so the first page is a fuller answer.
			cursor, after = "", ""
			l.Query.Del("after")
		}
	}
	if err == nil && after == "" {
		l.Page, err = read(r.Context(), history.Query{Filter: filter, Cursor: cursor, Previews: true})
	}
	if err != nil && service.StatusOf(err) == http.StatusBadRequest {
		l.Problem, err = err.Error(), nil
	}
	l.Filtered, l.Short = !filter.IsZero() || l.Problem != "", l.More && len(l.Items) < history.DefaultLimit
	l.Preview, l.Newest = "/preview?"+filter.Values().Encode(), link(r.URL.RequestURI(), "cursor", "", "after", "")
	// A page without rows has only the place where it began.
	newest, oldest := cursor, after
	if len(l.Items) > 0 {
		newest, oldest = idOf(l.Items[0]), idOf(l.Items[len(l.Items)-1])
	}
	switch l.Older = link(l.Newest, "cursor", l.Next); {
	case after != "":
		l.Older, l.Newer = link(l.Newest, "cursor", oldest), link(l.Newest, "after", l.Next)
	case cursor != "":
		l.Newer = link(l.Newest, "after", newest)
	}
	return l, err
}

// view is live only where a fresh copy would hold all that the page does.
func (l *listing[Row]) view(title string) view {
	live := l.Newer == "" && !l.Short && l.Problem == ""
	return view{Template: string(l.Kind), Section: title, Title: title, Live: live, Data: l}
}

func readFilter(r *http.Request) (history.Filter, error) {
	return history.ParseFilter(func(name string) string { return strings.TrimSpace(r.FormValue(name)) }, time.Now().UTC())
}

func (d *dashboard) choices(r *http.Request, kind history.Kind, statuses []string) []choice {
	set := d.service.Rules(r.Context())
	var ruleNames []string
	for _, rule := range set.Rules {
		ruleNames = append(ruleNames, rule.Name)
	}
	var choices []choice
	for i, c := range []choice{
		{Name: "status", Options: statuses},
		{Name: "source", Options: slices.Sorted(maps.Keys(set.Sources))},
		{Name: "rule", Options: ruleNames},
		{Name: "destination", Options: slices.Sorted(maps.Keys(set.Destinations))},
	} {
		// A name that has left the rules may still be in a link.
		if c.Chosen = r.FormValue(c.Name); c.Chosen != "" && !slices.Contains(c.Options, c.Chosen) {
			c.Options = append(slices.Clone(c.Options), c.Chosen)
		}
		if i < 2 || kind != history.KindRequests || c.Chosen != "" {
			choices = append(choices, c)
		}
	}
	return choices
}

// search takes what starts as jq does for a condition, then tries an ID, and else looks through the payloads.
func (d *dashboard) search(r *http.Request) (string, error) {
	text := strings.TrimSpace(r.FormValue("q"))
	if text == "" || jqStart.MatchString(text) {
		return link("/events", "where", text), nil
	}
	if _, err := d.service.Story(r.Context(), text); history.IsUnknownID(err) {
		return link("/events", "text", text), nil
	}
	return link("/show", "id", text), nil
}

// jqStart leaves out a price such as $19.99.
var jqStart = regexp.MustCompile(`^([.(\[]|\$[A-Za-z_])`)
