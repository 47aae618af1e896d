package admin

import (
	"errors"
	"net/http"

	"relay/internal/service"
)

// GuardMetrics serves the metrics to those who may read them.
func GuardMetrics(operations *service.Service, metrics http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch err := operations.AuthorizeMetrics(r.Context(), bearerOf(r), r.RemoteAddr); {
		case err == nil:
			metrics.ServeHTTP(w, r)
		case errors.Is(err, service.ErrCredentials):
			w.Header().Set("WWW-Authenticate", challenge)
			http.Error(w, "a key is limited to some sources, so the metrics take a key without a limit, as Authorization: Bearer TOKEN", http.StatusUnauthorized)
		default:
			http.Error(w, err.Error(), service.StatusOf(err))
		}
	}
}
