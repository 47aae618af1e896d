package demo

import (
	"io"
	"net"
	"net/http"
	"time"
)

// services play the team's own, behind the relay.
type services struct {
	url    string
	server *http.Server
	// calls has those that billing got, for as long as the tour reads them.
	calls chan call
}

type call struct {
	key, attempt, body string
	status             int
}

func startServices() (*services, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	s := &services{
		url:    "http://" + listener.Addr().String(),
		server: &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute},
		calls:  make(chan call, 8),
	}
	mux.HandleFunc("/billing", s.billing)
	go s.server.Serve(listener) //nolint:errcheck // it ends when the demo closes it
	return s, nil
}

// billing refuses the first two attempts of every delivery.
func (s *services) billing(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	got := call{key: r.Header.Get("Idempotency-Key"), attempt: r.Header.Get("Relay-Attempt"), body: string(body), status: http.StatusOK}
	answer := "booked"
	if got.attempt == "1" || got.attempt == "2" {
		got.status, answer = http.StatusInternalServerError, "the ledger is locked"
	}
	w.WriteHeader(got.status)
	_, _ = io.WriteString(w, answer)
	select {
	case s.calls <- got:
	default:
	}
}
