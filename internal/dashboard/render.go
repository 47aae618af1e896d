package dashboard

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"relay/internal/auth"
	"relay/internal/health"
	"relay/internal/service"
)

// A view is a page that is ready to render.
type view struct {
	// Template names a file in templates, and Section the entry of the menu to mark.
	Template, Section string
	Title             string
	// Live makes the browser fetch the page again and again.
	Live bool
	Data any
	// Status is for the menu. A handler that has read it anyway sets it.
	Status *health.Status
	// Actor is who is signed in, if anyone is.
	Actor auth.Actor
}

// Failed counts all failed deliveries.
func (v view) Failed() (failed int64) {
	for _, destination := range v.Status.Destinations {
		failed += destination.Failed
	}
	return failed
}

func (d *dashboard) page(handler func(*http.Request) (view, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		began := time.Now()
		v, err := handler(r)
		if err == nil && v.Status == nil {
			v.Status = new(health.Status)
			*v.Status, err = d.service.Status(r.Context())
		}
		if err != nil {
			d.fail(w, r, err)
			return
		}
		// The browser polls a costly page less often.
		w.Header().Set("Server-Timing", fmt.Sprint("read;dur=", time.Since(began).Milliseconds()))
		v.Actor = auth.ActorOf(r.Context())
		d.render(w, http.StatusOK, v)
	}
}

// text serves what a browser must never take for a page.
func (d *dashboard) text(handler func(*http.Request) ([]byte, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		text, err := handler(r)
		if err != nil {
			d.fail(w, r, err)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = w.Write(text) // fails only once the browser has gone
	}
}

// redirect sends the browser on to the path that handler returns.
func (d *dashboard) redirect(handler func(*http.Request) (string, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		next, err := handler(r)
		if err != nil {
			d.fail(w, r, err)
			return
		}
		http.Redirect(w, r, next, http.StatusSeeOther)
	}
}

func (d *dashboard) fail(w http.ResponseWriter, r *http.Request, err error) {
	err = service.CauseOfFailure(r.Context(), err)
	status := service.StatusOf(err)
	if status == http.StatusInternalServerError && r.Context().Err() == nil {
		d.logger.Error("a page failed", "route", r.Pattern, "error", err)
	}
	d.render(w, status, view{Template: "error", Title: http.StatusText(status), Data: withoutCommand(err.Error()), Status: &health.Status{}, Actor: auth.ActorOf(r.Context())})
}

func (d *dashboard) render(w http.ResponseWriter, status int, v view) {
	var page bytes.Buffer
	parsed, err := templateFor(v.Template, v.Actor)
	if err == nil {
		err = parsed.ExecuteTemplate(&page, "layout", v)
	}
	if err != nil {
		d.logger.Error("a page failed", "template", v.Template, "error", err)
		http.Error(w, "this page cannot be shown: see the relay's log", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w) // fails only once the browser has gone
}

// staticPath changes with the content of any static file, so that browsers may keep them for good.
var staticPath = func() string {
	hash := sha256.New()
	names, _ := fs.Glob(files, "static/*") // the pattern is well formed
	for _, name := range names {
		content, _ := files.ReadFile(name) // it is embedded
		hash.Write(content)
	}
	return fmt.Sprintf("/static/%x", hash.Sum(nil)[:6])
}()

func serveStatic(w http.ResponseWriter, r *http.Request) {
	// During an upgrade, another node's page may ask for another version.
	if path.Dir(r.URL.Path) == staticPath {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, files, "static/"+path.Base(r.PathValue("file")))
}

// link adds parameters to a URL, as names and values in turn. An empty value removes its name.
func link(base string, pairs ...string) string {
	at, rawQuery, _ := strings.Cut(base, "?")
	query, _ := url.ParseQuery(rawQuery) // what cannot be read is left out
	for i := 0; i+1 < len(pairs); i += 2 {
		if query.Set(pairs[i], pairs[i+1]); pairs[i+1] == "" {
			query.Del(pairs[i])
		}
	}
	return strings.TrimSuffix(at+"?"+query.Encode(), "?")
}

// local keeps only the path and query of a URL, so that following it cannot leave the dashboard.
func local(target string) string {
	parsed, err := url.Parse(target)
	if err != nil {
		return "/"
	}
	return (&url.URL{Path: path.Clean("/" + parsed.Path), RawQuery: parsed.RawQuery}).RequestURI()
}
