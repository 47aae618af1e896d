package server

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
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
	scheme := "http"
	if s.config.TLSCert != "" || s.config.Domain != "" {
		scheme = "https"
	}
	s.URL, s.AdminURL = urlOf(scheme, public), "http://"+admin.Addr().String()
	return public, admin, nil
}

func (s *Server) bind(setting, address string) (net.Listener, error) {
	listener, err := listenAt(address, setting == "--listen")
	if errors.Is(err, os.ErrPermission) && !strings.HasPrefix(address, unixPrefix) {
		return nil, fmt.Errorf("%s: %w. A port below 1024 needs a privilege: use the packaged service, "+
			"grant it with `sudo setcap cap_net_bind_service=+ep $(command -v relay)`, or listen on a higher port and forward this one to it", setting, err)
	} else if err != nil {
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
