package sink

import (
	"context"
	"sync"
	"time"

	"relay/internal/rules"
	"relay/internal/webhook"
)

// unusedLifetime is how long an unused sink is sure to be kept, with its connections and tokens.
const unusedLifetime = time.Hour

// Pool keeps a sink for each destination in use. It is safe for concurrent use.
type Pool struct {
	open    func(*rules.Destination) Sink
	closing sync.WaitGroup

	mu    sync.Mutex
	sinks map[string]*pooled
}

type pooled struct {
	Sink
	settings string
	usedAt   time.Time
	sending  int
	retired  bool
}

// NewPool returns a pool that gets its sinks from open, which must not wait for the network.
func NewPool(open func(*rules.Destination) Sink) *Pool {
	return &Pool{open: open, sinks: map[string]*pooled{}}
}

// Attempt sends message to a destination, within its timeout.
// from is the event's source, or nil if that has left the rules.
func (p *Pool) Attempt(ctx context.Context, message *webhook.Message, to *rules.Destination, from *rules.Source) Result {
	started := time.Now()
	limited, cancel := context.WithDeadline(ctx, started.Add(to.Timeout))
	defer cancel()
	s := p.take(to, started)
	defer p.release(s)

	result := s.Send(limited, message, to, from)
	if !result.Success && ctx.Err() != nil {
		result = Result{Interrupted: true, Attempt: webhook.Attempt{Problem: "interrupted"}}
	}
	result.Attempt.Delivery = message.Delivery.ID
	result.Attempt.Number = Number(message)
	result.Attempt.StartedAt = started
	result.Attempt.Duration = time.Since(started)
	return result
}

// take returns the sink of a destination. It opens a new one only if the connection settings have changed.
func (p *Pool) take(to *rules.Destination, now time.Time) *pooled {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.sinks[to.Name]
	if s == nil || s.settings != to.Transport {
		// Only a new sink adds to the map, so sweeping here keeps it bounded.
		for name, old := range p.sinks {
			if name == to.Name || now.Sub(old.usedAt) > unusedLifetime {
				p.retire(name)
			}
		}
		s = &pooled{Sink: p.open(to), settings: to.Transport}
		p.sinks[to.Name] = s
	}
	s.usedAt = now
	s.sending++
	return s
}

func (p *Pool) release(s *pooled) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.sending--; s.retired && s.sending == 0 {
		go s.Close()
	}
}

// retire closes a sink once its attempts have ended. Closing may block on the network.
func (p *Pool) retire(name string) {
	s := p.sinks[name]
	delete(p.sinks, name)
	if s.retired = true; s.sending == 0 {
		p.closing.Go(s.Close)
	}
}

// Close closes the idle sinks, and the others as their attempts end.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name := range p.sinks {
		p.retire(name)
	}
	p.closing.Wait()
}
