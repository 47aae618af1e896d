package dashboard

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"relay/internal/openid"
	"relay/internal/service"
)

const (
	openIDPath   = service.SignInPath + "/oidc"
	callbackPath = openIDPath + "/callback"
	// flowLifetime is how long somebody may stay at the provider.
	flowLifetime = 15 * time.Minute
	// maxNext keeps a flow's cookie within what browsers store.
	maxNext = 1000
)

// flowCookie is named after the flow's state, so that two tabs can sign in at once.
func flowCookie(state string) *http.Cookie {
	return &http.Cookie{Name: fmt.Sprintf("relay_sign_in_%.6x", state), Path: callbackPath, HttpOnly: true, SameSite: http.SameSiteLaxMode}
}

// originOf returns the dashboard's address as the browser knows it, which a proxy may have hidden.
// A caller who lies about it gains nothing, since the provider sends browsers only to registered addresses.
func originOf(r *http.Request) string {
	page, err := url.Parse(r.Referer())
	switch {
	case err == nil && page.Host != "" && (page.Host == r.Host || r.Header.Get("Sec-Fetch-Site") == "same-origin"):
		return page.Scheme + "://" + page.Host
	case strings.HasPrefix(r.Header.Get("X-Forwarded-Proto"), "https"):
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

func (d *dashboard) beginOpenID(w http.ResponseWriter, r *http.Request) {
	flow, next := openid.NewFlow(originOf(r)+callbackPath), local(r.FormValue("next"))
	page, err := d.service.BeginOpenID(r.Context(), flow)
	if err != nil {
		d.openIDFailed(w, err, next)
		return
	}
	if len(next) > maxNext {
		next = "/"
	}
	cookie := flowCookie(flow.State())
	cookie.Value = url.Values{"secret": {flow.Secret}, "redirect": {flow.RedirectURL}, "next": {next}}.Encode()
	cookie.MaxAge, cookie.Secure = int(flowLifetime.Seconds()), strings.HasPrefix(flow.RedirectURL, "https://")
	http.SetCookie(w, cookie)
	http.Redirect(w, r, page, http.StatusSeeOther)
}

func (d *dashboard) finishOpenID(w http.ResponseWriter, r *http.Request) {
	var kept url.Values
	spent := flowCookie(r.FormValue("state"))
	if cookie, err := r.Cookie(spent.Name); err == nil {
		kept, _ = url.ParseQuery(cookie.Value) // a damaged flow is refused
		spent.MaxAge = -1
		http.SetCookie(w, spent)
	}
	flow, next := openid.Flow{Secret: kept.Get("secret"), RedirectURL: kept.Get("redirect")}, local(kept.Get("next"))
	session, err := d.service.FinishOpenID(r.Context(), flow, r.URL.Query(), r.RemoteAddr)
	if err != nil {
		d.openIDFailed(w, err, next)
		return
	}
	cookie := cookieOf(r, session)
	cookie.Secure = strings.HasPrefix(flow.RedirectURL, "https://") // a redirect carries no Origin
	http.SetCookie(w, cookie)
	http.Redirect(w, r, next, http.StatusSeeOther)
}

func (d *dashboard) openIDFailed(w http.ResponseWriter, err error, next string) {
	switch refusal, refused := errors.AsType[*openid.Refusal](err); {
	case refused:
		d.renderSignIn(w, http.StatusForbidden, signInForm{Next: next, Problem: "You are not signed in: " + refusal.Reason + "."})
	case errors.Is(err, service.ErrProvider):
		d.renderSignIn(w, http.StatusBadGateway, signInForm{Next: next, Problem: "The relay cannot use the sign-in provider. Its log says why. A key still works."})
	default:
		d.cannotSignIn(w, err)
	}
}
