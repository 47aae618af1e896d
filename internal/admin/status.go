package admin

import (
	"net/http"

	"relay/internal/auth"
	"relay/internal/health"
	"relay/internal/history"
)

func init() {
	handle(auth.Read, "GET /status", "Get the state of the destinations, the sources and the nodes.", func(a *api, r *http.Request) (health.Status, error) {
		return a.service.Status(r.Context())
	})
	handle(auth.Read, "GET /traffic", "Count requests, attempts and latency over time.", func(a *api, r *http.Request) (history.Traffic, error) {
		return a.service.Traffic(r.Context(), r.FormValue("period"))
	}, param{"period", "hour (the default), day or week"})
	handle(auth.Pause, "POST /destinations/{name}/pause", "Start no more attempts on a destination, on any node.", pausing(true))
	handle(auth.Pause, "POST /destinations/{name}/resume", "End a pause.", pausing(false))
}

func pausing(paused bool) func(*api, *http.Request) (health.Destination, error) {
	return func(a *api, r *http.Request) (health.Destination, error) {
		return a.service.Pause(r.Context(), r.PathValue("name"), paused)
	}
}
