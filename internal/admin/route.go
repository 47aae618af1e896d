package admin

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"

	"relay/internal/auth"
)

// maxRequestBody is the most JSON that a call may send.
const maxRequestBody = 1 << 20

// A route is a handler and what the OpenAPI file says about it.
type route struct {
	needs   auth.Permission
	pattern string // "METHOD /path/{name}", below Prefix
	summary string
	params  []param
	in, out reflect.Type // of the JSON bodies, or nil
	media   string       // of the answer
	serve   func(*api, http.ResponseWriter, *http.Request) error
}

// A param is a query parameter. A route refuses those that it does not declare,
// so that a misspelt filter cannot pick everything.
type param struct{ name, help string }

var routes []route

// handle adds a route that answers with the JSON of what handler returns.
func handle[Out any](needs auth.Permission, pattern, summary string, handler func(*api, *http.Request) (Out, error), params ...param) {
	routes = append(routes, jsonRoute(needs, pattern, summary, handler, params))
}

// handleBody is [handle] for a route that takes a JSON body. An empty body is In's zero value.
func handleBody[In, Out any](needs auth.Permission, pattern, summary string, handler func(*api, *http.Request, In) (Out, error)) {
	route := jsonRoute(needs, pattern, summary, func(a *api, r *http.Request) (out Out, err error) {
		var in In
		decoder := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxRequestBody))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&in); err != nil && !errors.Is(err, io.EOF) {
			return out, refuse(http.StatusBadRequest, "read the request's JSON: %v", err)
		}
		return handler(a, r, in)
	}, nil)
	route.in = reflect.TypeFor[In]()
	routes = append(routes, route)
}

// handleDownload adds a route whose handler writes the answer itself. It must
// return an error only before it has written anything.
func handleDownload(needs auth.Permission, pattern, summary, media string, handler func(*api, http.ResponseWriter, *http.Request) error) {
	routes = append(routes, route{
		needs: needs, pattern: pattern, summary: summary, media: media,
		serve: func(a *api, w http.ResponseWriter, r *http.Request) error {
			w.Header().Set("Content-Type", media)
			return handler(a, w, r)
		},
	})
}

func jsonRoute[Out any](needs auth.Permission, pattern, summary string, handler func(*api, *http.Request) (Out, error), params []param) route {
	return route{
		needs: needs, pattern: pattern, summary: summary, params: params, out: reflect.TypeFor[Out](), media: "application/json",
		serve: func(a *api, w http.ResponseWriter, r *http.Request) error {
			out, err := handler(a, r)
			if err != nil {
				return err
			}
			return writeJSON(w, http.StatusOK, out)
		},
	}
}

func (route route) serveChecked(a *api, w http.ResponseWriter, r *http.Request) error {
	if _, err := a.service.Authorize(r.Context(), route.needs, r.Pattern); err != nil {
		return err
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return refuse(http.StatusBadRequest, "read the query: %v", err)
	}
	for name, values := range query {
		if !slices.ContainsFunc(route.params, func(p param) bool { return p.name == name }) {
			return refuse(http.StatusBadRequest, "unknown query parameter %q", name)
		}
		if len(values) > 1 {
			return refuse(http.StatusBadRequest, "query parameter %q is given more than once", name)
		}
	}
	return route.serve(a, w, r)
}

func writeJSON(w http.ResponseWriter, status int, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // fails only once the caller has gone
	return nil
}
