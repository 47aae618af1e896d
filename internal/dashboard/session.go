package dashboard

import (
	"net/http"
	"net/url"
	"strings"

	"relay/internal/admin"
	"relay/internal/admin/signin"
)

type signInForm struct{ Next, Problem string }

// sessionCookie has the port in its name, since browsers share cookies between the ports of a host.
func sessionCookie(r *http.Request) *http.Cookie {
	return &http.Cookie{
		Name: "relay_session" + (&url.URL{Host: r.Host}).Port(), Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode,
		// Behind a proxy, only the browser knows that it speaks HTTPS.
		Secure: strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	}
}

func sessionOf(r *http.Request) string {
	cookie, err := r.Cookie(sessionCookie(r).Name)
	if err != nil {
		return ""
	}
	return cookie.Value
}

func (d *dashboard) signedIn(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch good, err := d.SignIns().Holds(r.Context(), signin.Session, sessionOf(r)); {
		case err != nil:
			d.cannotSignIn(w, err)
		case good:
			next.ServeHTTP(w, r)
		case r.Method == http.MethodGet && r.URL.Path != "/":
			http.Redirect(w, r, link(admin.SignInPath, "next", r.URL.RequestURI()), http.StatusSeeOther)
		default:
			http.Redirect(w, r, admin.SignInPath, http.StatusSeeOther)
		}
	}
}

func (d *dashboard) signInPage(w http.ResponseWriter, r *http.Request) {
	d.renderSignIn(w, http.StatusOK, signInForm{Next: r.FormValue("next")})
}

func (d *dashboard) renderSignIn(w http.ResponseWriter, status int, form signInForm) {
	d.render(w, status, view{Template: "signin", Title: "Sign in", Data: form})
}

// cannotSignIn keeps the cause from a stranger, since it may name the database.
func (d *dashboard) cannotSignIn(w http.ResponseWriter, err error) {
	d.Logger.Warn("cannot reach the dashboard's sessions", "error", err)
	d.renderSignIn(w, http.StatusServiceUnavailable, signInForm{Problem: "The relay cannot use its database. Its log says why."})
}

func (d *dashboard) signIn(w http.ResponseWriter, r *http.Request) {
	form := signInForm{Next: local(r.PostFormValue("next")), Problem: "That is not this relay's admin token."}
	good := admin.TokenMatches(d.Token, strings.TrimSpace(r.PostFormValue("token")))
	var err error
	if secret := r.PostFormValue("link"); secret != "" {
		form.Problem = "That link has been used, or has expired. Run relay open for a new one."
		good, err = d.SignIns().Spend(r.Context(), signin.Link, secret)
	}
	cookie := sessionCookie(r)
	if good {
		cookie.Value, err = d.SignIns().Issue(r.Context(), signin.Session)
	}
	switch {
	case err != nil:
		d.cannotSignIn(w, err)
	case !good:
		d.renderSignIn(w, http.StatusForbidden, form)
	default:
		d.Logger.Info("signed in to the dashboard", "from", r.RemoteAddr)
		cookie.MaxAge = int(signin.Session.Lifetime.Seconds())
		http.SetCookie(w, cookie)
		http.Redirect(w, r, form.Next, http.StatusSeeOther)
	}
}

func (d *dashboard) signOut(w http.ResponseWriter, r *http.Request) {
	if _, err := d.SignIns().Spend(r.Context(), signin.Session, sessionOf(r)); err != nil {
		d.fail(w, r, err)
		return
	}
	cookie := sessionCookie(r)
	cookie.MaxAge = -1
	http.SetCookie(w, cookie)
	http.Redirect(w, r, admin.SignInPath, http.StatusSeeOther)
}
