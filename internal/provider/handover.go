package provider

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"relay/internal/webhook"
)

// Anyone can send a handover. Several are kept, so that a stranger's does not simply replace the provider's.
const (
	maxHandovers     = 20
	maxHandoverBytes = 512
)

// Handover is a secret that came in a handshake. Anyone can send one, so it verifies nothing until it is in the rules.
type Handover struct {
	At     time.Time
	From   string
	Secret webhook.Secret
}

// handovers are kept only in memory, since the relay stores no secret.
type handovers struct {
	mu     sync.Mutex
	latest []Handover
}

// Handovers returns the secrets that were handed over since the rules were loaded, oldest first.
func (p *Provider) Handovers() []Handover {
	p.handovers.mu.Lock()
	defer p.handovers.mu.Unlock()
	return slices.Clone(p.handovers.latest)
}

// takeSecret moves the secret out of the request, which is about to be stored.
func (p *Provider) takeSecret(h *Handshake, r *request, verified bool) error {
	output, err := h.Secret(r.req, r.payload, "")
	r.req.Body = nil
	maps.DeleteFunc(r.req.Header, func(_ string, values []string) bool { return slices.Contains(values, output.Text) })
	switch {
	case err != nil || output.Text == "" || output.IsJSON || len(output.Text) > maxHandoverBytes:
		return fmt.Errorf("handshake: the secret that is handed over is not a text of 1 to %d bytes", maxHandoverBytes)
	case len(p.secrets) > 0 && verified:
		return nil
	case len(p.secrets) > 0:
		return errors.New("a secret was handed over, but the source has one: remove it from the rules to take another")
	}
	p.handovers.mu.Lock()
	defer p.handovers.mu.Unlock()
	all := append(p.handovers.latest, Handover{r.req.ReceivedAt, r.req.RemoteIP, webhook.Secret(output.Text)})
	p.handovers.latest = all[max(len(all)-maxHandovers, 0):]
	r.req.Reason = fmt.Sprintf("a secret was handed over, unverified and not stored: `relay handovers %s` shows it", r.req.Source)
	return nil
}
