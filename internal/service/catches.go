package service

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"relay/internal/audit"
	"relay/internal/auth"
	"relay/internal/history"
	"relay/internal/rules"
	"relay/internal/store"
)

// What a catch URL gets unless it asks for something else.
const (
	DefaultCatchLifetime = "7d"
	DefaultCatchRate     = "600/60s"
)

// NewCatch describes a catch URL to make.
type NewCatch struct {
	// Expires is a duration, or "never". The default is 7d.
	Expires string `json:"expires,omitempty"`
	// Rate is the hits taken in a period. The default is 600/60s.
	Rate string `json:"rate,omitempty"`
}

// Catch is a URL that records every hit.
type Catch struct {
	// Name is the source under which its captures are listed.
	Name      string    `json:"name"`
	URL       string    `json:"url"`
	Token     string    `json:"token"`
	Rate      string    `json:"rate"`
	CreatedAt time.Time `json:"created_at"`
	// ExpiresAt is null for never.
	ExpiresAt *time.Time `json:"expires_at" jsonschema:"nullable"`
	Captures  int64      `json:"captures"`
}

// Expired reports whether the URL has stopped recording.
func (c Catch) Expired() bool { return hasPassed(c.ExpiresAt) }

// IsCatch reports whether a source's name is that of a catch URL, present or past.
func IsCatch(source string) bool { return strings.HasPrefix(source, store.CatchPrefix) }

// Catches lists catch URLs, newest first.
type Catches struct {
	Items []Catch `json:"items"`
}

// DeletedCatch says how many captures went with a catch URL.
type DeletedCatch struct {
	Name     string `json:"name"`
	Captures int64  `json:"captures"`
}

// CreateCatch makes a catch URL.
func (s *Service) CreateCatch(ctx context.Context, in NewCatch) (Catch, error) {
	actor, err := s.Authorize(ctx, auth.Catch, "catch URLs")
	if err != nil {
		return Catch{}, err
	}
	lifetime, err := parseLifetime(cmp.Or(in.Expires, DefaultCatchLifetime))
	if err != nil {
		return Catch{}, err
	}
	hits, period, err := parseCatchRate(cmp.Or(in.Rate, DefaultCatchRate))
	if err != nil {
		return Catch{}, err
	}
	made := store.NewCatch(lifetime, hits, period)
	if err := s.store.AddCatch(store.WithAudit(ctx, actor.Did(audit.CreateCatch, made.Name)), made); err != nil {
		return Catch{}, err
	}
	s.logger.Info("made a catch URL", "name", made.Name)
	return s.describeCatch(made), nil
}

func parseLifetime(text string) (time.Duration, error) {
	if strings.EqualFold(text, "never") {
		return 0, nil
	}
	lifetime, err := rules.ParseDuration(text)
	if err != nil || lifetime == 0 {
		return 0, history.Invalid("expires must be a duration, such as 1h or 7d, or never")
	}
	return lifetime, nil
}

func parseCatchRate(text string) (hits int64, period time.Duration, err error) {
	count, per, _ := strings.Cut(text, "/")
	if period, err = rules.ParseDuration(per); err != nil {
		period, _ = rules.ParseDuration("1" + per) // a bare unit, or else 0
	}
	if hits, err = strconv.ParseInt(strings.TrimSpace(count), 10, 64); err != nil || hits < 1 || period < time.Second {
		return 0, 0, history.Invalid("rate must be a count and a period of a second or more, such as 600/60s or 10/m")
	}
	return hits, period, nil
}

// Catches lists the catch URLs that no source has adopted.
func (s *Service) Catches(ctx context.Context) (Catches, error) {
	if _, err := s.Authorize(ctx, auth.Catch, "catch URLs"); err != nil {
		return Catches{}, err
	}
	all, err := s.store.Catches(ctx)
	list := Catches{Items: []Catch{}}
	for _, c := range all {
		list.Items = append(list.Items, s.describeCatch(c))
	}
	return list, err
}

// DeleteCatch deletes a catch URL and its captures.
func (s *Service) DeleteCatch(ctx context.Context, name string) (DeletedCatch, error) {
	all, err := s.Catches(ctx)
	at := slices.IndexFunc(all.Items, func(c Catch) bool { return c.Name == name })
	if err != nil || at < 0 {
		return DeletedCatch{}, cmp.Or(err, store.ErrNoCatch)
	}
	entry := auth.ActorOf(ctx).Did(audit.DeleteCatch, name)
	entry.Counts = map[string]int64{"captures": all.Items[at].Captures}
	captures, err := s.store.DeleteCatch(store.WithAudit(ctx, entry), name)
	if err != nil {
		return DeletedCatch{}, err
	}
	s.logger.Info("deleted a catch URL", "name", name, "captures", captures)
	return DeletedCatch{name, captures}, nil
}

func (s *Service) describeCatch(c store.Catch) Catch {
	view := Catch{
		Name: c.Name, URL: s.publicURL + "/h/" + string(c.Token), Token: string(c.Token),
		Rate:      strconv.FormatInt(c.Limit, 10) + "/" + strconv.FormatFloat(c.Period.Seconds(), 'f', -1, 64) + "s",
		CreatedAt: c.CreatedAt, Captures: c.Captures,
	}
	if !c.ExpiresAt.IsZero() {
		view.ExpiresAt = &c.ExpiresAt
	}
	return view
}
