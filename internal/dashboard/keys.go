package dashboard

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"relay/internal/auth"
	"relay/internal/rules"
	"relay/internal/service"
)

type keysPage struct {
	Keys []service.Key
	// Made is the key that has just been made, with its token.
	Made *service.Key
	// Wanted is what the form holds, and Problem what is wrong with it.
	Wanted  service.NewKey
	Problem string
	Roles   []auth.Role
	Sources []string
}

// Ticked reports whether the form limits the key to a source.
func (p keysPage) Ticked(source string) bool { return slices.Contains(p.Wanted.Sources, source) }

func (d *dashboard) keys(r *http.Request) (view, error) { return d.keysView(r, keysPage{}) }

// createKey answers with a page and no redirect, since the token must be in no URL.
func (d *dashboard) createKey(r *http.Request) (view, error) {
	wanted := service.NewKey{Name: strings.TrimSpace(r.PostFormValue("name")), Role: auth.Role(r.PostFormValue("role"))}
	wanted.Sources, wanted.Expires = r.PostForm["source"], strings.TrimSpace(r.PostFormValue("expires"))
	switch made, err := d.service.CreateKey(r.Context(), wanted); {
	case err == nil:
		return d.keysView(r, keysPage{Made: &made})
	case service.StatusOf(err) == http.StatusBadRequest:
		return d.keysView(r, keysPage{Wanted: wanted, Problem: err.Error()})
	default:
		return view{}, err
	}
}

func (d *dashboard) keysView(r *http.Request, page keysPage) (view, error) {
	all, err := d.service.Keys(r.Context())
	page.Keys, page.Roles = all.Items, auth.Roles
	page.Sources = slices.DeleteFunc(slices.Sorted(maps.Keys(d.service.Rules(r.Context()).Sources)), func(name string) bool { return name == rules.AlertSource })
	return view{Template: "keys", Section: "Keys", Title: "Keys", Data: page}, err
}

func (d *dashboard) revokeKey(r *http.Request) (string, error) {
	_, err := d.service.RevokeKey(r.Context(), r.PathValue("name"))
	return "/keys", err
}
