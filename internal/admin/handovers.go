package admin

import (
	"net/http"

	"relay/internal/auth"
	"relay/internal/service"
)

func init() {
	handle(auth.ReadHandovers, "GET /sources/{name}/handovers", "List the unverified secrets that this node was handed for a source.", func(a *api, r *http.Request) (service.Handovers, error) {
		return a.service.Handovers(r.Context(), r.PathValue("name"))
	})
}
