package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"relay/internal/admin"
	"relay/internal/admin/token"
	"relay/internal/dashboard"
	"relay/internal/ingest"
	"relay/internal/service"
)

// adminGrace is how long calls of the API may go on when the relay stops.
const adminGrace = time.Second

func (s *Server) establishToken() (err error) {
	sqliteFile := s.config.DB
	if s.db.Shared() {
		sqliteFile = ""
	}
	s.AdminToken, err = token.Establish(s.config.AdminToken, sqliteFile)
	return err
}

// serveAdmin serves the API, the dashboard, the metrics and the probes.
func (s *Server) serveAdmin(listener net.Listener) {
	if s.config.AdminToken == "" {
		if err := token.Share(s.AdminToken, listener.Addr().String()); err != nil {
			s.config.Logger.Warn("commands will need --db to find the admin token", "error", err)
		}
	}
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", s.probes)
	mux.Handle("GET /readyz", s.probes)
	operations := service.New(service.Config{
		Token: s.AdminToken, Store: s.store, Rules: s.rules, Replay: s.replay, Recovery: s.recovery, Rekey: s.rekey, Health: s.monitor, Logger: s.config.Logger, PublicURL: s.publicURL(),
		OpenID: s.config.OpenID, StrangerLog: s.trafficLog,
	})
	s.background(operations.Run)
	mux.Handle("GET /metrics", admin.GuardMetrics(operations, s.metrics))
	mux.Handle(admin.Prefix+"/", admin.New(operations, s.config.Logger))
	mux.Handle("/", dashboard.New(operations, s.config.Logger))
	s.serveUntilStop(listener, s.fromSender(mux))
}

func (s *Server) serveUntilStop(listener net.Listener, handler http.Handler) {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(s.config.Logger.Handler(), slog.LevelWarn),
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.failed <- err
		}
	}()
	s.onStop(within(adminGrace, func(ctx context.Context) error {
		if server.Shutdown(ctx) != nil {
			return server.Close()
		}
		return nil
	}))
}

// fromSender makes RemoteAddr the caller's IP address, behind any trusted proxies, for the audit trail.
func (s *Server) fromSender(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r = r.WithContext(r.Context()) // a copy, since a handler must not change its request
		r.RemoteAddr = ingest.Sender(r, s.config.TrustedProxies).String()
		next.ServeHTTP(w, r)
	}
}
