package server

import (
	"net"
	"net/url"

	"relay/internal/ingest"
	"relay/internal/pull"
)

// servePublic serves the providers, and the workers that pull.
func (s *Server) servePublic(listener net.Listener) {
	server := ingest.NewServer(ingest.Config{
		Rules: s.rules.Current, Store: s.store, Health: s.probes, Logger: s.trafficLog, Answered: s.answered,
		MaxBody: s.config.MaxBody, PublicURL: s.config.PublicURL, TrustedProxies: s.config.TrustedProxies,
	})
	server.Handler = pull.Handler(s.worker, server.Handler)
	s.public = serveDraining(server, listener, s.startHTTPS(listener), func(err error) { s.failed <- err })
}

func (s *Server) stopPublic() error {
	if s.public == nil { // the start failed before servePublic
		return nil
	}
	return s.public.stop(requestGrace)
}

// publicURL is --public-url, or else the listening address in a form that can be called.
func (s *Server) publicURL() string {
	if s.config.PublicURL != "" {
		return s.config.PublicURL
	}
	own, err := url.Parse(s.URL)
	if err != nil || !net.ParseIP(own.Hostname()).IsUnspecified() {
		return s.URL
	}
	return own.Scheme + "://localhost:" + own.Port()
}
