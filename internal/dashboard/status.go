package dashboard

import "net/http"

func (d *dashboard) status(r *http.Request) (view, error) {
	status, err := d.history.Status(r.Context())
	return view{Template: "status", Section: "Status", Title: "Status", Live: true, Data: status}, err
}

func (d *dashboard) pausing(paused bool) func(*http.Request) (string, error) {
	return func(r *http.Request) (string, error) {
		_, err := d.api.Pause(r, paused)
		return local(r.Referer()), err
	}
}
