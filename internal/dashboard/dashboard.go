// Package dashboard serves the pages on the admin address. Each is a short
// handler and a template, over the operations of package service.
package dashboard

import (
	"embed"
	"log/slog"
	"net/http"

	"relay/internal/history"
	"relay/internal/service"
)

//go:embed static templates
var files embed.FS

// maxForm is the most that a form may post.
const maxForm = 64 << 10

var securityHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
	"Cache-Control":                "no-store",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "same-origin",
	"X-Content-Type-Options":       "nosniff",
	"X-Frame-Options":              "DENY",
}

type dashboard struct {
	service *service.Service
	logger  *slog.Logger
}

// New returns the dashboard's handler, to be mounted at "/".
func New(operations *service.Service, logger *slog.Logger) http.Handler {
	d := &dashboard{operations, logger}

	private := http.NewServeMux()
	for _, route := range d.routes() {
		private.Handle(route.pattern, d.guarded(route))
	}

	public := http.NewServeMux()
	public.Handle("/", d.signedIn(private))
	public.HandleFunc("GET "+service.SignInPath, d.signInPage)
	public.HandleFunc("POST "+service.SignInPath, d.signIn)
	if operations.OpenIDIssuer() != "" {
		public.HandleFunc("GET "+openIDPath, d.beginOpenID)
		public.HandleFunc("GET "+callbackPath, d.finishOpenID)
	}
	public.HandleFunc("GET /static/{version}/{file}", serveStatic)
	public.Handle("GET /favicon.ico", http.RedirectHandler(staticPath+"/icon.svg", http.StatusFound))

	protected := http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(public, maxForm))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range securityHeaders {
			w.Header().Set(name, value)
		}
		protected.ServeHTTP(w, r)
	})
}

func noSuchPage(*http.Request) (view, error) {
	return view{}, history.NotFound("there is no such page")
}
