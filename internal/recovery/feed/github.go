package feed

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"relay/internal/rules"
)

type gitHub struct {
	client
	own address
}

func newGitHub(settings *rules.Recover, own address) *gitHub {
	g := &gitHub{own: own}
	g.client = client{title: "GitHub", settings: settings, authorize: g.setHeaders, needs: "read and write access to webhooks"}
	return g
}

func (g *gitHub) setHeaders(header http.Header) (err error) {
	token := string(g.settings.Token)
	if g.settings.PrivateKey != nil {
		token, err = g.appToken()
	}
	header.Set("Authorization", "Bearer "+token)
	header.Set("Accept", "application/vnd.github+json")
	return err
}

func (g *gitHub) appToken() (string, error) {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: g.settings.PrivateKey}, new(jose.SignerOptions).WithType("JWT"))
	if err != nil {
		return "", err
	}
	// GitHub takes a token for at most ten minutes, and advises dating it back against clock drift.
	now := time.Now()
	return jwt.Signed(signer).Claims(jwt.Claims{
		Issuer: g.settings.AppID, IssuedAt: jwt.NewNumericDate(now.Add(-time.Minute)), Expiry: jwt.NewNumericDate(now.Add(5 * time.Minute)),
	}).Serialize()
}

func (g *gitHub) Traits() Traits {
	traits := Traits{Title: g.title, Window: 3 * 24 * time.Hour, ListsLate: true}
	// GitHub asks for a second between writes. An Enterprise Server has no limits unless it says so, with 403 or 429.
	if host := g.settings.API.Hostname(); host == "api.github.com" || strings.HasSuffix(host, ".ghe.com") {
		traits.ResendPause = time.Second
	}
	return traits
}

func (g *gitHub) hooksPath() string {
	if g.settings.Org != "" {
		return "/orgs/" + g.settings.Org + "/hooks"
	}
	return "/repos/" + g.settings.Repo + "/hooks"
}

func (g *gitHub) deliveriesPath(hook Hook) string {
	if g.settings.AppID != "" {
		return "/app/hook/deliveries"
	}
	return g.hooksPath() + "/" + hook.ID + "/deliveries"
}

func (g *gitHub) Inspect(ctx context.Context, known Hook) (Hook, error) {
	if id := cmp.Or(g.settings.Hook, known.ID); id != "" || g.settings.AppID != "" {
		return Hook{ID: id}, nil
	}
	type listed struct {
		ID     int64
		Config struct{ URL string }
	}
	hooks, err := listAll[listed](ctx, &g.client, g.hooksPath())
	if err != nil {
		return Hook{}, err
	}
	hook, err := pick(g.own, hooks, func(hook listed) string { return hook.Config.URL })
	return Hook{ID: strconv.FormatInt(hook.ID, 10)}, err
}

// FirstPage does not ask for failures alone, since that filter goes by status codes from 400 on, and an attempt may have got none.
func (*gitHub) FirstPage(Hook, Query) string { return "per_page=100" }

func (g *gitHub) List(ctx context.Context, hook Hook, name string) (Page, error) {
	var deliveries []struct {
		ID           int64
		GUID         string
		DeliveredAt  time.Time `json:"delivered_at"`
		Installation int64     `json:"installation_id"`
	}
	header, err := g.get(ctx, g.deliveriesPath(hook), name, &deliveries)
	if err != nil {
		return Page{}, err
	}
	page := Page{Next: nextQuery(header), Now: serverTime(header)}
	for _, d := range deliveries {
		page.Entries = append(page.Entries, Entry{EventID: d.GUID, At: d.DeliveredAt, Installation: d.Installation, Ref: strconv.FormatInt(d.ID, 10)})
	}
	return page, nil
}

func (g *gitHub) Resend(ctx context.Context, hook Hook, ref string) error {
	return g.post(ctx, g.deliveriesPath(hook)+"/"+url.PathEscape(ref)+"/attempts", nil)
}
