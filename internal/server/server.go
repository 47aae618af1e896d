// Package server wires the relay together, for `relay serve`, the demo and tests.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"time"

	"relay/internal/certificate"
	"relay/internal/db"
	"relay/internal/delivery"
	"relay/internal/encryption"
	"relay/internal/health"
	"relay/internal/ingest"
	"relay/internal/jobs"
	"relay/internal/metrics"
	"relay/internal/openid"
	"relay/internal/recovery"
	"relay/internal/rekey"
	"relay/internal/replay"
	"relay/internal/rules"
	"relay/internal/store"
	"relay/internal/tracing"
	"relay/internal/webhook"
)

// Config holds the settings of a relay.
type Config struct {
	// Rules is the path of the rules file, and DB that of an SQLite file or a postgres:// URL.
	Rules, DB string
	// DBSchema holds the tables on PostgreSQL. Empty means the default.
	DBSchema string
	// Listen and Admin are HOST:PORT. Port 0 picks a free one.
	Listen, Admin string
	// AdminToken may be empty on SQLite, where one is then made.
	AdminToken     webhook.Secret
	PublicURL      string
	TrustedProxies []netip.Prefix
	MaxBody        int64
	Retention      time.Duration
	// TLSCert and TLSKey are PEM files. With them, Listen serves HTTPS.
	TLSCert, TLSKey string
	// With a Domain, Listen serves HTTPS with a certificate from the authority at ACMEDirectory.
	Domain, ACMEDirectory string
	// EncryptionKeys encrypt stored payloads. There may be none.
	EncryptionKeys encryption.Keys
	// OpenID signs people in to the dashboard.
	OpenID openid.Config

	Version string
	Logger  *slog.Logger
	// Reload makes the server read its rules at once. It may be nil.
	Reload <-chan os.Signal
}

// Server is a running relay.
type Server struct {
	// URL and AdminURL say where it listens, and AdminToken is what its API demands.
	URL, AdminURL string
	AdminToken    webhook.Secret

	config   Config
	rules    *rules.Live
	db       *db.DB
	store    *store.Store
	worker   *delivery.Worker
	replay   *replay.Service
	recovery *recovery.Service
	rekey    *rekey.Service

	// public serves Listen. Without a certificate it is plain HTTP.
	public      *drainingServer
	certificate certificate.Source
	// probes answers /healthz and /readyz.
	probes *ingest.Health

	monitor *health.Monitor
	metrics *metrics.Metrics
	tracer  *tracing.Tracer
	// trafficLog takes the lines that each request or attempt may cause.
	trafficLog *slog.Logger

	// stops undo what Start has done, and run last to first.
	stops []func() error
	// failed gets the error of a listener that gave up.
	failed chan error
}

// Start returns once the relay takes webhooks. Call Wait to run it to its end.
func Start(ctx context.Context, config Config) (*Server, error) {
	s := &Server{config: config, trafficLog: thinned(config.Logger), failed: make(chan error, 2)}
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, s.stop())
	}
	config.Logger.Info("ready", "listen", s.URL, "admin", s.AdminURL, "database", s.db.Dialect, "node", s.db.Node, "version", config.Version)
	if err := notifySystemd("READY=1", nil); err != nil {
		config.Logger.Warn("cannot tell systemd that the relay is ready", "error", err)
	}
	return s, nil
}

// Wait runs the relay until ctx ends. It then turns unready, finishes the attempts
// under way, and hands back those that take too long. It stores webhooks until the end.
func (s *Server) Wait(ctx context.Context) error {
	var err error
	select {
	case <-ctx.Done():
	case err = <-s.failed:
	}
	s.config.Logger.Info("stopping")
	s.public.drain()
	s.probes.Drain()
	s.store.Drain()
	return errors.Join(err, s.stop())
}

// start brings the parts up in order. Each registers its own stop, so they go down in the opposite order.
func (s *Server) start(ctx context.Context) error {
	var err error
	if s.rules, err = rules.NewLive(s.config.Rules, rules.Options{PublicURL: s.config.PublicURL}); err != nil {
		return err
	}
	if err := s.loadCertificateFiles(); err != nil {
		return err
	}
	// From here on senders wait instead of being refused, and a taken port stops the start before it changes anything.
	public, admin, err := s.listen()
	if err != nil {
		return err
	}
	if err := s.openStore(ctx); err != nil {
		return err
	}
	if err := s.followRules(ctx); err != nil {
		return err
	}
	s.observe(ctx)
	// The public server starts last, but its stop is registered here, so that it stores webhooks until the work has stopped.
	s.onStop(s.stopPublic)

	s.replay = replay.New(s.store, s.rules, s.config.MaxBody, s.config.Logger)
	s.recovery = recovery.New(recovery.Config{
		Store: s.store, Rules: s.rules.Current, Logger: s.config.Logger, PublicURL: s.config.PublicURL, MaxBody: s.config.MaxBody, Retention: s.config.Retention,
	})
	s.monitor.Add(s.recovery.Concerns)
	s.rekey = rekey.New(s.store, s.config.Logger)
	s.serveAdmin(admin)
	if err := s.startWork(ctx); err != nil {
		return err
	}
	s.servePublic(public)
	s.background(s.recovery.Run) // last, since it asks providers to send again
	return nil
}

// openStore opens the database and joins the nodes that use it.
func (s *Server) openStore(ctx context.Context) (err error) {
	if s.db, err = db.Open(ctx, s.config.DB, s.config.DBSchema); err != nil {
		return err
	}
	s.onStop(s.db.Close)
	if err := s.establishToken(); err != nil {
		return err
	}
	river, err := jobs.New(s.db, s.trafficLog, attemptGrace)
	if err != nil {
		return fmt.Errorf("set up River: %w", err)
	}
	s.store, err = store.Open(ctx, store.Config{DB: s.db, Jobs: river, Logger: s.trafficLog, Limits: s.limits, Version: s.config.Version, Keys: s.config.EncryptionKeys})
	if errors.As(err, new(*store.MissingKeysError)) {
		return err
	} else if err != nil {
		return fmt.Errorf("write to the database: %w", err)
	}
	s.onStop(within(closingGrace, s.store.Close))
	s.probes = ingest.NewHealth(s.store.Ready)
	return nil
}

func (s *Server) limits(destination string) (store.Limits, bool) {
	d := s.rules.Current().Destinations[destination]
	return d.Limits(), d != nil
}
