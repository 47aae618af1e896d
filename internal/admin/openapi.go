package admin

import (
	_ "embed"
	"net/http"

	"relay/internal/auth"
)

//go:embed openapi.json
var openAPI []byte

func init() {
	handleDownload(auth.Read, "GET /openapi.json", "This description of the API.", "application/json",
		func(_ *api, w http.ResponseWriter, _ *http.Request) error {
			_, _ = w.Write(openAPI)
			return nil
		})
}
