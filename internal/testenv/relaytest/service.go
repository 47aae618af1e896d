package relaytest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync"
	"testing"
	"time"
)

// Hit is one request that a Service got.
type Hit struct {
	Method string
	URL    *url.URL
	Header http.Header
	Body   []byte
	At     time.Time
}

// Key returns the hit's Idempotency-Key.
func (h Hit) Key() string { return h.Header.Get("Idempotency-Key") }

// Service is a destination that records what it gets, and answers 200 until told otherwise.
type Service struct {
	URL string

	t      testing.TB
	mu     sync.Mutex
	hits   []Hit
	answer http.HandlerFunc
}

// NewService runs a Service until the test ends.
func NewService(t testing.TB) *Service {
	s := &Service{t: t}
	s.AnswerWith(http.StatusOK)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		s.mu.Lock()
		s.hits = append(s.hits, Hit{Method: r.Method, URL: r.URL, Header: r.Header, Body: body, At: time.Now()})
		answer := s.answer
		s.mu.Unlock()
		answer(w, r)
	}))
	t.Cleanup(func() {
		_ = server.Config.Close() // ends the handlers that hang
		server.Close()
	})
	s.URL = server.URL
	return s
}

// Handle makes answer reply to later hits. The body has been read by then.
func (s *Service) Handle(answer http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answer = answer
}

// AnswerWith makes the service answer later hits with a status.
func (s *Service) AnswerWith(status int) {
	s.Handle(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
}

// Hang makes the service hold later hits until their sender gives up.
func (s *Service) Hang() {
	s.Handle(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
}

// Hits returns what the service has got, oldest first.
func (s *Service) Hits() []Hit {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.hits)
}

// Await waits for at least count hits, and returns them all.
func (s *Service) Await(count int) []Hit {
	s.t.Helper()
	Until(s.t, fmt.Sprintf("%d hits on the service", count), func() bool { return len(s.Hits()) >= count })
	return s.Hits()
}
