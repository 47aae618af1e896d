package dashboard

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"relay/internal/service"
)

type signInForm struct{ Next, Problem, Issuer string }

// sessionCookie has the port in its name, since browsers share cookies between the ports of a host.
func sessionCookie(r *http.Request) *http.Cookie {
	return &http.Cookie{
		Name: "relay_session" + (&url.URL{Host: r.Host}).Port(), Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode,
		// Behind a proxy, only the browser knows that it speaks HTTPS.
		Secure: strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	}
}

func cookieOf(r *http.Request, session service.Session) *http.Cookie {
	cookie := sessionCookie(r)
	cookie.Value, cookie.MaxAge = session.Secret, int(session.Lifetime.Seconds())
	return cookie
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
		switch ctx, done, err := d.service.Authenticate(r.Context(), service.Credentials{Session: sessionOf(r)}, r.RemoteAddr); {
		case err == nil:
			defer done()
			next.ServeHTTP(w, r.WithContext(ctx))
		case !errors.Is(err, service.ErrCredentials):
			d.cannotSignIn(w, err)
		case r.Method == http.MethodGet && r.URL.Path != "/":
			http.Redirect(w, r, link(service.SignInPath, "next", r.URL.RequestURI()), http.StatusSeeOther)
		default:
			http.Redirect(w, r, service.SignInPath, http.StatusSeeOther)
		}
	}
}

func (d *dashboard) signInPage(w http.ResponseWriter, r *http.Request) {
	d.renderSignIn(w, http.StatusOK, signInForm{Next: r.FormValue("next")})
}

func (d *dashboard) renderSignIn(w http.ResponseWriter, status int, form signInForm) {
	form.Issuer = d.service.OpenIDIssuer()
	d.render(w, status, view{Template: "signin", Title: "Sign in", Data: form})
}

// cannotSignIn keeps the cause from a stranger, since it may name the database.
func (d *dashboard) cannotSignIn(w http.ResponseWriter, err error) {
	d.logger.Warn("cannot reach the dashboard's sessions", "error", err)
	d.renderSignIn(w, http.StatusServiceUnavailable, signInForm{Problem: "The relay cannot use its database. Its log says why."})
}

func (d *dashboard) signIn(w http.ResponseWriter, r *http.Request) {
	form := signInForm{Next: local(r.PostFormValue("next")), Problem: "That is not this relay's admin token, or one of its keys."}
	given := service.Credentials{Token: r.PostFormValue("token"), Link: r.PostFormValue("link")}
	if given.Link != "" {
		form.Problem = "That link has been used, or has expired. Run relay open for a new one."
	}
	switch session, err := d.service.SignIn(r.Context(), given, r.RemoteAddr); {
	case errors.Is(err, service.ErrCredentials):
		d.renderSignIn(w, http.StatusForbidden, form)
	case err != nil:
		d.cannotSignIn(w, err)
	default:
		http.SetCookie(w, cookieOf(r, session))
		http.Redirect(w, r, form.Next, http.StatusSeeOther)
	}
}

func (d *dashboard) signOut(w http.ResponseWriter, r *http.Request) {
	if err := d.service.SignOut(r.Context(), sessionOf(r)); err != nil {
		d.fail(w, r, err)
		return
	}
	cookie := sessionCookie(r)
	cookie.MaxAge = -1
	http.SetCookie(w, cookie)
	http.Redirect(w, r, service.SignInPath, http.StatusSeeOther)
}
