package admin

import (
	"net/http"

	"relay/internal/auth"
	"relay/internal/recovery"
	"relay/internal/service"
)

func init() {
	handleBody(auth.Recover, "POST /sources/{name}/recovery", "Ask the provider now for the webhooks that never arrived.",
		func(a *api, r *http.Request, how service.Recover) (recovery.Progress, error) {
			return a.service.Recover(r.Context(), r.PathValue("name"), how)
		})
	handle(auth.Read, "GET /sources/{name}/recovery", "Get the progress of a source's recovery.", func(a *api, r *http.Request) (recovery.Progress, error) {
		return a.service.Recovery(r.Context(), r.PathValue("name"))
	})
}
