package demo

import (
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"time"
)

// services simulates the team's services behind the relay.
type services struct {
	url    string
	server *http.Server
	// calls passes billing's requests to the tour. When nobody reads it, further ones are dropped.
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
	mux.Handle("/deploys", flakyService(40*time.Millisecond))
	mux.Handle("/chat", flakyService(10*time.Millisecond))
	mux.Handle("/crm", flakyService(120*time.Millisecond,
		failure{0.05, http.StatusUnprocessableEntity, `{"error":"unknown_plan","message":"no plan is called team-2019"}`},
		failure{0.02, http.StatusGone, `{"error":"contact_deleted"}`},
		failure{0.30, http.StatusInternalServerError, `{"error":"deadlock detected"}`}))
	mux.Handle("/warehouse", flakyService(0, failure{1, http.StatusServiceUnavailable, "<h1>503 Service Unavailable</h1>"}))
	go s.server.Serve(listener) //nolint:errcheck // it ends when the demo closes it
	return s, nil
}

// billing refuses the first two attempts of the tour's delivery.
func (s *services) billing(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	got := call{key: r.Header.Get("Idempotency-Key"), attempt: r.Header.Get("Relay-Attempt"), body: string(body), status: http.StatusOK}
	answer := "booked"
	if r.Header.Get("Relay-Event-Id") == tourEventID && (got.attempt == "1" || got.attempt == "2") {
		got.status, answer = http.StatusInternalServerError, "the ledger is locked"
	}
	w.WriteHeader(got.status)
	_, _ = io.WriteString(w, answer)
	select {
	case s.calls <- got:
	default:
	}
}

// A failure is an error answer that a service gives to a share of its calls.
type failure struct {
	share  float64
	status int
	body   string
}

// flakyService simulates a service that takes about delay to answer, and succeeds unless it draws one of the failures.
func flakyService(delay time.Duration, failures ...failure) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(time.Duration(rand.ExpFloat64() * float64(delay)))
		draw := rand.Float64()
		for _, f := range failures {
			if draw -= f.share; draw < 0 {
				http.Error(w, f.body, f.status)
				return
			}
		}
		_, _ = io.WriteString(w, `{"ok":true}`)
	}
}
