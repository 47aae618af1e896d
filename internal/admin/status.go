package admin

import (
	"net/http"

	"relay/internal/history"
)

func init() {
	handle("GET /status", "Get the state of the destinations, the sources and the nodes.", func(a *api, r *http.Request) (history.Status, error) {
		return a.History.Status(r.Context())
	})
	handle("POST /destinations/{name}/pause", "Start no more attempts on a destination, on any node.", pausing(true))
	handle("POST /destinations/{name}/resume", "End a pause.", pausing(false))
}

func pausing(paused bool) func(*api, *http.Request) (history.Destination, error) {
	return func(a *api, r *http.Request) (history.Destination, error) {
		ctx, name := r.Context(), r.PathValue("name")
		before, err := a.History.Destination(ctx, name)
		if err != nil {
			return before, err
		}
		if err := a.Store.Pause(ctx, name, paused); err != nil {
			return before, err
		}
		a.Logger.Info("set a destination's pause", "destination", name, "paused", paused)
		if before.State == history.StateMissing {
			return before, nil // with its pause gone, it may be listed no longer
		}
		return a.History.Destination(ctx, name)
	}
}
