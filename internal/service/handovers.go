package service

import (
	"context"
	"slices"
	"time"

	"relay/internal/audit"
	"relay/internal/auth"
	"relay/internal/history"
)

// Handover is a secret that a sender gave in a handshake.
type Handover struct {
	At time.Time `json:"at"`
	// From is the sender's address.
	From   string `json:"from"`
	Secret string `json:"secret"`
	// Verified is always false: anyone can send such a handshake.
	Verified bool `json:"verified"`
}

// Handovers lists handovers, newest first.
type Handovers struct {
	Items []Handover `json:"items"`
}

// Handovers returns the secrets that this node was handed for a source, since it loaded the rules.
func (s *Service) Handovers(ctx context.Context, name string) (Handovers, error) {
	actor, err := s.authorizeSource(ctx, auth.ReadHandovers, name)
	if err != nil {
		return Handovers{}, err
	}
	source := s.Rules(ctx).Sources[name]
	if source == nil || source.Provider == nil || !source.Provider.Needs().Handover {
		return Handovers{}, history.Invalid("the rules have no source %.64q whose provider hands over a secret", name)
	}
	s.recordOnce(ctx, actor.Did(audit.Handovers, name), "")
	list := Handovers{Items: []Handover{}}
	for _, h := range slices.Backward(source.Provider.Handovers()) {
		list.Items = append(list.Items, Handover{At: h.At, From: h.From, Secret: string(h.Secret)})
	}
	return list, nil
}
