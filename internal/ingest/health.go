package ingest

import (
	"net/http"
	"sync/atomic"
)

// Health answers /healthz and /readyz, on the public and the admin address alike.
type Health struct {
	ready    func() error
	draining atomic.Bool
}

// NewHealth returns a Health that is ready while ready returns nil, until [Health.Drain].
func NewHealth(ready func() error) *Health { return &Health{ready: ready} }

// Drain makes /readyz fail from now on. Webhooks that still arrive are taken.
func (h *Health) Drain() { h.draining.Store(true) }

// ServeHTTP answers /readyz with 200 or 503, and any other path with 200.
func (h *Health) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	code, text := http.StatusOK, "ok\n"
	switch {
	case r.URL.Path != "/readyz":
	case h.draining.Load():
		code, text = http.StatusServiceUnavailable, "shutting down\n"
	case h.ready() != nil:
		// The error may name the database's host, and anyone can ask.
		code, text = http.StatusServiceUnavailable, "the database is not taking writes\n"
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(code)
	_, _ = w.Write([]byte(text))
}
