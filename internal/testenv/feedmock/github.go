package feedmock

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"relay/internal/testenv/relaytest"
)

// AppID is that of the GitHub App.
const AppID = "4242"

// firstDeliveryID is past what a float holds exactly, as GitHub's IDs are.
const firstDeliveryID = 1 << 60

type gitHub struct{}

func (gitHub) keys() string { return "repo: acme/shop" }

func guid(event int) string { return fmt.Sprintf("%08x-b361-11eb-836d-0e4f3503ccbe", event) }

// installationID is null for a webhook that is not an App's.
func installationID(a Attempt) any {
	if a.Installation == 0 {
		return nil
	}
	return a.Installation
}

func (gitHub) request(a Attempt) (http.Header, []byte) {
	body := encode(object{"action": "opened", "n": a.Event, "installation": object{"id": installationID(a)}})
	header := relaytest.GitHub(Secret, "issues", guid(a.Event), body)
	header.Set("X-GitHub-Hook-ID", "7")
	return header, body
}

func (g gitHub) routes(p *Provider, mux *http.ServeMux) {
	for _, hooks := range []string{"/repos/acme/shop/hooks", "/orgs/acme/hooks"} {
		mux.HandleFunc("GET "+hooks, func(w http.ResponseWriter, _ *http.Request) {
			reply(w, []object{
				{"id": 6, "config": object{"url": "https://hooks.example/hooks/github-docs"}},
				{"id": 7, "config": object{"url": "https://hooks.example/hooks/github"}},
			})
		})
	}
	for _, deliveries := range []string{"/repos/acme/shop/hooks/7/deliveries", "/orgs/acme/hooks/7/deliveries", "/app/hook/deliveries"} {
		mux.HandleFunc("GET "+deliveries, func(w http.ResponseWriter, r *http.Request) { g.list(p, w, r) })
		mux.HandleFunc("POST "+deliveries+"/{id}/attempts", func(w http.ResponseWriter, r *http.Request) {
			id, _ := strconv.Atoi(r.PathValue("id"))
			attempts, _ := p.snapshot()
			i := slices.IndexFunc(attempts, func(a Attempt) bool { return firstDeliveryID+a.Serial == id })
			if i < 0 || olderThan(3)(attempts[i]) {
				w.WriteHeader(http.StatusUnprocessableEntity)
				return
			}
			p.repeat(attempts[i])
			w.WriteHeader(http.StatusAccepted)
		})
	}
}

func (gitHub) list(p *Provider, w http.ResponseWriter, r *http.Request) {
	size, _ := strconv.Atoi(r.FormValue("per_page"))
	size = min(cmp.Or(size, 30), 100)
	cursor, _ := strconv.Atoi(strings.TrimPrefix(r.FormValue("cursor"), "v1_"))
	attempts, _ := p.snapshot()
	attempts = slices.DeleteFunc(attempts, func(a Attempt) bool { return olderThan(3)(a) || cursor > 0 && a.Serial > cursor })
	if len(attempts) > size {
		// The link names a host that does not exist, so a client that follows it blindly fails.
		w.Header().Set("Link", fmt.Sprintf(`<http://elsewhere.invalid/repositories/1/hooks/7/deliveries?per_page=%d&cursor=v1_%d>; rel="next"`, size, attempts[size].Serial))
		attempts = attempts[:size]
	}
	listed := []object{}
	for _, a := range attempts {
		listed = append(listed, object{
			"id": firstDeliveryID + a.Serial, "guid": guid(a.Event), "delivered_at": a.At.UTC().Format(time.RFC3339), "redelivery": a.Redelivery,
			"duration": 0.03, "status": cmp.Or(http.StatusText(a.Status), "failed to connect"), "status_code": a.Status,
			"event": "issues", "action": "opened", "installation_id": installationID(a), "repository_id": 1,
		})
	}
	reply(w, listed)
}

// isApp reports whether a call to an App's endpoint has a token that GitHub would take.
func (p *Provider) isApp(r *http.Request) bool {
	_, settings := p.snapshot()
	var claims jwt.RegisteredClaims
	_, err := jwt.ParseWithClaims(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), &claims,
		func(*jwt.Token) (any, error) { return settings.AppKey, nil },
		jwt.WithValidMethods([]string{"RS256"}), jwt.WithIssuer(AppID), jwt.WithIssuedAt(), jwt.WithExpirationRequired())
	return err == nil && time.Until(claims.ExpiresAt.Time) <= 10*time.Minute && strings.HasPrefix(r.URL.Path, "/app/")
}
