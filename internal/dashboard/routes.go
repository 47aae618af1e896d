package dashboard

import (
	"net/http"

	"relay/internal/auth"
)

// A route is a page or a form's target that takes a session.
type route struct {
	needs   auth.Permission
	pattern string
	handler http.Handler
}

func (d *dashboard) routes() []route {
	return []route{
		{auth.Read, "GET /{$}", d.page(d.overview)},
		{auth.Read, "GET /requests", d.page(d.requests)},
		{auth.Read, "GET /events", d.page(d.events)},
		{auth.Read, "GET /deliveries", d.page(d.deliveries)},
		{auth.Read, "GET /failures", d.page(d.failures)},
		{auth.Read, "GET /status", d.page(d.status)},
		{auth.Read, "GET /sources/{name}", d.page(d.source)},
		{auth.Read, "GET /destinations/{name}", d.page(d.destination)},
		{auth.Catch, "GET /catches", d.page(d.catches)},
		{auth.Read, "GET /show", d.page(d.story)},
		{auth.Read, "GET /compare", d.page(d.compare)},
		{auth.Read, "GET /playground", d.page(d.playground)},
		{auth.Replay, "GET /preview", d.page(d.preview)},
		{auth.Read, "GET /jobs/{id}", d.page(d.job)},
		{auth.ManageKeys, "GET /keys", d.page(d.keys)},
		{auth.ManageKeys, "POST /keys", d.page(d.createKey)},
		{auth.ReadAuditTrail, "GET /audit", d.page(d.auditTrail)},
		{auth.Read, "/", d.page(noSuchPage)},

		{auth.Read, "GET /body", d.text(d.body)},
		{auth.Sign, "GET /curl", d.text(d.command)},
		{auth.Read, "GET /download", http.HandlerFunc(d.download)},

		{auth.Read, "GET /search", d.redirect(d.search)},
		{auth.Replay, "POST /jobs", d.redirect(d.startJob)},
		{auth.Replay, "POST /jobs/{id}/cancel", d.redirect(d.cancelJob)},
		{auth.Catch, "POST /catches", d.redirect(d.createCatch)},
		{auth.Catch, "POST /catches/{name}/delete", d.redirect(d.deleteCatch)},
		{auth.Pause, "POST /destinations/{name}/pause", d.redirect(d.pausing(true))},
		{auth.Pause, "POST /destinations/{name}/resume", d.redirect(d.pausing(false))},
		{auth.Recover, "POST /sources/{name}/recover", d.redirect(d.recover)},
		{auth.ManageKeys, "POST /keys/{name}/revoke", d.redirect(d.revokeKey)},
		{auth.Read, "POST /sign-out", http.HandlerFunc(d.signOut)},
	}
}

// Patterns lists the routes that take a session, as "METHOD /path/{name}".
func Patterns() (patterns []string) {
	for _, route := range new(dashboard).routes() {
		patterns = append(patterns, route.pattern)
	}
	return patterns
}

func (d *dashboard) guarded(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if _, err := d.service.Authorize(r.Context(), route.needs, route.pattern); err != nil {
			d.fail(w, r, err)
			return
		}
		route.handler.ServeHTTP(w, r)
	}
}
