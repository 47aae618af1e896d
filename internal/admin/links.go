package admin

import (
	"net/http"

	"relay/internal/auth"
	"relay/internal/service"
)

func init() {
	handle(auth.Read, "POST /sign-in-links", "Make a single-use link to the dashboard.", func(a *api, r *http.Request) (service.Link, error) {
		return a.service.CreateLink(r.Context())
	})
}
