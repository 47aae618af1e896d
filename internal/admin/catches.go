package admin

import (
	"net/http"

	"relay/internal/auth"
	"relay/internal/service"
)

func init() {
	handleBody(auth.Catch, "POST /catches", "Make a catch URL, which records every hit.", func(a *api, r *http.Request, wanted service.NewCatch) (service.Catch, error) {
		return a.service.CreateCatch(r.Context(), wanted)
	})
	handle(auth.Catch, "GET /catches", "List the catch URLs that no source has adopted.", func(a *api, r *http.Request) (service.Catches, error) {
		return a.service.Catches(r.Context())
	})
	handle(auth.Catch, "DELETE /catches/{name}", "Delete a catch URL and its captures.", func(a *api, r *http.Request) (service.DeletedCatch, error) {
		return a.service.DeleteCatch(r.Context(), r.PathValue("name"))
	})
}
