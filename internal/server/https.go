package server

import (
	"crypto/tls"
	"fmt"
	"net"

	"relay/internal/certificate"
)

// loadCertificateFiles runs before the database is opened, so that a wrong path stops the start before it changes anything.
func (s *Server) loadCertificateFiles() error {
	if s.config.TLSCert == "" {
		return nil
	}
	files, err := certificate.LoadFiles(s.config.TLSCert, s.config.TLSKey, s.config.Logger)
	if err != nil {
		return fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	s.certificate = files
	return nil
}

// startHTTPS keeps the certificate current and watches its health. It returns nil for plain HTTP.
func (s *Server) startHTTPS(public net.Listener) *tls.Config {
	if s.config.Domain != "" {
		config := certificate.ACMEConfig{Domain: s.config.Domain, Directory: s.config.ACMEDirectory, Store: s.store, Logger: s.config.Logger}
		if address, isTCP := public.Addr().(*net.TCPAddr); isTCP {
			config.Port = address.Port
		}
		s.certificate = certificate.NewACME(config)
	}
	if s.certificate == nil {
		return nil
	}
	s.monitor.Add(s.certificate.Concerns)
	s.background(s.certificate.Run)
	return s.certificate.TLSConfig()
}
