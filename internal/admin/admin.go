// Package admin serves the API that the commands call.
//
// A file adds routes from its init function, with [handle], [handleBody] or
// [handleDownload]. openapi.json is made from those routes: after changing
// one, run `go test ./internal/admin -run OpenAPI -update`.
package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"log/slog"
	"net/http"
	"strings"

	"relay/internal/history"
	"relay/internal/replay"
	"relay/internal/rules"
	"relay/internal/store"
	"relay/internal/webhook"
)

// Prefix is where the API is served on the admin address.
const Prefix = "/api/v1"

// Config holds what the handlers need.
type Config struct {
	// Token must come with every call. If it is empty, every call is refused.
	Token  webhook.Secret
	Store  *store.Store
	Rules  *rules.Live
	Replay *replay.Service
	Logger *slog.Logger
	// PublicURL is where senders reach the relay, for catch URLs.
	PublicURL string
}

type api struct {
	Config
	History *history.Reader
}

// New returns the API's handler. Mount it at Prefix+"/", without stripping the prefix.
func New(config Config) http.Handler {
	a := &api{config, history.New(config.Store, config.Rules)}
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
		if !a.authorized(r) {
			w.Header().Set("WWW-Authenticate", `Bearer realm="relay"`)
			a.writeError(w, r, refuse(http.StatusUnauthorized, "send the admin token as Authorization: Bearer TOKEN"))
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func (a *api) authorized(r *http.Request) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && TokenMatches(a.Token, strings.TrimSpace(given))
}

// TokenMatches reports whether given is the token, in a time that reveals
// neither its bytes nor its length. Nothing matches an empty token.
func TokenMatches(token webhook.Secret, given string) bool {
	want, got := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(given))
	return subtle.ConstantTimeCompare(want[:], got[:]) == 1 && token != ""
}
