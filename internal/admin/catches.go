package admin

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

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

// Catches lists catch URLs, newest first.
type Catches struct {
	Items []Catch `json:"items"`
}

// DeletedCatch says how many captures went with a catch URL.
type DeletedCatch struct {
	Name     string `json:"name"`
	Captures int64  `json:"captures"`
}

func init() {
	handleBody("POST /catches", "Make a catch URL, which records every hit.", (*api).createCatch)
	handle("GET /catches", "List the catch URLs that no source has adopted.", (*api).listCatches)
	handle("DELETE /catches/{name}", "Delete a catch URL and its captures.", (*api).deleteCatch)
}

func (a *api) createCatch(r *http.Request, in NewCatch) (Catch, error) {
	lifetime, err := parseLifetime(cmp.Or(in.Expires, DefaultCatchLifetime))
	if err != nil {
		return Catch{}, err
	}
	hits, period, err := parseCatchRate(cmp.Or(in.Rate, DefaultCatchRate))
	if err != nil {
		return Catch{}, err
	}
	made, err := a.Store.CreateCatch(r.Context(), lifetime, hits, period)
	if err != nil {
		return Catch{}, err
	}
	a.Logger.Info("made a catch URL", "name", made.Name)
	return a.describeCatch(made), nil
}

func parseLifetime(text string) (time.Duration, error) {
	if strings.EqualFold(text, "never") {
		return 0, nil
	}
	lifetime, err := rules.ParseDuration(text)
	if err != nil || lifetime == 0 {
		return 0, refuse(http.StatusBadRequest, "expires must be a duration, such as 1h or 7d, or never")
	}
	return lifetime, nil
}

func parseCatchRate(text string) (hits int64, period time.Duration, err error) {
	count, per, _ := strings.Cut(text, "/")
	if period, err = rules.ParseDuration(per); err != nil {
		period, _ = rules.ParseDuration("1" + per) // a bare unit, or else 0
	}
	if hits, err = strconv.ParseInt(strings.TrimSpace(count), 10, 64); err != nil || hits < 1 || period < time.Second {
		return 0, 0, refuse(http.StatusBadRequest, "rate must be a count and a period of a second or more, such as 600/60s or 10/m")
	}
	return hits, period, nil
}

func (a *api) listCatches(r *http.Request) (Catches, error) {
	all, err := a.Store.Catches(r.Context())
	list := Catches{Items: []Catch{}}
	for _, c := range all {
		list.Items = append(list.Items, a.describeCatch(c))
	}
	return list, err
}

func (a *api) deleteCatch(r *http.Request) (DeletedCatch, error) {
	name := r.PathValue("name")
	captures, err := a.Store.DeleteCatch(r.Context(), name)
	if errors.Is(err, store.ErrNoCatch) {
		return DeletedCatch{}, refuse(http.StatusNotFound, "%v", err)
	} else if err != nil {
		return DeletedCatch{}, err
	}
	a.Logger.Info("deleted a catch URL", "name", name, "captures", captures)
	return DeletedCatch{name, captures}, nil
}

func (a *api) describeCatch(c store.Catch) Catch {
	view := Catch{
		Name: c.Name, URL: strings.TrimSuffix(a.PublicURL, "/") + "/h/" + string(c.Token), Token: string(c.Token),
		Rate:      strconv.FormatInt(c.Limit, 10) + "/" + strconv.FormatFloat(c.Period.Seconds(), 'f', -1, 64) + "s",
		CreatedAt: c.CreatedAt, Captures: c.Captures,
	}
	if !c.ExpiresAt.IsZero() {
		view.ExpiresAt = &c.ExpiresAt
	}
	return view
}
