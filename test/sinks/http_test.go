package sinks_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"relay/internal/testenv/dbproxy"
	"relay/internal/testenv/relaytest"
)

// service is an HTTP service behind a proxy, which a kill closes.
type service struct {
	*relaytest.Service
	proxy *dbproxy.Proxy
}

func newService(t testing.TB) service {
	s := relaytest.NewService(t)
	s.Handle(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength > maxMessage {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
	})
	return service{s, dbproxy.New(t, s.URL)}
}

func (s service) Keys() string { return fmt.Sprintf("url: %q, no_retry: 413", through(s.proxy)) }
func (s service) Kill()        { s.proxy.Refuse(true) }
func (s service) Restart()     { s.proxy.Refuse(false) }

func (s service) received() (messages []message) {
	for _, hit := range s.Hits() {
		if len(hit.Body) <= maxMessage {
			messages = append(messages, message{header: hit.Header, body: string(hit.Body)})
		}
	}
	return messages
}

// through returns the proxy's URL, without the option that it adds for PostgreSQL.
func through(proxy *dbproxy.Proxy) string {
	address, _, _ := strings.Cut(proxy.DSN, "?")
	return address
}
