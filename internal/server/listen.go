package server

import (
	"context"
	"fmt"
	"net"
)

// listen opens the two addresses, or takes their sockets from systemd.
func (s *Server) listen() (public, admin net.Listener, err error) {
	passed, err := s.takeSockets()
	if public = passed.public; public == nil && err == nil {
		public, err = s.bindPublic(passed.released)
	}
	if admin = passed.admin; admin == nil && err == nil {
		admin, err = s.bind("--admin", s.config.Admin)
	}
	if err != nil {
		return nil, nil, err
	}
	s.URL, s.AdminURL = urlOf("http", public), "http://"+admin.Addr().String()
	if s.config.TLSCert == "" {
		return public, admin, nil
	}
	certificate, err := loadCertificate(s.config.TLSCert, s.config.TLSKey, s.config.Logger)
	if err != nil {
		return nil, nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	s.background(func(ctx context.Context) { certificate.watch(ctx, s.config.Logger) })
	s.URL = urlOf("https", public)
	s.publicTLS = certificate.tlsConfig()
	return public, admin, nil
}

func (s *Server) bind(setting, address string) (net.Listener, error) {
	listener, err := listenAt(address, setting == "--listen")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", setting, err)
	}
	s.closeOnStop(listener)
	return listener, nil
}

func (s *Server) closeOnStop(listener net.Listener) {
	s.onStop(func() error {
		_ = listener.Close() // its server has closed it, if it had one
		return nil
	})
}
