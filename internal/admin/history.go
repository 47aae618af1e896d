package admin

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"relay/internal/auth"
	"relay/internal/history"
	"relay/internal/service"
)

func init() {
	handleList("/requests", "List requests.", (*service.Service).Requests)
	handleList("/events", "List events.", (*service.Service).Events)
	handleList("/deliveries", "List deliveries.", (*service.Service).Deliveries)
	handleBody(auth.Read, "POST /deliveries/lookup", "Get deliveries by their IDs. Those that are not stored are left out.", (*api).lookup)
	handle(auth.Sign, "GET /copies", "List events as requests to send to a local service.", (*api).copies,
		append(listParams(), param{"url", "the service's URL, which some signatures cover"})...)

	const anyID = "the ID of a request, an event or a delivery, or a provider's event ID"
	handle(auth.Read, "GET /story", "Tell all that is known about an ID.", func(a *api, r *http.Request) (history.Story, error) {
		return a.service.Story(r.Context(), r.FormValue("id"))
	}, param{"id", anyID})
	handle(auth.Read, "GET /body", "Get the whole body of a request, an event or a delivery.", func(a *api, r *http.Request) (history.Body, error) {
		return a.service.Body(r.Context(), r.FormValue("id"))
	}, param{"id", anyID})
	handle(auth.Read, "GET /diff", "Compare two requests.", func(a *api, r *http.Request) (history.Diff, error) {
		return a.service.Diff(r.Context(), r.FormValue("a"), r.FormValue("b"))
	}, param{"a", anyID}, param{"b", anyID})
	handle(auth.Read, "GET /causes", "Group the failed deliveries by cause.", func(a *api, r *http.Request) (history.Causes, error) {
		return a.service.Causes(r.Context())
	})
	handleBody(auth.Read, "POST /trials", "Try jq on a stored event, after redaction.", func(a *api, r *http.Request, trial history.Trial) (history.TrialResult, error) {
		return a.service.Try(r.Context(), trial)
	})
}

func handleList[Row any](path, summary string, list func(*service.Service, context.Context, history.Query) (history.Page[Row], error)) {
	handle(auth.Read, "GET "+path, summary, func(a *api, r *http.Request) (history.Page[Row], error) {
		query, err := readQuery(r)
		if err != nil {
			return history.Page[Row]{}, err
		}
		return list(a.service, r.Context(), query)
	}, listParams()...)
}

func listParams() []param {
	params := []param{
		limitParam(),
		{"cursor", "the next of the page before, a row's ID, or " + history.CursorNow},
		{"order", "newest (the default) or oldest"},
		{"previews", "true adds the start of each payload to requests and events, and to requests their path and event_id"},
		{"unredacted", "true makes where see the redacted values, which the answer still hides; it takes the role admin"},
	}
	for _, field := range history.FilterFields {
		params = append(params, param{field.Name, field.Help})
	}
	return params
}

func limitParam() param {
	return param{"limit", fmt.Sprintf("most rows in the page: 1 to %d, and %d by default", history.MaxLimit, history.DefaultLimit)}
}

// readLimit returns 0 if none is given.
func readLimit(r *http.Request) (limit int, err error) {
	if text := r.FormValue("limit"); text != "" {
		if limit, err = strconv.Atoi(text); err != nil || limit < 1 || limit > history.MaxLimit {
			return 0, refuse(http.StatusBadRequest, "limit must be a number from 1 to %d", history.MaxLimit)
		}
	}
	return limit, nil
}

func readQuery(r *http.Request) (query history.Query, err error) {
	if query.Limit, err = readLimit(r); err != nil {
		return query, err
	}
	order := r.FormValue("order")
	if query.Oldest = order == "oldest"; !query.Oldest && order != "" && order != "newest" {
		return query, refuse(http.StatusBadRequest, "order must be newest or oldest")
	}
	query.Cursor, query.Previews = r.FormValue("cursor"), r.FormValue("previews") == "true"
	query.Filter, err = history.ParseFilter(r.FormValue, time.Now().UTC())
	// A misspelt value must not make a search find nothing in silence.
	unredacted := r.FormValue("unredacted")
	if query.Unredacted = unredacted == "true"; !query.Unredacted && unredacted != "" && unredacted != "false" {
		return query, refuse(http.StatusBadRequest, "unredacted must be true or false")
	}
	return query, err
}

// Lookup names deliveries.
type Lookup struct {
	IDs []string `json:"ids"`
}

// Deliveries answers a [Lookup].
type Deliveries struct {
	Items []history.Delivery `json:"items"`
}

func (a *api) lookup(r *http.Request, in Lookup) (Deliveries, error) {
	items, err := a.service.LookUpDeliveries(r.Context(), in.IDs)
	return Deliveries{items}, err
}

func (a *api) copies(r *http.Request) (history.Page[history.Copy], error) {
	query, err := readQuery(r)
	if err != nil {
		return history.Page[history.Copy]{}, err
	}
	return a.service.Copies(r.Context(), query, r.FormValue("url"))
}
