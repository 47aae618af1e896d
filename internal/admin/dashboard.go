package admin

import (
	"cmp"
	"net/http"
	"time"

	"relay/internal/admin/signin"
	"relay/internal/history"
)

// SignInPath is the dashboard's sign-in page.
const SignInPath = "/sign-in"

// Link signs one browser in to the dashboard, once.
type Link struct {
	// Path follows the admin address. Its secret is in the fragment, which no proxy logs.
	Path      string    `json:"path"`
	ExpiresAt time.Time `json:"expires_at"`
}

func init() {
	handle("POST /sign-in-links", "Make a single-use link to the dashboard.", func(a *api, r *http.Request) (Link, error) {
		secret, err := a.SignIns().Issue(r.Context(), signin.Link)
		return Link{SignInPath + "#" + secret, time.Now().UTC().Add(signin.Link.Lifetime)}, err
	})
	handle("GET /traffic", "Count requests, attempts and latency over time.", func(a *api, r *http.Request) (history.Traffic, error) {
		return a.History.Traffic(r.Context(), cmp.Or(r.FormValue("period"), history.Periods[0].Name))
	}, param{"period", "hour (the default), day or week"})
	handle("GET /causes", "Group the failed deliveries by cause.", func(a *api, r *http.Request) (history.Causes, error) {
		return a.History.Causes(r.Context())
	})
	handleBody("POST /trials", "Try jq on a stored event, after redaction.", func(a *api, r *http.Request, trial history.Trial) (history.TrialResult, error) {
		return a.History.Try(r.Context(), trial)
	})
}

// SignIns returns the keeper of the dashboard's sessions and links.
func (c Config) SignIns() signin.Keeper { return signin.Keeper{Store: c.Store, Token: c.Token} }

// Handlers are those of the API that the dashboard calls too, having checked its own session.
type Handlers struct{ api *api }

// NewHandlers returns the handlers that [New] would serve.
func NewHandlers(config Config) Handlers {
	return Handlers{&api{Config: config, History: history.New(config.Store, config.Rules)}}
}

// CreateCatch makes a catch URL with the default limits.
func (h Handlers) CreateCatch(r *http.Request) (Catch, error) {
	return h.api.createCatch(r, NewCatch{})
}

// Catches lists the catch URLs.
func (h Handlers) Catches(r *http.Request) (Catches, error) { return h.api.listCatches(r) }

// DeleteCatch deletes the catch URL that the path's {name} names.
func (h Handlers) DeleteCatch(r *http.Request) (DeletedCatch, error) { return h.api.deleteCatch(r) }

// Pause pauses or resumes the destination that the path's {name} names.
func (h Handlers) Pause(r *http.Request, paused bool) (history.Destination, error) {
	return pausing(paused)(h.api, r)
}
