// Package admin serves the API that the commands call. Each route reads its
// request and calls one operation of package service. It names the permission that it needs, and is refused without one.
//
// A file adds routes from its init function, with [handle], [handleBody] or
// [handleDownload]. openapi.json is made from those routes: after changing
// one, run `go test ./internal/admin -run OpenAPI -update`.
package admin

import (
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"relay/internal/auth"
	"relay/internal/service"
)

// Prefix is where the API is served on the admin address.
const Prefix = "/api/v1"

const challenge = `Bearer realm="relay"`

type api struct {
	service *service.Service
	logger  *slog.Logger
}

// New returns the API's handler. Mount it at Prefix+"/", without stripping the prefix.
func New(operations *service.Service, logger *slog.Logger) http.Handler {
	a := &api{operations, logger}
	mux := http.NewServeMux()
	for _, route := range routes {
		method, path, _ := strings.Cut(route.pattern, " ")
		mux.HandleFunc(method+" "+Prefix+path, func(w http.ResponseWriter, r *http.Request) {
			if err := route.serveChecked(a, w, r); err != nil {
				a.writeError(w, r, err)
			}
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		a.writeError(w, r, refuse(http.StatusNotFound, "this relay's API has no %s %s", r.Method, r.URL.Path))
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		ctx, done, err := operations.Authenticate(r.Context(), bearerOf(r), r.RemoteAddr)
		if err != nil {
			a.refuseStranger(w, r, err)
			return
		}
		defer done()
		mux.ServeHTTP(w, r.WithContext(ctx))
	})
}

// bearerOf returns the credentials in a request's Authorization header.
func bearerOf(r *http.Request) service.Credentials {
	if scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return service.Credentials{Token: given}
	}
	return service.Credentials{}
}

// refuseStranger keeps any other cause from the caller, since it may name the database.
func (a *api) refuseStranger(w http.ResponseWriter, r *http.Request, err error) {
	if errors.Is(err, service.ErrCredentials) {
		if bearerOf(r).Token == "" {
			a.service.RecordRefusal(r.Context(), auth.Actor{Address: r.RemoteAddr}, "credentials", "there were none")
		}
		w.Header().Set("WWW-Authenticate", challenge)
		a.writeError(w, r, refuse(http.StatusUnauthorized, "send the admin token, or a key that is still valid, as Authorization: Bearer TOKEN"))
		return
	}
	a.logger.Warn("cannot check a key", "error", err)
	a.writeError(w, r, refuse(http.StatusServiceUnavailable, "the relay cannot use its database, and so cannot check a key: its log says why"))
}
