package admin

import (
	"net/http"

	"relay/internal/auth"
	"relay/internal/rekey"
)

func init() {
	handle(auth.Rekey, "POST /rekey", "Bring all stored data under the newest encryption key.", func(a *api, r *http.Request) (rekey.Progress, error) {
		return a.service.Rekey(r.Context())
	})
	handle(auth.Rekey, "GET /rekey", "Get the encryption keys that are needed, and the progress of a rekey.", func(a *api, r *http.Request) (rekey.Progress, error) {
		return a.service.RekeyProgress(r.Context())
	})
}
