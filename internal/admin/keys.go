package admin

import (
	"net/http"

	"relay/internal/auth"
	"relay/internal/service"
)

func init() {
	handleBody(auth.ManageKeys, "POST /keys", "Make a key. Only this answer has its token.", func(a *api, r *http.Request, wanted service.NewKey) (service.Key, error) {
		return a.service.CreateKey(r.Context(), wanted)
	})
	handle(auth.ManageKeys, "GET /keys", "List the keys.", func(a *api, r *http.Request) (service.Keys, error) {
		return a.service.Keys(r.Context())
	})
	handle(auth.ManageKeys, "DELETE /keys/{name}", "Revoke a key, and end its sessions.", func(a *api, r *http.Request) (service.Key, error) {
		return a.service.RevokeKey(r.Context(), r.PathValue("name"))
	})
}
