package store

import (
	"context"
	"strings"
	"sync"
	"time"

	"relay/internal/backoff"
)

// A signal tells a destination's owner that it has something to read. One that
// gets lost costs a second, since each heartbeat looks for the same things.
type signal string

const (
	// changed says that another writer has changed the destination's row.
	changed signal = "changed"
	// incoming says that another node has stored deliveries for it.
	incoming signal = "incoming"
)

type signalled struct {
	signal      signal
	destination string
}

func (s signal) topic(destination string) string { return string(s) + " " + destination }

// signals wait here for the committer.
type signals struct {
	mu      sync.Mutex
	waiting map[signalled]bool
	wake    chan struct{}
}

func (s *signals) note(destinations []string, signal signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting == nil {
		s.waiting = map[signalled]bool{}
	}
	for _, name := range destinations {
		s.waiting[signalled{signal, name}] = true
	}
}

// send is note, and wakes the committer.
func (s *signals) send(destinations []string, signal signal) {
	if len(destinations) > 0 {
		s.note(destinations, signal)
		notify(s.wake)
	}
}

func (s *signals) take() map[signalled]bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.waiting
	s.waiting = nil
	return taken
}

func notify(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// listen passes on the signals of other nodes until the store closes.
func (s *Store) listen() {
	keepListening := func(ctx context.Context) {
		// A failure here is the database's own trouble, which the committer reports.
		_ = s.DB().Listen(ctx, func(topic string) {
			kind, destination, _ := strings.Cut(topic, " ")
			s.signals.send([]string{destination}, signal(kind))
		})
	}
	for keepListening(s.running); backoff.Sleep(s.running, time.Second/2); {
		keepListening(s.running)
	}
}
